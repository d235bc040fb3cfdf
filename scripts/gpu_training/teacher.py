"""A Stockfish network on the GPU."""

import io
from pathlib import Path
from typing import Any

import numpy as np
import torch
from kernels import launch_kernels
from numpy.typing import NDArray

FEATURE_COUNT = 22528
HALF_KA_HASH = 0x7F234CB8
LEB128_MAGIC = b"COMPRESSED_LEB128"
STATE_WORDS = 52


def read_u32(file: io.BytesIO) -> int:
    return int.from_bytes(file.read(4), "little")


def upload_array(array: NDArray[Any]) -> torch.Tensor:
    return torch.tensor(np.ascontiguousarray(array))


def read_tensor(file: io.BytesIO, dtype: str, count: int) -> torch.Tensor:
    """Reads `count` raw or LEB128 integers as int32."""
    if file.read(len(LEB128_MAGIC)) != LEB128_MAGIC:
        file.seek(-len(LEB128_MAGIC), io.SEEK_CUR)
        return upload_array(np.frombuffer(file.read(count * np.dtype(dtype).itemsize), dtype)).int()
    encoded = upload_array(np.frombuffer(file.read(read_u32(file)), np.uint8)).int()
    ends = torch.nonzero(encoded < 128).squeeze(1)
    lengths = torch.diff(ends, prepend=torch.tensor([-1]))
    values = (encoded[ends] ^ 64) - 64
    for offset in range(1, int(lengths.max())):
        values = torch.where(lengths > offset, 128 * values + (encoded[ends - offset] & 127), values)
    return values


class Teacher:
    """Labels positions. It does not validate the file, which `bearfly describe` must have accepted."""

    def __init__(self, path: Path) -> None:
        file = io.BytesIO(path.read_bytes())
        file.seek(8)
        file.seek(read_u32(file), io.SEEK_CUR)
        self.width = (read_u32(file) ^ HALF_KA_HASH) // 2
        if self.width % 512:
            raise SystemExit(f"{path}: expected a Stockfish network whose width is a multiple of 512")
        self.biases = self.pack_pairs(read_tensor(file, "<i2", self.width))
        self.weights = self.pack_pairs(read_tensor(file, "<i2", FEATURE_COUNT * self.width))
        self.psqt_values = read_tensor(file, "<i4", FEATURE_COUNT * 8)
        layout = [
            ("hash", "<u4", (1,)),
            ("bias1", "<i4", (16,)),
            ("weight1", "i1", (16 * self.width,)),
            ("bias2", "<i4", (32,)),
            ("weight2", "i1", (32 * 32,)),
            ("bias3", "<i4", (1,)),
            ("weight3", "i1", (32,)),
        ]
        stacks = np.frombuffer(file.read(), np.dtype(layout))
        self.weight1 = upload_array(stacks["weight1"])
        fields = [stacks[name] for name in ("bias1", "bias2", "weight2", "bias3", "weight3")]
        self.stacks = upload_array(np.hstack(fields, dtype=np.int32))

    def pack_pairs(self, values: torch.Tensor) -> torch.Tensor:
        low, high = values.view(-1, self.width).chunk(2, dim=1)
        return (low + 65536 * high).contiguous()

    def label_records(self, records: torch.Tensor) -> torch.Tensor:
        """Returns centipawns for the side to move. `len(records)` is a multiple of 128."""
        states = torch.empty(len(records), STATE_WORDS, dtype=torch.int32)
        labels = torch.empty(len(records), dtype=torch.int16)
        network = (self.width, self.psqt_values, self.weights, self.biases, self.weight1, self.stacks)
        launch_kernels("label_records", records, len(records), *network, states, labels)
        return labels
