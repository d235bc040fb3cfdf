#!/usr/bin/env python3
"""Trains a layered FlyNet on records from `bearfly sample-policy`, and learns its graph by pruning.

It uses an NVIDIA GPU if there is one. On a CPU it is only fast enough for a test.
"""

import argparse
import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from flynet_records import POOL_NAMES, RecordPools
from flynet_release import serialize_model
from flynet_trainer import FlyNetTrainer
from runs import (
    CHECKPOINT_FILE,
    capture_step,
    encode_json,
    load_checkpoint,
    restore_state,
    save_checkpoint,
    write_release,
)

REPORT_COUNT = 20
# The steps between updates of the learning rates and of the edge set.
STEPS_PER_UPDATE = 32


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--labelled", type=Path, required=True, help="records with the data's own labels")
    parser.add_argument("--searched", type=Path, required=True, help="records from --search; may be growing")
    parser.add_argument("--out", type=Path, required=True, help="a new directory, or one to resume")
    parser.add_argument("--seconds", type=float, required=True, help="the duration of the schedule")
    parser.add_argument(
        "--layers",
        default="27+24,36+16,32+16,9+16",
        help="the nodes of each step: 27+24 is 27 on each square and 24 global ones",
    )
    parser.add_argument("--latent", default="6+8", help="the readout's units, in the same notation")
    parser.add_argument("--edges", type=int, default=124_000)
    parser.add_argument("--batch-size", type=int, default=16384)
    parser.add_argument("--rate", type=float, default=0.004, help="the peak learning rate")
    parser.add_argument("--weight-decay", type=float, default=0.01)
    parser.add_argument("--value-weight", type=float, default=4)
    parser.add_argument("--capacity", type=int, default=30_000_000, help="of each pool of searched records")
    parser.add_argument("--seed", type=int, default=1)
    return parser.parse_args()


def train_interval(
    trainer: FlyNetTrainer, run_step: Callable[[], None], history: list[dict[str, Any]]
) -> dict[str, Any]:
    """Trains for the next of the schedule's `REPORT_COUNT` equal intervals."""
    arguments = trainer.arguments
    earlier_steps = sum(report["samples"] for report in history) // arguments.batch_size
    start_time, step_count, share = time.monotonic(), 0, 0.0
    trainer.loss_sum.zero_()
    while share < 1:
        trainer.update_learning_rates((len(history) + share) / REPORT_COUNT, earlier_steps + step_count)
        for _ in range(STEPS_PER_UPDATE):
            run_step()
        step_count += STEPS_PER_UPDATE
        if not math.isfinite(train_loss := float(trainer.loss_sum) / step_count):
            raise SystemExit(f"the loss is {train_loss}; lower --rate")
        share = min(1, (time.monotonic() - start_time) / arguments.seconds * REPORT_COUNT)
        trainer.prune_edges((len(history) + share) / REPORT_COUNT)
    return {
        "epoch": len(history) + 1,
        "samples": step_count * arguments.batch_size,
        "edges": trainer.edge_count,
        "records": dict(zip(POOL_NAMES, trainer.pools.counts, strict=True)),
        "train_loss": train_loss,
        "validation": trainer.compute_metrics(),
    }


def export_model(trainer: FlyNetTrainer, settings: dict[str, Any], history: list[dict[str, Any]]) -> None:
    files, config = serialize_model(trainer.model)
    sample_count = sum(report["samples"] for report in history)
    labelled_count, *searched_counts = trainer.pools.counts
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"
    training = {"schema_version": "flynet.training/v1", "device": device, "history": history, **settings}
    manifest = {
        "schema_version": "flynet.release/v1",
        "artifact": "FlyNet",
        "config": config,
        "provenance": f"Trained by Bearfly's GPU trainer from random weights on {sample_count} samples of "
        f"{labelled_count} positions with their files' labels and {sum(searched_counts)} model-labelled by "
        "Bearfly's search",
    }
    write_release(trainer.arguments.out, files | {"results/training.json": encode_json(training)}, manifest)


def main() -> None:
    arguments = parse_arguments()
    has_gpu = torch.cuda.is_available()
    torch.set_default_device("cuda" if has_gpu else "cpu")
    torch.set_float32_matmul_precision("high")
    settings = {name: value for name, value in vars(arguments).items() if not isinstance(value, Path)}
    checkpoint = load_checkpoint(arguments.out, settings)
    history = checkpoint["history"]
    torch.manual_seed(arguments.seed * (REPORT_COUNT + 1) + len(history))

    pools = RecordPools(arguments.labelled, arguments.searched, arguments.capacity, 2 * arguments.batch_size)
    trainer = FlyNetTrainer(arguments, pools)
    run_step = capture_step(trainer.run_step) if has_gpu else trainer.run_step
    run_step()
    restore_state(checkpoint, trainer.get_state())
    trainer.edge_count = trainer.model.count_edges()
    while len(history) < REPORT_COUNT:
        pools.load_new_records()
        history.append(train_interval(trainer, run_step, history))
        print(json.dumps(history[-1]), flush=True)
        save_checkpoint(arguments.out, checkpoint, trainer.get_state())
    trainer.compute_metrics()
    export_model(trainer, settings, history)
    (arguments.out / CHECKPOINT_FILE).unlink()


if __name__ == "__main__":
    main()
