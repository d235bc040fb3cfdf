"""What both GPU trainers need: CUDA graphs, checkpoints and release directories."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

CHECKPOINT_FILE = "gpu-training.checkpoint"
CHECKPOINT_FORMAT = "bearfly.gpu-checkpoint/v1"


def compute_checksum(data: bytes) -> dict[str, Any]:
    return {"bytes": len(data), "sha256": hashlib.sha256(data).hexdigest()}


def describe_file(path: Path) -> dict[str, Any]:
    return {"file": path.name, **compute_checksum(path.read_bytes())}


def encode_json(value: Any) -> bytes:
    return (json.dumps(value, indent=2, sort_keys=True) + "\n").encode()


def capture_step(run_step: Callable[[], None]) -> Callable[[], None]:
    """Records `run_step` as a CUDA graph, and returns its replay. The learning rate must be 0."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            run_step()
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(graph):
        run_step()
    replay: Callable[[], None] = graph.replay
    return replay


def list_moments(optimizer: torch.optim.Optimizer) -> list[torch.Tensor]:
    """The optimiser must have taken a step."""
    return [tensor for state in optimizer.state.values() for tensor in state.values()]


def load_checkpoint(directory: Path, settings: dict[str, Any]) -> dict[str, Any]:
    """Creates `directory` if it is missing, and returns its checkpoint or an empty one."""
    directory.mkdir(parents=True, exist_ok=True)
    if not (directory / CHECKPOINT_FILE).exists():
        if any(path.stem != CHECKPOINT_FILE for path in directory.iterdir()):
            raise SystemExit(f"{directory} is not empty and has no {CHECKPOINT_FILE}")
        return {"format": CHECKPOINT_FORMAT, "settings": settings, "history": [], "state": []}
    checkpoint: dict[str, Any] = torch.load(directory / CHECKPOINT_FILE)
    if (checkpoint["format"], checkpoint["settings"]) != (CHECKPOINT_FORMAT, settings):
        raise SystemExit(f"{directory / CHECKPOINT_FILE} has other settings: {checkpoint['settings']}")
    return checkpoint


def restore_state(checkpoint: dict[str, Any], state: list[torch.Tensor]) -> None:
    for tensor, saved in zip(state, checkpoint["state"], strict=False):
        tensor.copy_(saved)


def save_checkpoint(directory: Path, checkpoint: dict[str, Any], state: list[torch.Tensor]) -> None:
    partial_path = directory / f"{CHECKPOINT_FILE}.partial"
    torch.save(checkpoint | {"state": state}, partial_path)
    partial_path.replace(directory / CHECKPOINT_FILE)


def write_release(directory: Path, files: dict[str, bytes], manifest: dict[str, Any]) -> None:
    """Writes `files`, and `manifest` with their checksums as `results/release.json`."""
    checksums = {name: compute_checksum(data) for name, data in files.items()}
    (directory / "results").mkdir(exist_ok=True)
    for name, data in (
        files | {"results/release.json": encode_json(manifest | {"files": checksums})}
    ).items():
        (directory / name).write_bytes(data)
