#!/usr/bin/env python3
"""Loads a release of any network with NumPy, and prints its output for a FEN as `bearfly predict` does."""

import argparse
import itertools
import math
from pathlib import Path
from typing import Any

import chess
import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

Array = NDArray[Any]
Weights = dict[str, Array]

FEATURES = 851
PAIRS = [(a, b) for a in chess.SQUARE_NAMES for b in chess.SQUARE_NAMES if a != b]
ACTIONS = {
    name: index
    for index, name in enumerate(
        sorted(
            [a + b for a, b in PAIRS]
            + [a + b + role for a, b in PAIRS if a[1] + b[1] in ("78", "21") for role in "bnqr"]
        )
    )
}
KING_BUCKETS = [[0, 1, 2, 3], [4, 5, 6, 7], [8, 8, 9, 9], [10, 10, 11, 11]]
KING_BUCKETS += 2 * [[12, 12, 13, 13]] + 2 * [[14, 14, 15, 15]]


def apply_linear(weights: Weights, name: str, inputs: Array) -> Array:
    return np.asarray(weights[f"{name}.weight"] @ inputs + weights[f"{name}.bias"])


def evaluate_stockbear(weights: Weights, board: chess.Board) -> float:
    """Returns pawns from White's side."""
    values = np.zeros(65)
    for square, piece in board.piece_map().items():
        values[square ^ 56] = piece.piece_type + (16 if piece.color else 8)
    values[64] = board.turn
    for name in ("fc1", "fc2"):
        values = np.maximum(apply_linear(weights, name, values), 0)
    return float(apply_linear(weights, "fc3", values)[0])


def orient_board(board: chess.Board, side: chess.Color) -> chess.Board:
    """Returns the board with `side` as White, and with that king on files a to d."""
    board = board if side == chess.WHITE else board.mirror()
    is_mirrored = chess.square_file(board.king(chess.WHITE) or 0) >= 4
    return board.transform(chess.flip_horizontal) if is_mirrored else board


def get_plane(piece: chess.Piece) -> int:
    return piece.piece_type - 1 + (0 if piece.color else 6)


def evaluate_planes(weights: Weights, board: chess.Board) -> float:
    """Returns centipawns for the side to move."""
    hidden = []
    for view in (orient_board(board, board.turn), orient_board(board, not board.turn)):
        king = view.king(chess.WHITE) or 0
        zone = king // 2 if king < 8 else min(1 + king // 8, 3)
        rows = [768 * zone + 64 * get_plane(piece) + square for square, piece in view.piece_map().items()]
        hidden.append(np.clip((weights["planes.bias"] + weights["planes.weight"][rows].sum(0)) / 255, 0, 1))
    stack = (len(board.piece_map()) - 1) // 4
    output = (
        weights["output.weight"][stack] @ np.concatenate(hidden) ** 2 + weights["output.bias"][stack] / 255**2
    )
    return float(400 * output / 128)


def list_nnue_features(view: chess.Board) -> list[int]:
    """Returns White's active features on an oriented board."""
    king, pieces, features = view.king(chess.WHITE) or 0, view.piece_map(), set()
    for square, piece in pieces.items():
        features.add(768 * KING_BUCKETS[king // 8][king % 8] + 64 * get_plane(piece) + square)
        for target in view.attacks(square) & view.occupied & ~view.kings:
            victim = get_plane(pieces[target]) - (pieces[target].color == chess.BLACK)
            features.add(12288 + 64 * (10 * get_plane(piece) + victim) + target)
    pawns = sorted(chess.SquareSet(view.pawns), key=chess.square_file)
    for first, second in itertools.combinations(pawns, 2):
        if (file_difference := second % 8 - first % 8) <= 1:
            first_term = 48 * (pieces[first].color == chess.BLACK) + first - 8
            second_term = 12 * file_difference + 6 * (pieces[second].color == chess.BLACK) + second // 8 - 1
            features.add(19968 + 24 * first_term + second_term)
    return list(features)


def evaluate_nnue(weights: Weights, board: chess.Board) -> float:
    """Returns centipawns for the side to move."""
    products = []
    for side in (board.turn, not board.turn):
        rows = weights["feature_weights"][list_nnue_features(orient_board(board, side))]
        low, high = np.split(np.clip(weights["feature_bias"] + rows.sum(0), 0, 127), 2)
        products.append(low * high >> 7)
    stack = (len(board.piece_map()) - 1) // 4

    def apply_layer(layer: int, inputs: list[Array]) -> Array:
        sums = weights[f"weight{layer}"][stack] @ np.concatenate(inputs)
        return np.asarray(sums + weights[f"bias{layer}"][stack])

    first = apply_layer(1, products)
    second = apply_layer(2, [np.minimum(127, first**2 >> 19), np.clip(first >> 6, 0, 127)])
    output = apply_layer(3, [np.clip(second >> 6, 0, 127)])[0]
    return int((output + int(first[15] * 9600 / 8128)) / 32)


def compute_flynet_features(board: chess.Board) -> Array:
    inputs = np.zeros(FEATURES, np.float32)
    for square, piece in board.piece_map().items():
        plane = get_plane(piece)
        inputs[64 * plane + square] = 1
        inputs[839 + plane] = min(1.0, float(inputs[839 + plane]) + 1 / 8)
    inputs[768] = 1 if board.turn else -1
    for index, rook in enumerate([chess.BB_H1, chess.BB_A1, chess.BB_H8, chess.BB_A8]):
        inputs[769 + index] = bool(board.clean_castling_rights() & rook)
    if board.ep_square is not None:
        inputs[773 + board.ep_square] = 1
    inputs[837] = min(board.halfmove_clock, 100) / 100
    inputs[838] = min(board.fullmove_number, 200) / 200
    return inputs


def evaluate_flynet(weights: Weights, graph: Weights, board: chess.Board) -> tuple[float, Array]:
    """Returns the value for the side to move, and the logits in the order of `ACTIONS`."""

    def apply_layer_norm(name: str, inputs: Array) -> Array:
        sums = apply_linear(weights, f"{name}.0", inputs)
        normalized = (sums - sums.mean()) / np.sqrt(sums.var() + 1e-5)
        return np.asarray(normalized * weights[f"{name}.1.weight"] + weights[f"{name}.1.bias"])

    drive, states = weights["node_bias"].copy(), np.zeros(len(weights["node_bias"]))
    drive[graph["input_nodes"]] += np.tanh(apply_layer_norm("encoder", compute_flynet_features(board)))
    for scale in weights["node_scale"]:
        messages = weights["edge_sign"] * weights["edge_gain"] * states[graph["edge_source"]]
        sums = drive + np.bincount(graph["edge_target"], messages, len(states))
        states = 0.65 * states + 0.35 * np.tanh(sums * scale)
    readout = apply_layer_norm("readout", states[graph["readout_nodes"]])
    latent = readout * (1 + np.vectorize(math.erf)(readout / math.sqrt(2))) / 2
    value = math.tanh(apply_linear(weights, "value_head", latent)[0])
    return value, apply_linear(weights, "policy_head", latent)


def evaluate_release(directory: Path, board: chess.Board) -> float:
    """Returns the `output` of `bearfly predict --json`."""
    if (directory / "flynet.safetensors").exists():
        graph = dict(np.load(directory / "flynet-graph.npz"))
        return evaluate_flynet(load_file(directory / "flynet.safetensors"), graph, board)[0]
    weights = load_file(directory / "model.safetensors")
    if "fc1.weight" in weights:
        return evaluate_stockbear(weights, board)
    evaluate = evaluate_planes if "planes.weight" in weights else evaluate_nnue
    return evaluate(weights, board) / (100 if board.turn else -100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("release", type=Path, help="a directory from `bearfly train` or `bearfly export`")
    parser.add_argument("fen", nargs="?", default=chess.STARTING_FEN)
    arguments = parser.parse_args()
    print(evaluate_release(arguments.release, chess.Board(arguments.fen)))


if __name__ == "__main__":
    main()
