"""FlyNet as a layered network with weights shared across squares and a prunable edge set.

Layer t of the graph is active only at recurrent step t, so the recurrence reduces to one dense
masked matrix product per layer. flynet_release.py converts this form to an ordinary FlyNet.
"""

import itertools

import torch
from flynet_records import EN_PASSANT_FEATURES, PADDED_FEATURE_COUNT, POSSIBLE_ACTIONS, Batch
from tied_layers import (
    GLOBAL,
    CentredLinear,
    TiedLayerNorm,
    Units,
    compute_relations,
    create_matrix,
    create_vector,
    parse_units,
    tabulate_relations,
)
from torch import nn


def get_feature_units() -> Units:
    units = [(square, plane) for plane in range(12) for square in range(64)]
    next_global_channel = 13
    for feature in range(len(units), PADDED_FEATURE_COUNT):
        if feature in EN_PASSANT_FEATURES:
            units.append((feature - EN_PASSANT_FEATURES.start, 12))
        else:
            units.append((GLOBAL, next_global_channel))
            next_global_channel += 1
    return Units(*torch.tensor(units).T)


def get_action_units() -> Units:
    """Treats each action as a unit on its target square, with a channel for each move shape."""
    shapes: dict[tuple[int, int, str], int] = {}
    units = []
    for source, target, promotion in POSSIBLE_ACTIONS:
        shape = (target % 8 - source % 8, target // 8 - source // 8, promotion)
        units.append((target, shapes.setdefault(shape, len(shapes))))
    return Units(*torch.tensor(units).T)


class LayeredFlyNet(nn.Module):
    def __init__(self, layer_units: str, latent_units: str) -> None:
        super().__init__()
        layers = [parse_units(text) for text in layer_units.split(",")]
        inputs, latent = layers[0], parse_units(latent_units)
        self.layer_sizes, self.latent_size = [layer.size for layer in layers], latent.size

        features = get_feature_units()
        relations = compute_relations(inputs, features)
        deviations = tabulate_relations(0.3, 0.05, 0, 0.08, 0.03, 0.2)[relations]
        scales = tabulate_relations(2, 1.5, 0.5, 1.5, 0.5, 1.5)[relations]
        self.encoder_weight = create_matrix(inputs, features, deviations, scales)
        self.encoder_bias = create_vector(inputs, deviation=0.05)
        self.encoder_norm = TiedLayerNorm(inputs)
        self.input_bias = create_vector(inputs, deviation=0.2, rate_scale=0.5)
        self.input_scale = create_vector(inputs, mean=1.2, rate_scale=0.5)

        is_candidate = tabulate_relations(1, 1, 0, 1, 1, 1) > 0
        self.graph_layers = nn.ModuleList(
            CentredLinear(targets, sources, 0.5, cross_square_scale=0.08, is_candidate=is_candidate)
            for sources, targets in itertools.pairwise(layers)
        )
        self.readout = CentredLinear(latent, layers[-1], 0, cross_square_scale=0.06)
        self.readout_norm = TiedLayerNorm(latent)

        actions = get_action_units()
        endpoints = torch.tensor([action[:2] for action in POSSIBLE_ACTIONS])
        is_endpoint = (endpoints[:, :, None] == latent.squares).any(1)
        deviations, scales = 0.03 * is_endpoint, torch.where(is_endpoint, 1.5, 0.15)
        self.policy_weight = create_matrix(actions, latent, deviations, scales)
        self.policy_bias = create_vector(actions)
        self.value_weight = create_vector(latent, deviation=0.003, rate_scale=0.05)
        self.value_bias = nn.Parameter(torch.zeros(1))

    def forward(self, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
        """Returns the logits of `batch.actions` and the values, in the dtype of `batch.features`."""
        dtype = batch.features.dtype
        sums = nn.functional.linear(
            batch.features, self.encoder_weight().to(dtype), self.encoder_bias().to(dtype)
        )
        drive, scale = torch.tanh(self.encoder_norm(sums)), self.input_scale()
        offset = self.input_bias() * scale
        states = torch.tanh(torch.addcmul(offset.to(dtype), drive, scale.to(dtype)))
        for layer in self.graph_layers:
            states = torch.tanh(layer(states))
        latent = nn.functional.gelu(self.readout_norm(self.readout(states)))
        logits = nn.functional.linear(latent, self.policy_weight().to(dtype), self.policy_bias().to(dtype))
        legal_logits = logits.gather(1, batch.actions).float().masked_fill(~batch.is_legal, -1e4)
        values = torch.tanh((latent.float() * self.value_weight()).sum(1) + self.value_bias)
        return legal_logits, values

    def count_edges(self) -> int:
        return sum(int(layer.mask.sum()) for layer in self.graph_layers)
