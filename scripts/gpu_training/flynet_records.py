"""The records of `bearfly sample-policy`: their pools on the device, and FlyNet's inputs from them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

RECORD_BYTES = 160
TARGET_COUNT = 16
IS_TACTIC_OFFSET = 38
FEATURE_COUNT = 851
# Tensor cores need dimensions that are multiples of 8.
PADDED_FEATURE_COUNT = 856
EN_PASSANT_FEATURES = range(773, 837)
# XOR masks on square indices, indexed by 2 * is_flipped + is_mirrored.
SYMMETRY_MASKS = (0, 7, 56, 63)
POOL_NAMES = ("labelled", "general", "tactics")

Action = tuple[int, int, str]


def list_actions() -> list[Action]:
    """Returns the 4,544 (source, target, promotion) actions in the order of their UCI strings."""
    squares = sorted(range(64), key=lambda square: square % 8)
    return [
        (source, target, promotion)
        for source in squares
        for target in squares
        if source != target
        for promotion in ["", *"bnqr" * ((source // 8, target // 8) in ((6, 7), (1, 0)))]
    ]


def is_possible_action(action: Action) -> bool:
    source, target, promotion = action
    files, ranks = abs(source % 8 - target % 8), abs(source // 8 - target // 8)
    return files <= 1 if promotion else files == ranks or files * ranks in (0, 2)


ACTIONS = list_actions()
# Only the 1,968 actions that can be legal have logits in training.
POSSIBLE_ACTIONS = [action for action in ACTIONS if is_possible_action(action)]


class Batch(NamedTuple):
    features: torch.Tensor
    # Indices into POSSIBLE_ACTIONS, valid where `is_legal` is set.
    actions: torch.Tensor
    is_legal: torch.Tensor
    # The target probabilities of the first TARGET_COUNT actions.
    targets: torch.Tensor
    values: torch.Tensor
    is_tactic: torch.Tensor


class Decoder:
    """Converts records to batches without host synchronisation."""

    def __init__(self) -> None:
        indices = {action: index for index, action in enumerate(POSSIBLE_ACTIONS)}
        self.action_table = torch.tensor(
            [
                [indices.get((source ^ mask, target ^ mask, role), 0) for source, target, role in ACTIONS]
                + [0]
                for mask in SYMMETRY_MASKS
            ]
        )
        self.symmetry_masks = torch.tensor(SYMMETRY_MASKS)
        self.squares = torch.arange(64)
        self.piece_codes = torch.arange(1, 13, dtype=torch.uint8)[:, None]
        self.castling_bits = torch.tensor([2, 4, 8, 16], dtype=torch.uint8)

    def decode_records(self, records: torch.Tensor, dtype: torch.dtype, is_augmented: bool) -> Batch:
        """Augmentation flips ranks and colours, and mirrors the files of positions without castling."""
        flags = records[:, 32:33]
        castling = (flags & self.castling_bits) != 0
        is_flipped, is_mirrored = torch.rand(2, len(records), 1) < 0.5 * is_augmented
        symmetry = 2 * is_flipped.long() + (is_mirrored & (flags < 2)).long()
        source_squares = self.squares ^ self.symmetry_masks[symmetry]

        board = torch.stack([records[:, :32] & 15, records[:, :32] >> 4], 2).flatten(1)
        board = board.gather(1, source_squares)
        board = torch.where(is_flipped & (board > 0), (board + 5) % 12 + 1, board)
        planes = (board[:, None, :] == self.piece_codes).to(dtype)
        parts = [
            planes.flatten(1),
            1 - 2 * (((flags & 1) != 0) ^ is_flipped).to(dtype),
            torch.where(is_flipped, castling.roll(2, 1), castling),
            source_squares == records[:, 33:34],
            records[:, 34:35] / 100,
            records[:, 35:36] / 200,
            planes.sum(2).clamp(max=8) / 8,
            torch.zeros(len(records), PADDED_FEATURE_COUNT - FEATURE_COUNT),
        ]
        words = records.view(torch.int16)
        actions, weights = words[:, 28:].long(), records[:, 40 : 40 + TARGET_COUNT].float()
        return Batch(
            features=torch.cat([part.to(dtype) for part in parts], 1),
            actions=self.action_table[symmetry, actions],
            is_legal=actions < len(ACTIONS),
            targets=weights / weights.sum(1, keepdim=True),
            values=words[:, 18] / 32767,
            is_tactic=records[:, IS_TACTIC_OFFSET] != 0,
        )


def read_records(path: Path, first_index: int = 0) -> torch.Tensor:
    """Returns the complete records from `first_index` on, as rows of bytes."""
    count = path.stat().st_size // RECORD_BYTES - first_index
    data = np.fromfile(path, np.uint8, count * RECORD_BYTES, offset=first_index * RECORD_BYTES)
    return torch.from_numpy(data).view(count, RECORD_BYTES).to(torch.get_default_device())


class RecordPools:
    """The records of each of POOL_NAMES in one tensor, whose address is fixed for CUDA graphs.

    The first `held_out_count` records of each pool are for validation only.
    """

    def __init__(self, labelled_path: Path, searched_path: Path, capacity: int, held_out_count: int) -> None:
        """`capacity` bounds each of the two pools from `searched_path`, which may still be growing."""
        labelled = read_records(labelled_path)
        self.searched_path, self.searched_count, self.held_out_count = searched_path, 0, held_out_count
        self.records = torch.empty(len(labelled) + 2 * capacity, RECORD_BYTES, dtype=torch.uint8)
        self.pools = self.records.split([len(labelled), capacity, capacity])
        self.pools[0].copy_(labelled)
        self.counts = [len(labelled), 0, 0]
        self.starts = torch.tensor([0, len(labelled), len(labelled) + capacity]) + held_out_count
        self.lengths = torch.zeros(len(POOL_NAMES), dtype=torch.long)
        self.load_new_records()
        if min(self.counts) <= held_out_count:
            raise SystemExit(
                f"the pools {POOL_NAMES} have {self.counts} records, expected over {held_out_count}"
            )

    def load_new_records(self) -> None:
        records = read_records(self.searched_path, self.searched_count)
        self.searched_count += len(records)
        for index, is_tactic in [(1, 0), (2, 1)]:
            free_rows = self.pools[index][self.counts[index] :]
            selected = records[records[:, IS_TACTIC_OFFSET] == is_tactic][: len(free_rows)]
            free_rows[: len(selected)] = selected
            self.counts[index] += len(selected)
        self.lengths.copy_(torch.tensor(self.counts) - self.held_out_count)

    def draw_records(self, pool_indices: torch.Tensor) -> torch.Tensor:
        """Returns a random training record from each of `pool_indices`."""
        offsets = torch.randint(1 << 60, pool_indices.shape) % self.lengths[pool_indices]
        return self.records.view(torch.int64)[self.starts[pool_indices] + offsets].view(torch.uint8)

    def get_held_out_records(self) -> dict[str, torch.Tensor]:
        return {name: pool[: self.held_out_count] for name, pool in zip(POOL_NAMES, self.pools, strict=True)}
