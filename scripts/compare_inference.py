#!/usr/bin/env python3
"""Times both published networks in Bearfly, PyTorch and ONNX Runtime, on one core in one run.

Each peer's FlyNet outputs are first checked against Bearfly's. Linux only.
"""

import json
import os
import re
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import chess
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

import onnx_models
from common import REPOSITORY, Pipe, create_parser, measure_median_seconds, read_output
from load_release import ACTIONS
from torch_flynet import FlyNet, compute_features

Peer = Callable[[], list[Any]]


def build_flynet_peers(network: FlyNet, inputs: Tensor) -> dict[str, Peer]:
    edge_weights, both = network.compute_edge_weights(), [network.all_rows, network.last_rows]
    to_all, to_readout = (rows.to_compressed(edge_weights, network.nodes) for rows in both)
    bags = [rows.sum_rows(edge_weights) for rows in both]
    return {
        "PyTorch, CSR": partial(network.forward, inputs, to_all, to_readout),
        "PyTorch, embedding_bag": partial(network.forward, inputs, *bags),
        "ONNX Runtime": partial(onnx_models.build_flynet(network, len(inputs)), inputs.numpy()),
    }


def build_stockbear_peers(weights: dict[str, Tensor], batch: int) -> dict[str, Peer]:
    inputs = torch.randint(0, 23, (batch, 65)).float()

    def run_in_torch() -> list[Tensor]:
        units = functional.linear(inputs, weights["fc1.weight"], weights["fc1.bias"]).relu_()
        units = functional.linear(units, weights["fc2.weight"], weights["fc2.bias"]).relu_()
        return [functional.linear(units, weights["fc3.weight"], weights["fc3.bias"])]

    return {
        "PyTorch": run_in_torch,
        "ONNX Runtime": partial(onnx_models.build_stockbear(weights, batch), inputs.numpy()),
    }


def select_fastest(peers: dict[str, Peer], batch: int) -> float:
    """Prints each peer's microseconds for one position, and returns the least."""
    times = {name: 1e6 * measure_median_seconds(peer) / batch for name, peer in peers.items()}
    print(f"  batch {batch}: " + "; ".join(f"{name} {taken:.3f}" for name, taken in times.items()))
    return min(times.values())


def check_agreement(peers: dict[str, Peer], predictions: list[Any]) -> None:
    for name, peer in peers.items():
        for logits, value, ours in zip(*peer(), predictions, strict=False):
            errors = [float(logits[ACTIONS[move]]) - logit for move, logit in ours["moves"].items()]
            if max(map(abs, [*errors, float(value[0]) - ours["output"]])) > 1e-3:
                raise SystemExit(f"{name} disagrees with Bearfly on {ours['fen']}")


def measure_move_microseconds(engine: str, model: Path, fens: list[str]) -> float:
    """From writing `position` and `go` to reading `bestmove`, this script's own time included."""
    pipe = Pipe(engine, {"ModelPath": model, "Search": "false"})
    commands = [f"position fen {fen}\ngo depth 1" for fen in fens]
    taken = measure_median_seconds(lambda: [pipe.send_and_wait(command, "bestmove") for command in commands])
    pipe.close()
    return 1e6 * taken / len(fens)


def measure_search_microseconds(engine: str, model: Path, fens: list[str]) -> float:
    """For each evaluation of a PUCT search, its tree included."""
    pipe, nodes, seconds = Pipe(engine, {"ModelPath": model}), 0, 0.0
    for fen in fens:
        pipe.send_and_wait(f"ucinewgame\nposition fen {fen}\nisready", "readyok")
        started = time.perf_counter()
        answer = pipe.send_and_wait("go movetime 200", "bestmove")
        seconds += time.perf_counter() - started
        nodes += int(re.findall(r" nodes (\d+)", answer)[-1])
    pipe.close()
    return 1e6 * seconds / nodes


def report_start(engine: str, options: dict[str, object]) -> None:
    times = []
    for _ in range(9):
        started = time.perf_counter()
        pipe = Pipe(engine, options)
        times.append(1e3 * (time.perf_counter() - started))
        pipe.send_and_wait("go depth 5", "bestmove")
        megabytes = pipe.get_peak_megabytes()
        pipe.close()
    print(f"start to readyok {options}: {statistics.median(times):.0f} ms, {megabytes:.0f} MB with Hash 16")


def main() -> None:
    parser = create_parser(__doc__)
    parser.add_argument("--flynet", type=Path, default=REPOSITORY / "models/flynet")
    parser.add_argument("--stockbear", type=Path, default=REPOSITORY / "models/stockbear")
    parser.add_argument("--core", type=int, default=0)
    arguments = parser.parse_args()
    os.sched_setaffinity(0, {arguments.core})
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)

    listed = read_output(arguments.engine, "bench", "--list")
    lines = read_output(arguments.engine, "predict", "--json", "--model", str(arguments.flynet), given=listed)
    predictions, fens = [json.loads(line) for line in lines.splitlines()], listed.splitlines()
    inputs = torch.stack([compute_features(chess.Board(fen)) for fen in fens]).repeat(8, 1)
    network, best = FlyNet(arguments.flynet), {}
    print("FlyNet's peers, microseconds a position")
    for batch in [1, 16, 32, 64, 128]:
        peers = build_flynet_peers(network, inputs[:batch])
        check_agreement(peers, predictions)
        best[batch] = select_fastest(peers, batch)
    print("StockBear's peers, on about as many candidates as a position has")
    candidate = select_fastest(
        build_stockbear_peers(load_file(arguments.stockbear / "model.safetensors"), 32), 32
    )

    flynet, stockbear = (
        json.loads(read_output(arguments.engine, "bench", "--network-only", "--model", str(model)))
        for model in (arguments.flynet, arguments.stockbear)
    )
    print(f"{'microseconds':36}{'Bearfly':>9}{'peer':>9}{'ratio':>7}")
    for name, ours, theirs in [
        ("FlyNet, one position", flynet["one_position"], best[1]),
        (
            "FlyNet, a whole move through UCI",
            measure_move_microseconds(arguments.engine, arguments.flynet, fens),
            best[1],
        ),
        ("FlyNet, batched", flynet["batched"], min(best.values())),
        ("FlyNet, batched for search", flynet["batched_for_search"], min(best.values())),
        (
            "FlyNet, in PUCT",
            measure_search_microseconds(arguments.engine, arguments.flynet, fens),
            min(best.values()),
        ),
        ("StockBear, a candidate move", stockbear["candidate_move"], candidate),
    ]:
        print(f"{name:36}{ours:9.3f}{theirs:9.3f}{theirs / ours:6.1f}x")
    report_start(arguments.engine, {})
    report_start(arguments.engine, {"Network": "flynet"})
    report_start(arguments.engine, {"ModelPath": str(arguments.flynet)})


if __name__ == "__main__":
    main()
