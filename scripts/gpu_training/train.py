#!/usr/bin/env python3
"""Distils a Stockfish network into an `nnue` model on an NVIDIA GPU.

It follows the recipe of `bearfly train --network nnue --teacher`. The CPU cores play the games, and the
GPU runs the playouts, labels the positions and trains. It needs 50 GB of GPU memory.
"""

import argparse
import json
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import safetensors.numpy
import torch
from replay_buffer import BLOCK_LENGTH, ReplayBuffer, upload_records
from runs import (
    CHECKPOINT_FILE,
    capture_step,
    describe_file,
    encode_json,
    load_checkpoint,
    restore_state,
    save_checkpoint,
    write_release,
)
from student import BATCH_SIZE, Student
from teacher import Teacher

WARMUP_STEPS = 1000
LABEL_REUSE = 5
STEPS_PER_BLOCK = LABEL_REUSE * BLOCK_LENGTH // BATCH_SIZE
INITIAL_BLOCK_COUNT = 32
VALIDATION_CHUNK_COUNT = 8
REPORT_COUNT = 20


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--teacher", type=Path, required=True, help="a Stockfish .nnue file")
    parser.add_argument(
        "--out", type=Path, required=True, help="a new directory, or one with a checkpoint to resume"
    )
    parser.add_argument("--seconds", type=float, required=True, help="the duration of the schedule")
    parser.add_argument("--engine", default="target/release/bearfly")
    parser.add_argument("--book", type=Path, help="start most games from these positions")
    parser.add_argument("--init", type=Path, help="start from this model.safetensors, of the same width")
    parser.add_argument("--width", type=int, default=384, choices=range(128, 1025, 128))
    parser.add_argument("--rate", type=float, default=0.0015, help="the peak learning rate")
    parser.add_argument("--weight-decay", type=float, default=0.02)
    parser.add_argument("--seed", type=int, default=1)
    return parser.parse_args()


def build_sample_command(arguments: argparse.Namespace, seed: int, chunk_count: int) -> list[str]:
    book = ["--book", str(arguments.book)] if arguments.book else []
    return [arguments.engine, "sample", "--seed", str(seed), "--chunks", str(chunk_count), *book]


def export_model(
    directory: Path, student: Student, settings: dict[str, Any], history: list[dict[str, Any]]
) -> None:
    sample_count, label_count = (sum(report[key] for report in history) for key in ("samples", "labels"))
    training = {"schema_version": "bearfly.training/v1", "device": torch.cuda.get_device_name(), **settings}
    training |= {"samples": sample_count, "labels": label_count, "history": history}
    files = {
        "model.safetensors": safetensors.numpy.save(student.export_tensors(), {"format": "bearfly.nnue/v1"}),
        "results/training.json": encode_json(training),
    }
    origin = f"the model with SHA-256 {settings['init']['sha256']}" if settings["init"] else "random weights"
    manifest = {
        "schema_version": "bearfly.release/v1",
        "artifact": "nnue",
        "config": settings["shape"],
        "provenance": f"Trained by Bearfly's GPU trainer from {origin} on {sample_count} samples of "
        f"{label_count} self-play positions, model-labelled by {settings['teacher']['file']}",
    }
    write_release(directory, files, manifest)


def train_interval(
    student: Student,
    buffer: ReplayBuffer,
    run_step: Callable[[], None],
    arguments: argparse.Namespace,
    history: list[dict[str, Any]],
) -> dict[str, Any]:
    """Trains for the next of the schedule's `REPORT_COUNT` equal intervals."""
    earlier_steps = sum(report["samples"] for report in history) // BATCH_SIZE
    start_time, step_count = time.monotonic(), 0
    while (share := (time.monotonic() - start_time) / arguments.seconds * REPORT_COUNT) < 1:
        warmup = min(1, (earlier_steps + step_count + STEPS_PER_BLOCK) / WARMUP_STEPS)
        student.learning_rate.fill_(arguments.rate * warmup * (1 - (len(history) + share) / REPORT_COUNT))
        for _ in range(STEPS_PER_BLOCK):
            run_step()
        step_count += STEPS_PER_BLOCK
        buffer.add_label_block()
        torch.cuda.synchronize()
    train_loss = float(student.loss_sum) / step_count
    student.loss_sum.zero_()
    return {"epoch": len(history) + 1, "samples": step_count * BATCH_SIZE, "train_loss": train_loss}


def main() -> None:
    arguments = parse_arguments()
    subprocess.run([arguments.engine, "describe", arguments.teacher], check=True)
    torch.set_default_device("cuda")
    torch.set_float32_matmul_precision("high")
    settings = {
        "network": "nnue",
        "shape": {"nnue": {"width": arguments.width}},
        "teacher": describe_file(arguments.teacher),
        "book": arguments.book and describe_file(arguments.book),
        "init": arguments.init and describe_file(arguments.init),
        "batch_size": BATCH_SIZE,
        "label_reuse": LABEL_REUSE,
        "learning_rate": arguments.rate,
        "weight_decay": arguments.weight_decay,
        "seconds": arguments.seconds,
        "seed": arguments.seed,
    }
    checkpoint = load_checkpoint(arguments.out, settings)
    history = checkpoint["history"]
    # The validation set has `first_seed`. A resumed run continues on a stream that it has not seen.
    first_seed = arguments.seed * (REPORT_COUNT + 2)
    stream_seed = first_seed + 1 + len(history)
    torch.manual_seed(stream_seed)

    teacher = Teacher(arguments.teacher)
    validation_command = build_sample_command(arguments, first_seed, VALIDATION_CHUNK_COUNT)
    validation_records = upload_records(subprocess.check_output(validation_command))
    validation_labels = teacher.label_records(validation_records)
    buffer = ReplayBuffer(teacher, build_sample_command(arguments, stream_seed, 1 << 40))
    student = Student(arguments.width, arguments.weight_decay)
    if arguments.init:
        student.import_tensors(safetensors.numpy.load_file(arguments.init))
    for _ in range(INITIAL_BLOCK_COUNT):
        buffer.add_label_block()
    run_step = capture_step(lambda: student.train_batch(*buffer.draw_batch()))
    student.loss_sum.zero_()
    restore_state(checkpoint, student.get_state())

    reported_labels = reported_nodes = 0
    while len(history) < REPORT_COUNT:
        report = train_interval(student, buffer, run_step, arguments, history)
        report["labels"], reported_labels = buffer.label_count - reported_labels, buffer.label_count
        report["nodes"], reported_nodes = buffer.node_count - reported_nodes, buffer.node_count
        report["validation"] = student.compute_metrics(validation_records, validation_labels)
        history.append(report)
        print(json.dumps(report), flush=True)
        save_checkpoint(arguments.out, checkpoint, student.get_state())
        export_model(arguments.out, student, settings, history)
    buffer.process.kill()
    (arguments.out / CHECKPOINT_FILE).unlink()


if __name__ == "__main__":
    main()
