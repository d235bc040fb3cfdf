#!/usr/bin/env python3
"""Plays whole games against Stockfish through python-chess, in every mode.

It fails on an illegal move, a crash or a hang. Limits are nodes, so a busy machine cannot fail it.
"""

import itertools
import random

import chess
import chess.engine

from common import create_parser, find_program

LIMIT = chess.engine.Limit(nodes=5000, white_clock=60, black_clock=60)


def play_game(engines: list[chess.engine.SimpleEngine], board: chess.Board) -> str:
    """White's engine comes first. python-chess checks each move, and each line in `info`."""
    game = object()
    while not board.is_game_over(claim_draw=True):
        engine = engines[0 if board.turn == chess.WHITE else 1]
        answer = engine.play(board, LIMIT, game=game, ponder=True, info=chess.engine.INFO_ALL)
        unscored = "score" not in answer.info and engine.id["name"].startswith("Bearfly")
        if answer.move is None or answer.move not in board.legal_moves or unscored:
            raise SystemExit(f"bad answer in {board.fen()}: {answer}")
        board.push(answer.move)
    return f"{board.result(claim_draw=True)} in {board.ply()} plies"


def main() -> None:
    arguments = create_parser(__doc__).parse_args()
    starts = random.Random(1)
    with (
        chess.engine.SimpleEngine.popen_uci(arguments.engine, timeout=120) as bearfly,
        chess.engine.SimpleEngine.popen_uci(find_program("stockfish"), timeout=120) as stockfish,
    ):
        for network, search in itertools.product(bearfly.options["Network"].var or [], [False, True]):
            bearfly.configure({"Network": network, "Search": search, "UCI_ShowWDL": True})
            as_white = play_game([bearfly, stockfish], chess.Board())
            as_black = play_game([stockfish, bearfly], chess.Board.from_chess960_pos(starts.randrange(960)))
            print(f"{network}, Search {search}: as White {as_white}; as Black in Chess960 {as_black}")


if __name__ == "__main__":
    main()
