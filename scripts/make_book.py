#!/usr/bin/env python3
"""Prints an opening book with no position twice, as FENs.

Each line is a few moves drawn from Stockfish's own best, so that it looks like chess. It is kept if
Stockfish's score at its end lies in the book's range.
"""

import argparse
import random

import chess
import chess.engine

from common import find_program

CANDIDATES = 6
FILTER = chess.engine.Limit(depth=10)
# A quick look spares most lines the deep one.
GLANCE, GLANCE_SLACK = chess.engine.Limit(depth=4), 30
# Plies, and the least and most centipawns by which either side leads.
BOOKS = {"balanced": (8, 0, 30), "unbalanced": (8, 70, 130), "chess960": (4, 0, 60)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book", choices=BOOKS)
    parser.add_argument("--positions", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    (plies, minimum, maximum), choices, seen = (
        BOOKS[arguments.book],
        random.Random(arguments.seed),
        set[str](),
    )

    with chess.engine.SimpleEngine.popen_uci(find_program("stockfish")) as stockfish:

        def is_in_range(board: chess.Board, limit: chess.engine.Limit, slack: int) -> bool:
            score = stockfish.analyse(board, limit, info=chess.engine.INFO_SCORE)["score"].relative.score()
            return score is not None and minimum - slack <= abs(score) <= maximum + slack

        while len(seen) < arguments.positions:
            board = chess.Board()
            if arguments.book == "chess960":
                board = chess.Board.from_chess960_pos(choices.randrange(960))
            while board.ply() < plies and not board.is_game_over():
                lines = stockfish.analyse(board, chess.engine.Limit(depth=1), multipv=CANDIDATES)
                board.push(choices.choice(lines)["pv"][0])
            is_new = board.epd() not in seen
            if is_new and is_in_range(board, GLANCE, GLANCE_SLACK) and is_in_range(board, FILTER, 0):
                seen.add(board.epd())
                print(board.fen())


if __name__ == "__main__":
    main()
