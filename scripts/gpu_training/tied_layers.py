"""Layers whose units lie on the board, with weights that are tied across squares.

Every weight is the sum of a shared parameter, which is common to all weights with the same board
displacement and channels, as in a convolution, and an individual offset.
"""

from typing import NamedTuple

import torch
from torch import nn

GLOBAL = -1
# The relation of a source unit to a target unit is one of 15 * 15 displacements, or one of these.
SAME_SQUARE, FROM_GLOBAL, TO_GLOBAL, BOTH_GLOBAL = 112, 225, 226, 227
RELATION_COUNT = 228


class Units(NamedTuple):
    """The square (or GLOBAL) and the channel of each unit. A global unit has its own channel."""

    squares: torch.Tensor
    channels: torch.Tensor

    @property
    def size(self) -> int:
        return len(self.squares)

    @property
    def channel_count(self) -> int:
        return int(self.channels.max()) + 1

    @property
    def global_count(self) -> int:
        return int((self.squares == GLOBAL).sum())


def parse_units(text: str) -> Units:
    """Parses "C+G": C channels on each square, followed by G global units."""
    local_count, global_count = map(int, text.split("+"))
    squares = [square for square in range(64) for _ in range(local_count)] + [GLOBAL] * global_count
    channels = list(range(local_count)) * 64 + [local_count + i for i in range(global_count)]
    return Units(torch.tensor(squares), torch.tensor(channels))


def compute_relations(targets: Units, sources: Units) -> torch.Tensor:
    """Returns the [target, source] matrix of relation indices."""
    squares = torch.arange(64)
    coordinates = squares // 8 * 15 + squares % 8
    table = torch.full((65, 65), BOTH_GLOBAL)
    table[:64, :64] = SAME_SQUARE + coordinates[None, :] - coordinates[:, None]
    table[:64, GLOBAL], table[GLOBAL, :64] = FROM_GLOBAL, TO_GLOBAL
    return table[targets.squares][:, sources.squares]


def tabulate_relations(
    same_square: float,
    reachable: float,
    unreachable: float,
    from_global: float,
    to_global: float,
    both_global: float,
) -> torch.Tensor:
    """Returns a value per relation. A displacement is reachable if a queen or a knight covers it."""
    ranks, files = (torch.arange(225) // 15 - 7).abs(), (torch.arange(225) % 15 - 7).abs()
    is_reachable = (ranks == files) | (ranks * files == 0) | (ranks * files == 2)
    values = torch.where(is_reachable, float(reachable), float(unreachable))
    values[SAME_SQUARE] = same_square
    return torch.cat([values, torch.tensor([from_global, to_global, both_global]).float()])


class TiedTensor(nn.Module):
    """A tensor whose elements are `(shared * rate_scales)[group_indices] + individual`."""

    def __init__(
        self, group_indices: torch.Tensor, initial_values: torch.Tensor, rate_scales: torch.Tensor
    ) -> None:
        super().__init__()
        self.register_buffer("group_indices", group_indices.flatten(), persistent=False)
        self.register_buffer("rate_scales", rate_scales, persistent=False)
        self.shared = nn.Parameter(initial_values / rate_scales)
        self.individual = nn.Parameter(torch.zeros(group_indices.shape))

    def forward(self) -> torch.Tensor:
        shared = (self.shared * self.rate_scales).index_select(0, self.group_indices)
        return shared.view_as(self.individual) + self.individual


def create_vector(units: Units, mean: float = 0, deviation: float = 0, rate_scale: float = 1) -> TiedTensor:
    values = mean + deviation * torch.randn(units.channel_count)
    return TiedTensor(units.channels, values, torch.full_like(values, rate_scale))


def create_matrix(
    targets: Units, sources: Units, deviations: torch.Tensor, rate_scales: torch.Tensor
) -> TiedTensor:
    """`deviations` and `rate_scales` hold one value per weight, and are equal within a group."""
    groups = compute_relations(targets, sources) * targets.channel_count + targets.channels[:, None]
    groups = groups * sources.channel_count + sources.channels
    group_count = RELATION_COUNT * targets.channel_count * sources.channel_count
    group_deviations, group_scales = torch.zeros(group_count), torch.ones(group_count)
    group_deviations[groups], group_scales[groups] = deviations, rate_scales
    return TiedTensor(groups, group_deviations * torch.randn(group_count), group_scales)


class CentredLinear(nn.Module):
    """A linear layer on zero-mean inputs, so that pruning an edge does not shift its target's mean.

    Training mode subtracts the batch's means. Evaluation mode subtracts the last training batch's,
    and the export folds those into the bias.
    """

    def __init__(
        self,
        targets: Units,
        sources: Units,
        bias_deviation: float,
        cross_square_scale: float,
        is_candidate: torch.Tensor | None = None,
    ) -> None:
        """`is_candidate` holds the initial mask per relation. Without it, the layer is dense."""
        super().__init__()
        relations = compute_relations(targets, sources)
        local_deviation = 1.3 * (sources.channel_count - sources.global_count) ** -0.5
        global_deviation = max(sources.global_count, 1) ** -0.5
        deviations = tabulate_relations(
            local_deviation, 0.01, 0, 0.3 * global_deviation, 0.01, global_deviation
        )
        scales = tabulate_relations(1, cross_square_scale, cross_square_scale / 2, 0.5, 0.02, 1)
        self.weight = create_matrix(targets, sources, deviations[relations], scales[relations])
        self.bias = create_vector(targets, deviation=bias_deviation)
        self.register_buffer("mask", None if is_candidate is None else is_candidate[relations])
        self.register_buffer("source_means", torch.zeros(sources.size))

    def compute_weight(self) -> torch.Tensor:
        return self.weight() if self.mask is None else self.weight() * self.mask

    def compute_folded_bias(self) -> torch.Tensor:
        return self.bias() - self.compute_weight() @ self.source_means

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        means = self.source_means
        if self.training:
            means = inputs.mean(0)
            self.source_means.copy_(means.detach())
        dtype = inputs.dtype
        centred = inputs - means.to(dtype)
        return nn.functional.linear(centred, self.compute_weight().to(dtype), self.bias().to(dtype))


class TiedLayerNorm(nn.Module):
    def __init__(self, units: Units) -> None:
        super().__init__()
        self.weight, self.bias = create_vector(units, mean=1.0), create_vector(units)

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        weight, bias = self.weight().to(inputs.dtype), self.bias().to(inputs.dtype)
        return nn.functional.layer_norm(inputs, weight.shape, weight, bias)
