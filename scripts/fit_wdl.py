#!/usr/bin/env python3
"""Fits the constants of src/network/calibration.rs to games that match.sh played between two Bearflies."""

import argparse
import re
from pathlib import Path

import chess.pgn
import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.float64]
MAX_CENTIPAWNS = 600


def read_observations(path: Path) -> Numbers:
    """A row for each move: the mover's centipawns, how full the board is, and the mover's result."""
    rows = []
    with path.open() as file:
        while game := chess.pgn.read_game(file):
            board, result = game.board(), {"1-0": 1, "0-1": -1}.get(game.headers["Result"], 0)
            for node in game.mainline():
                score = re.match(r"([-+]?\d+\.\d+)/", "".join(node.comments))
                if score and abs(centipawns := 100 * float(score[1])) <= MAX_CENTIPAWNS:
                    fullness = (chess.popcount(board.occupied) - 2) / 30
                    rows.append((centipawns, fullness, result if board.turn else -result))
                board.push(node.move)
    return np.array(rows)


def compute_probabilities(constants: Numbers, rows: Numbers) -> Numbers:
    """Losses, draws and wins, as wdl.rs computes them."""
    even, spread = (empty + (full - empty) * rows[:, 1] for empty, full in constants.reshape(2, 2))
    wins, losses = (1 / (1 + np.exp((even - sign * rows[:, 0]) / spread)) for sign in (1, -1))
    return np.stack([losses, 1 - wins - losses, wins], axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", type=Path, help="a PGN file")
    rows = read_observations(parser.parse_args().games)
    results = rows[:, 2].astype(int) + 1

    def compute_log_loss(constants: Numbers) -> float:
        return float(
            -np.log(compute_probabilities(constants, rows)[np.arange(len(rows)), results] + 1e-9).mean()
        )

    constants = np.full(4, 100.0)
    for step in (16, 4, 1):
        moves = step * np.concatenate([np.zeros((1, 4)), np.eye(4), -np.eye(4)])
        before = np.zeros(4)
        while (constants != before).any():
            before, constants = constants, min(np.maximum(constants + moves, 10), key=compute_log_loss)
    print(f"even_odds {constants[:2]}, spread {constants[2:]}, from {len(rows)} positions")
    for low in range(0, 400, 50):
        band = (rows[:, 0] >= low) & (rows[:, 0] < low + 50)
        seen, fitted = (
            np.bincount(results[band], minlength=3) / band.sum(),
            compute_probabilities(constants, rows[band]),
        )
        print(f"{low:3} cp up: loss, draw, win {seen.round(2)}, fitted {fitted.mean(axis=0).round(2)}")


if __name__ == "__main__":
    main()
