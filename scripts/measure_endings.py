#!/usr/bin/env python3
"""Plays random won endings against the longest defence by the Syzygy tables, and counts the mates."""

import random
from functools import partial

import chess
import chess.engine
import chess.syzygy

from common import create_parser


def draw_won_position(material: str, tables: chess.syzygy.Tablebase, rng: random.Random) -> chess.Board:
    while True:
        board = chess.Board(None)
        for symbol, square in zip(material, rng.sample(chess.SQUARES, len(material)), strict=True):
            board.set_piece_at(square, chess.Piece.from_symbol(symbol))
        if rng.random() < 0.5:
            board = board.mirror()
        if board.is_valid() and tables.probe_wdl(board) == 2:
            return board


def rank_defence(tables: chess.syzygy.Tablebase, board: chess.Board, move: chess.Move) -> tuple[int, int]:
    """The best defence has the best result, and then the most plies to a capture or a mate."""
    after = board.copy(stack=False)
    after.push(move)
    return -tables.probe_wdl(after), tables.probe_dtz(after)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("material", help="the winner's pieces in upper case, and the loser's: KQkr")
    parser.add_argument("--syzygy", required=True, help="a directory of tables")
    parser.add_argument("--positions", type=int, default=50)
    parser.add_argument("--nodes", type=int, default=100_000)
    parser.add_argument("--elo", type=int, help="play at this UCI_Elo")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    tables, rng, lengths = chess.syzygy.open_tablebase(arguments.syzygy), random.Random(arguments.seed), []
    with chess.engine.SimpleEngine.popen_uci(arguments.engine) as engine:
        if arguments.elo:
            engine.configure({"UCI_LimitStrength": True, "UCI_Elo": arguments.elo, "Seed": arguments.seed})
        for index in range(arguments.positions):
            board = draw_won_position(arguments.material, tables, rng)
            winner, limit = board.turn, chess.engine.Limit(nodes=arguments.nodes)
            while not (board.is_game_over() or board.is_fifty_moves() or board.is_repetition()):
                if board.turn == winner:
                    board.push(engine.play(board, limit, game=index).move or chess.Move.null())
                else:
                    board.push(max(board.legal_moves, key=partial(rank_defence, tables, board)))
            if board.is_checkmate() and board.turn != winner:
                lengths.append((len(board.move_stack) + 1) // 2)
    mean_length = sum(lengths) / max(len(lengths), 1)
    print(f"{len(lengths)} of {arguments.positions} mated, in {mean_length:.0f} moves on average")


if __name__ == "__main__":
    main()
