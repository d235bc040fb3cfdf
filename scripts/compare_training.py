#!/usr/bin/env python3
"""Samples a second of `bearfly train` beside PyTorch trainers of the same networks, in one run.

PyTorch gets its batch already encoded and in memory, and the fastest of several formulations.
Bearfly's figure is a real epoch over `--data`, with shuffling and feature extraction.
"""

import random
import re
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import chess
import torch
from torch import Tensor
from torch.nn import functional

from common import create_parser, measure_median_seconds
from load_release import ACTIONS
from torch_flynet import FlyNet, Product, Rows, compute_features

Loss = Callable[[slice], Tensor]
"""The summed loss of part of the batch."""

DISTINCT_BOARDS = 1024
WIDTH = 256
KING_BUCKET_STARTS = [chess.A1, chess.C1, chess.A2, chess.A3]


def draw_random_boards() -> Iterator[chess.Board]:
    """Positions of random games. A step's time does not depend on its labels."""
    moves, board = random.Random(1), chess.Board()
    for _ in range(DISTINCT_BOARDS):
        board.push(moves.choice(list(board.legal_moves)))
        if board.is_game_over() or board.ply() > 170:
            board = chess.Board()
        yield board.copy(stack=False)


def measure_samples_per_second(parameters: list[Tensor], losses: dict[str, Loss], batch: int) -> float:
    optimizer = torch.optim.AdamW(parameters, lr=1e-4, fused=True)

    def run_step(loss: Loss, part: int) -> None:
        optimizer.zero_grad()
        for first in range(0, batch, part):
            torch.autograd.backward(loss(slice(first, first + part)) / batch)
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()

    speeds = {
        f"{name} in parts of {part}": batch / measure_median_seconds(partial(run_step, loss, part), 0.5)
        for name, loss in losses.items()
        for part in [256, 1024, 4096]
    }
    best = max(speeds, key=lambda name: speeds[name])
    print(f"  PyTorch is fastest with {best}")
    return speeds[best]


class Messages(torch.autograd.Function):
    """A sparse product whose backward pass is sparse too."""

    @staticmethod
    def forward(context: Any, states: Tensor, edge_weights: Tensor, rows: Rows, back: Rows) -> Tensor:
        context.save_for_backward(states, edge_weights)
        context.rows, context.back = rows, back
        return rows.sum_rows(edge_weights.detach())(states.detach())

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor, Tensor, None, None]:
        (states, edge_weights), gradient = context.saved_tensors, slopes[0].contiguous()
        pattern = context.rows.to_matrix(edge_weights, len(states))
        sampled = torch.sparse.sampled_addmm(pattern, gradient, states.T, beta=0).values()
        weight_gradients = torch.zeros_like(edge_weights).index_copy_(0, context.rows.order, sampled)
        return context.back.sum_rows(edge_weights.detach())(gradient), weight_gradients, None, None


def multiply_sparse_with_gradient(rows: Rows, nodes: int, edges: int) -> Callable[[Tensor], Product]:
    sources, targets = torch.full((edges,), -1), torch.zeros(edges, dtype=torch.long)
    sources[rows.order], targets[rows.order] = rows.columns, torch.repeat_interleave(rows.degrees)
    back = Rows(sources, targets, nodes)
    return lambda edge_weights: lambda states: Messages.apply(states, edge_weights, rows, back)


def measure_flynet_speed(release: Path, boards: list[chess.Board]) -> float:
    network, batch = FlyNet(release), 4096
    parameters = [tensor.requires_grad_() for name, tensor in network.weights.items() if name != "edge_sign"]
    inputs = torch.stack([compute_features(board) for board in boards]).repeat(batch // len(boards), 1)
    # Only actions that occur get a logit, and illegal ones are masked out.
    legal = [[ACTIONS[move.uci()] for move in board.legal_moves] for board in boards]
    occurring = torch.tensor(sorted({action for actions in legal for action in actions}))
    rows = [torch.where(torch.isin(occurring, torch.tensor(actions)), 0.0, -1e4) for actions in legal]
    mask = torch.stack(rows).repeat(batch // len(boards), 1)
    best, values = mask.argmax(1), torch.rand(batch, 1)

    def compute_loss(products: list[Callable[[Tensor], Product]], part: slice) -> Tensor:
        latent = network.compute_latent(
            inputs[part], *(product(network.compute_edge_weights()) for product in products)
        )
        head = (network.weights[f"policy_head.{name}"][occurring] for name in ("weight", "bias"))
        logits = functional.linear(latent, *head) + mask[part]
        error = torch.tanh(network.apply_linear("value_head", latent)) - values[part]
        return functional.cross_entropy(logits, best[part], reduction="sum") + 4 * error.square().sum()

    both = [network.all_rows, network.last_rows]
    written_out = [multiply_sparse_with_gradient(rows, network.nodes, len(network.source)) for rows in both]
    losses: dict[str, Loss] = {
        "embedding_bag": partial(compute_loss, [rows.sum_rows for rows in both]),
        "a sparse backward pass": partial(compute_loss, written_out),
    }
    return measure_samples_per_second(parameters, losses, batch)


def encode_planes(board: chess.Board, side: chess.Color) -> list[int]:
    king = board.king(side) or 0
    flip = (0 if side else 56) | (7 if chess.square_file(king) >= 4 else 0)
    zone = sum((king ^ flip) >= first for first in KING_BUCKET_STARTS[1:])
    return [
        768 * zone + 64 * (piece.piece_type - 1 + 6 * (piece.color != side)) + (at ^ flip)
        for at, piece in board.piece_map().items()
    ]


def measure_planes_speed(boards: list[chess.Board]) -> float:
    batch, inputs = 16384, 768 * len(KING_BUCKET_STARTS)
    shapes = [(inputs, WIDTH), (WIDTH,), (8, 2 * WIDTH), (8,)]
    hidden, hidden_bias, output, output_bias = (
        (0.05 * torch.randn(shape)).requires_grad_() for shape in shapes
    )
    views = [encode_planes(board, side) for board in boards for side in (board.turn, not board.turn)]
    views *= batch // len(boards)
    counts = torch.tensor([len(view) for view in views])
    starts, planes = (
        functional.pad(counts.cumsum(0), (1, 0)),
        torch.tensor([at for view in views for at in view]),
    )
    dense = torch.zeros(2 * batch, inputs).index_put_(
        (torch.repeat_interleave(counts), planes), torch.tensor(1.0)
    )
    buckets, values = ((counts[::2] - 1) // 4)[:, None], torch.rand(batch, 1)

    def sum_rows(views: slice) -> Tensor:
        arguments = planes[starts[views.start] : starts[views.stop]]
        return functional.embedding_bag(arguments, hidden, starts[views] - starts[views.start], mode="sum")

    def compute_loss(first_layer: Callable[[slice], Tensor], part: slice) -> Tensor:
        sums = first_layer(slice(2 * part.start, 2 * part.stop)) + hidden_bias
        units = functional.hardtanh(sums, 0.0, 1.0).view(-1, 2 * WIDTH)
        scores = functional.linear(units * units, output, output_bias).gather(1, buckets[part])
        return (torch.tanh(scores) - values[part]).square().sum()

    losses: dict[str, Loss] = {
        "embedding_bag": partial(compute_loss, sum_rows),
        "a dense product": partial(compute_loss, lambda views: dense[views] @ hidden),
    }
    return measure_samples_per_second([hidden, hidden_bias, output, output_bias], losses, batch)


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--data", required=True, help="a binpack of about a million positions")
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    boards = list(draw_random_boards())
    for network, batch in [("flynet", 4096), ("stockbear-planes", 16384)]:
        with tempfile.TemporaryDirectory() as release:
            command = [
                arguments.engine,
                "train",
                "--network",
                network,
                "--data",
                arguments.data,
                "--out",
                release,
            ]
            command += ["--epochs", "1", "--batch-size", str(batch), "--threads", str(arguments.threads)]
            log = subprocess.run(command, stderr=subprocess.PIPE, text=True, check=True).stderr
            ours = int(re.findall(r"([\d,]+) samples/s", log)[0].replace(",", ""))
            theirs = (
                measure_flynet_speed(Path(release), boards)
                if network == "flynet"
                else measure_planes_speed(boards)
            )
        print(f"{network}: Bearfly {ours:,}, PyTorch {theirs:,.0f} samples a second, {ours / theirs:.1f}x")


if __name__ == "__main__":
    main()
