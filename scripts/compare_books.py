#!/usr/bin/env python3
"""Checks that Bearfly and python-chess read the same moves and weights from Polyglot books.

It follows every book move from the start. A book that holds only Black's moves is entered by trying
each of White's.
"""

import re
from collections import deque
from pathlib import Path

import chess
import chess.polyglot

from common import Pipe, create_parser


def compare_book(engine: str, path: Path, maximum: int) -> int:
    """Returns how many of the positions that were compared are in the book."""
    pipe = Pipe(engine, {"Search": "false", "OwnBook": "true", "BookFile": path})
    waiting, seen, in_book = deque([(chess.Board(), True)]), set[int](), 0
    with chess.polyglot.open_reader(path) as book:
        while waiting and len(seen) < maximum:
            board, follows_book = waiting.pop()
            if (key := chess.polyglot.zobrist_hash(board)) in seen:
                continue
            seen.add(key)
            entries = list(book.find_all(board))
            answer = pipe.send_and_wait(f"position fen {board.fen(en_passant='fen')}\ngo depth 1", "bestmove")
            expected = " ".join(f"{entry.move} {entry.weight}" for entry in entries)
            if "".join(re.findall(r"info string book (.*)", answer)) != expected:
                raise SystemExit(f"{board.fen()}: expected {expected}, but got {answer}")
            in_book += bool(entries)
            from_book = [entry.move for entry in entries]
            for move in from_book or (board.legal_moves if follows_book else []):
                after = board.copy(stack=False)
                after.push(move)
                # The book's own moves go first, as few of the others lead back into it.
                waiting.insert(len(waiting) if from_book else 0, (after, bool(from_book)))
    pipe.close()
    return in_book


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("books", nargs="+", type=Path)
    parser.add_argument("--positions", type=int, default=20_000, help="the most to compare in each book")
    arguments = parser.parse_args()
    for path in arguments.books:
        in_book = compare_book(arguments.engine, path, arguments.positions)
        if not in_book:
            raise SystemExit(f"{path}: no position of the book was reached")
        print(f"{path}: the moves and weights agree in {in_book} positions")


if __name__ == "__main__":
    main()
