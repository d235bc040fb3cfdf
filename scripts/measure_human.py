#!/usr/bin/env python3
"""Compares play at a rating, and the marks of a review, with rated games and with Stockfish."""

import argparse
import io
import itertools
import json
import math
import random
import statistics
from collections.abc import Iterator
from typing import NamedTuple

import chess
import chess.pgn
from chess.engine import Limit, SimpleEngine

from common import create_parser, find_program, read_output

FIRST_PLY = 10
LEVEL_LIMIT = Limit(nodes=1_000_000)


class RatedMove(NamedTuple):
    """A person's move, and the node of the position before it."""

    node: chess.pgn.GameNode
    move: chess.Move
    rating: int


def read_games(text: str) -> Iterator[chess.pgn.Game]:
    file = io.StringIO(text)
    while game := chess.pgn.read_game(file):
        yield game


def list_rated_moves(arguments: argparse.Namespace) -> list[RatedMove]:
    """Returns the moves from `FIRST_PLY` on, in a random order. With --elo, only those within 100 of it."""
    moves = [
        RatedMove(node.parent, node.move, int(game.headers["BlackElo" if ply % 2 else "WhiteElo"]))
        for game in read_games(arguments.games.read())
        for ply, node in itertools.islice(enumerate(game.mainline()), FIRST_PLY, None)
    ]
    random.Random(1).shuffle(moves)
    return [move for move in moves if not arguments.elo or abs(move.rating - arguments.elo) <= 100]


def choose_move(engine: SimpleEngine, board: chess.Board, limit: Limit, rating: int | None) -> chess.Move:
    options = {"UCI_LimitStrength": True, "UCI_Elo": rating} if rating else {}
    return engine.play(board, limit, options=options).move or chess.Move.null()


def compute_win_percent(referee: SimpleEngine, board: chess.Board, nodes: int) -> float:
    """Returns the side to move's winning chances by Lichess's formula."""
    score = referee.analyse(board, Limit(nodes=nodes))["score"].relative.score(mate_score=10_000)
    return 100 / (1 + math.exp(-0.00368208 * max(-1000, min(1000, score))))


def format_mean(values: list[float]) -> str:
    return f"{statistics.mean(values):.2f} ± {2 * statistics.stdev(values) / len(values) ** 0.5:.2f}"


def predict_likeliest_moves(program: str, moves: list[RatedMove], rating: int) -> list[str]:
    """Gives `predict` each position with the two moves before it, as a game of its own."""
    boards = [move.node.board().copy(stack=2) for move in moves]
    games = "\n\n".join(str(chess.pgn.Game.from_board(board)) for board in boards)
    lines = read_output(program, "predict", "--json", "--elo", str(rating), given=games).splitlines()
    return [row["best"] for row in map(json.loads, lines) if row["played"] is None]


def measure_agreement(arguments: argparse.Namespace, engine: SimpleEngine, referee: SimpleEngine) -> None:
    """How often each chooser's move is the person's."""
    moves = sorted(list_rated_moves(arguments)[: arguments.count], key=lambda move: move.rating)
    matches: list[float] = []
    for rating, group in itertools.groupby(moves, key=lambda move: max(600, round(move.rating, -2))):
        band = list(group)
        predicted = predict_likeliest_moves(arguments.engine, band, rating)
        matches += [100 * (move.move.uci() == best) for move, best in zip(band, predicted, strict=True)]
    print(f"the human model's likeliest move: {format_mean(matches)}% of {len(matches)}")
    for name, chooser, is_limited in [
        ("Stockfish's UCI_Elo", referee, True),
        ("plain search", engine, False),
    ]:
        matches = []
        for node, move, rating in moves[::10]:
            level = max(1320, rating) if is_limited else None
            matches.append(100 * (choose_move(chooser, node.board(), Limit(nodes=10_000), level) == move))
        print(f"{name} at 10,000 nodes: {format_mean(matches)}% of {len(matches)}")


def measure_loss(arguments: argparse.Namespace, engine: SimpleEngine, referee: SimpleEngine) -> None:
    """The winning chances that people and --elo lose in the same positions."""
    losses: list[list[float]] = []
    for node, move, _ in list_rated_moves(arguments)[: arguments.count]:
        board, percents = node.board(), {}
        candidates = [move, choose_move(engine, board, LEVEL_LIMIT, arguments.elo)]
        before = compute_win_percent(referee, board, arguments.nodes)
        for candidate in dict.fromkeys(candidates):
            board.push(candidate)
            percents[candidate] = 100 - compute_win_percent(referee, board, arguments.nodes)
            board.pop()
        losses.append([max(0, before - percents[candidate]) for candidate in candidates])
    people, own = map(list, zip(*losses, strict=True))
    ratio = sum(own) / sum(people)
    print(f"points lost a move: people {format_mean(people)}, Bearfly {format_mean(own)}; ratio {ratio:.2f}")


def measure_mates(arguments: argparse.Namespace, engine: SimpleEngine, _: SimpleEngine) -> None:
    """How often people near --elo, and that level, take a mate in one in the same positions."""

    def is_mate(board: chess.Board, move: chess.Move) -> bool:
        board.push(move)
        is_checkmate = board.is_checkmate()
        board.pop()
        return is_checkmate

    people: list[float] = []
    own: list[float] = []
    for node, move, _rating in list_rated_moves(arguments)[: arguments.count]:
        board = node.board()
        if any(is_mate(board, legal) for legal in list(board.legal_moves)):
            people.append(100 * is_mate(board, move))
            own.append(100 * is_mate(board, choose_move(engine, board, LEVEL_LIMIT, arguments.elo)))
    print(f"of {len(own)} mates in one, people took {format_mean(people)}%, Bearfly {format_mean(own)}%")


def measure_review(arguments: argparse.Namespace, _: SimpleEngine, referee: SimpleEngine) -> None:
    """The marks of `bearfly review` on the first --count games, against the referee's losses."""
    games = "\n\n".join(map(str, itertools.islice(read_games(arguments.games.read()), arguments.count)))
    caught, false_blunders = [], []
    for game in read_games(read_output(arguments.engine, "review", given=games)):
        nodes = [game, *game.mainline()]
        percents = [compute_win_percent(referee, node.board(), arguments.nodes) for node in nodes]
        for node, before, opponent_after in zip(nodes[1:], percents, percents[1:], strict=False):
            loss = before + opponent_after - 100
            caught += [bool(node.nags & {2, 4})] * (loss >= 20)
            false_blunders += [loss < 8] * (4 in node.nags)
    print(f"{sum(caught)} of {len(caught)} moves that lose 20 points have $2 or $4")
    print(f"{sum(false_blunders)} of {len(false_blunders)} moves with $4 lose less than 8")


def main() -> None:
    measures = {
        "agreement": measure_agreement,
        "loss": measure_loss,
        "mates": measure_mates,
        "review": measure_review,
    }
    parser = create_parser(__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("games", type=argparse.FileType(), help="rated games as PGN, or - for standard input")
    parser.add_argument("--count", type=int, default=2000, help="the positions, or for `review` the games")
    parser.add_argument("--elo", type=int, help="the rating, which `loss` and `mates` need")
    parser.add_argument("--referee", default="stockfish")
    parser.add_argument("--nodes", type=int, default=150_000, help="the referee's nodes for each position")
    arguments = parser.parse_args()
    if arguments.measure in ("loss", "mates") and not arguments.elo:
        parser.error(f"{arguments.measure} needs --elo")
    with (
        SimpleEngine.popen_uci(arguments.engine) as engine,
        SimpleEngine.popen_uci(find_program(arguments.referee)) as referee,
    ):
        measures[arguments.measure](arguments, engine, referee)


if __name__ == "__main__":
    main()
