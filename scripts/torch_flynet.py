"""FlyNet in PyTorch, in the fastest formulations that we know, as a peer to measure against.

The first step has no messages, and the last computes only the readout nodes.
"""

from collections.abc import Callable
from pathlib import Path

import chess
import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

from load_release import compute_flynet_features

Product = Callable[[Tensor], Tensor]
"""Takes states as [node, position] to the messages that some nodes receive."""


def compute_features(board: chess.Board) -> Tensor:
    return torch.from_numpy(compute_flynet_features(board))


class Rows:
    """Edges in compressed rows. `order` says which edge of the graph each entry is."""

    def __init__(self, rows: Tensor, columns: Tensor, row_count: int) -> None:
        kept = torch.nonzero(rows >= 0).flatten()
        self.order = kept[torch.argsort(rows[kept], stable=True)]
        self.columns = columns[self.order]
        self.degrees = torch.bincount(rows[kept], minlength=row_count)
        self.starts = functional.pad(self.degrees.cumsum(0), (1, 0))

    def to_matrix(self, edge_weights: Tensor, nodes: int) -> Tensor:
        shape = (len(self.degrees), nodes)
        return torch.sparse_csr_tensor(self.starts.int(), self.columns.int(), edge_weights[self.order], shape)

    def to_compressed(self, edge_weights: Tensor, nodes: int) -> Product:
        matrix = self.to_matrix(edge_weights, nodes)
        return lambda states: matrix.mv(states[:, 0])[:, None] if states.shape[1] == 1 else matrix @ states

    def sum_rows(self, edge_weights: Tensor) -> Product:
        weights = edge_weights[self.order]
        return lambda states: functional.embedding_bag(
            self.columns, states, self.starts[:-1], mode="sum", per_sample_weights=weights
        )


class FlyNet:
    """A release directory, read with NumPy and safetensors as upstream reads it."""

    def __init__(self, directory: Path) -> None:
        self.weights = load_file(directory / "flynet.safetensors")
        graph = np.load(directory / "flynet-graph.npz", allow_pickle=False)
        self.source, self.target, self.inputs, self.readout = (
            torch.from_numpy(graph[name])
            for name in ["edge_source", "edge_target", "input_nodes", "readout_nodes"]
        )
        self.nodes = len(graph["regions"])
        readout_row = torch.full((self.nodes,), -1)
        readout_row[self.readout] = torch.arange(len(self.readout))
        self.all_rows = Rows(self.target, self.source, self.nodes)
        self.last_rows = Rows(readout_row[self.target], self.source, len(self.readout))

    def compute_edge_weights(self) -> Tensor:
        return self.weights["edge_sign"] * self.weights["edge_gain"]

    def apply_linear(self, name: str, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, self.weights[f"{name}.weight"], self.weights[f"{name}.bias"])

    def apply_layer_norm(self, name: str, inputs: Tensor) -> Tensor:
        sums = self.apply_linear(f"{name}.0", inputs)
        gain, bias = self.weights[f"{name}.1.weight"], self.weights[f"{name}.1.bias"]
        return functional.layer_norm(sums, gain.shape, gain, bias)

    def compute_latent(self, inputs: Tensor, to_all: Product, to_readout: Product) -> Tensor:
        """What both heads read, for a graph with two steps or more."""
        drive = torch.tanh(self.apply_layer_norm("encoder", inputs)).T
        bias = self.weights["node_bias"][:, None].expand(-1, len(inputs))
        constant = bias.index_add(0, self.inputs, drive).contiguous()
        first, *middle, last = self.weights["node_scale"][:, :, None]
        states = 0.35 * torch.tanh(constant * first)
        for scale in middle:
            states = torch.lerp(states, torch.tanh((to_all(states) + constant) * scale), 0.35)
        sums = (to_readout(states) + constant[self.readout]) * last[self.readout]
        states = torch.lerp(states[self.readout], torch.tanh(sums), 0.35)
        return functional.gelu(self.apply_layer_norm("readout", states.T))

    def forward(self, inputs: Tensor, to_all: Product, to_readout: Product) -> list[Tensor]:
        latent = self.compute_latent(inputs, to_all, to_readout)
        return [self.apply_linear("policy_head", latent), torch.tanh(self.apply_linear("value_head", latent))]
