"""Labelled positions in GPU memory: search nodes from `bearfly sample`, and playouts from them."""

import queue
import subprocess
import threading

import torch
from kernels import launch_kernels
from student import BATCH_SIZE
from teacher import Teacher

RECORD_BYTES = 32
CHUNK_LENGTH = 65536
BLOCK_LENGTH = 8 * CHUNK_LENGTH
# About 34 GB and 9 GB.
NODE_BLOCK_CAPACITY = 2048
LABEL_BLOCK_CAPACITY = 512


def upload_records(data: bytes) -> torch.Tensor:
    return torch.frombuffer(bytearray(data), dtype=torch.int64).view(-1, 4).to(torch.get_default_device())


class ReplayBuffer:
    """Two rings: the search nodes, and the labelled positions that batches are drawn from."""

    def __init__(self, teacher: Teacher, sample_command: list[str]) -> None:
        self.teacher, self.node_count, self.label_count = teacher, 0, 0
        self.nodes = torch.empty(NODE_BLOCK_CAPACITY * BLOCK_LENGTH, 4, dtype=torch.int64)
        self.records = torch.empty(LABEL_BLOCK_CAPACITY * BLOCK_LENGTH, 4, dtype=torch.int64)
        self.labels = torch.empty(len(self.records), dtype=torch.int16)
        # A tensor, so that a captured CUDA graph sees it change.
        self.length = torch.zeros((), dtype=torch.int64)
        self.process = subprocess.Popen(sample_command, stdout=subprocess.PIPE, pipesize=1 << 20)
        self.blocks: queue.Queue[bytes] = queue.Queue(16)
        threading.Thread(target=self.read_blocks, daemon=True).start()

    def read_blocks(self) -> None:
        assert self.process.stdout
        while block := self.process.stdout.read(BLOCK_LENGTH * RECORD_BYTES):
            self.blocks.put(block)
        self.blocks.put(b"")

    def add_node_block(self) -> None:
        """Waits for the next block of search nodes, and overwrites the oldest."""
        block = self.blocks.get()
        if len(block) < BLOCK_LENGTH * RECORD_BYTES:
            raise SystemExit(f"`bearfly sample` exited with status {self.process.wait()}")
        self.nodes[self.node_count % len(self.nodes) :][:BLOCK_LENGTH] = upload_records(block)
        self.node_count += BLOCK_LENGTH

    def add_label_block(self) -> None:
        """Labels a block of new positions, and overwrites the oldest."""
        if not self.node_count or not self.blocks.empty():
            self.add_node_block()
        start = self.label_count % len(self.records)
        records = self.records[start:][:BLOCK_LENGTH]
        node_count, seed = (
            min(self.node_count, len(self.nodes)),
            int(torch.randint(1 << 37, (), device="cpu")),
        )
        launch_kernels(
            "run_playouts", self.nodes, node_count, self.teacher.psqt_values, seed, records, BLOCK_LENGTH
        )
        self.labels[start:][:BLOCK_LENGTH] = self.teacher.label_records(records)
        self.label_count += BLOCK_LENGTH
        self.length.fill_(min(self.label_count, len(self.records)))

    def draw_batch(self) -> tuple[torch.Tensor, torch.Tensor]:
        indices = torch.randint(1 << 62, (BATCH_SIZE,)) % self.length
        return self.records[indices], self.labels[indices]
