"""Converts a LayeredFlyNet to the files of an ordinary FlyNet release."""

import io
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from flynet_model import LayeredFlyNet
from flynet_records import ACTIONS, FEATURE_COUNT, is_possible_action
from numpy.typing import NDArray
from runs import encode_json

# A node whose previous state is 0 has the state STATE_SCALE * tanh(...).
STATE_SCALE = 0.35

Array = NDArray[Any]


def convert_model(model: LayeredFlyNet) -> tuple[dict[str, Array], Array, Array]:
    """Returns FlyNet's tensors, and the source and target node of each edge."""
    sizes = model.layer_sizes
    starts = np.cumsum([0, *sizes]).tolist()
    # A scale of 0 keeps a node's state at 0 until the step of its layer.
    node_scale = torch.zeros(len(sizes), starts[-1])
    node_scale[0, : sizes[0]] = model.input_scale()
    sources, targets, weights, biases = [], [], [], [model.input_bias()]
    for step, layer in enumerate(model.graph_layers, 1):
        node_scale[step, starts[step] : starts[step + 1]] = 1
        rows, columns = layer.mask.nonzero().T
        sources.append(starts[step - 1] + columns)
        targets.append(starts[step] + rows)
        weights.append(layer.compute_weight()[rows, columns] / STATE_SCALE)
        biases.append(layer.compute_folded_bias())
    edge_weights = torch.cat(weights)

    is_possible = torch.tensor([is_possible_action(action) for action in ACTIONS])
    policy_weight = torch.zeros(len(ACTIONS), model.latent_size)
    policy_bias = torch.full((len(ACTIONS),), -30.0)
    policy_weight[is_possible], policy_bias[is_possible] = (
        model.policy_weight(),
        model.policy_bias(),
    )
    tensors = {
        "encoder.0.weight": model.encoder_weight()[:, :FEATURE_COUNT],
        "encoder.0.bias": model.encoder_bias(),
        "encoder.1.weight": model.encoder_norm.weight(),
        "encoder.1.bias": model.encoder_norm.bias(),
        "edge_gain": edge_weights.abs(),
        "edge_sign": torch.where(edge_weights < 0, -1.0, 1.0),
        "node_bias": torch.cat(biases),
        "node_scale": node_scale,
        "readout.0.weight": model.readout.compute_weight() / STATE_SCALE,
        "readout.0.bias": model.readout.compute_folded_bias(),
        "readout.1.weight": model.readout_norm.weight(),
        "readout.1.bias": model.readout_norm.bias(),
        "policy_head.weight": policy_weight,
        "policy_head.bias": policy_bias,
        "value_head.weight": model.value_weight()[None],
        "value_head.bias": model.value_bias,
    }
    arrays = {name: tensor.detach().cpu().contiguous().numpy() for name, tensor in tensors.items()}
    return arrays, torch.cat(sources).cpu().numpy(), torch.cat(targets).cpu().numpy()


def serialize_graph(
    sizes: list[int], sources: Array, targets: Array, signs: Array
) -> tuple[bytes, dict[str, Any]]:
    """Returns the contents of flynet-graph.npz, and the graph's summary."""
    node_count, middle_count = sum(sizes), sum(sizes[1:-1])
    regions = {
        "optic": sizes[0],
        "association": 3 * middle_count // 5,
        "memory": middle_count - 3 * middle_count // 5,
        "action": sizes[-1] // 2,
        "value": sizes[-1] - sizes[-1] // 2,
    }
    buffer = io.BytesIO()
    np.savez_compressed(
        buffer,
        edge_source=sources,
        edge_target=targets,
        edge_sign=signs,
        input_nodes=np.arange(sizes[0]),
        readout_nodes=np.arange(node_count - sizes[-1], node_count),
        regions=np.repeat(list(regions), list(regions.values())),
        node_count=np.int64(node_count),
        seed=np.int64(0),
    )
    summary = {"nodes": node_count, "edges": len(sources), "inputs": sizes[0], "readout": sizes[-1]}
    return buffer.getvalue(), {**summary, "seed": 0, "regions": regions}


def serialize_model(model: LayeredFlyNet) -> tuple[dict[str, bytes], dict[str, Any]]:
    """Returns the model's files by name, and its configuration."""
    arrays, sources, targets = convert_model(model)
    graph, summary = serialize_graph(model.layer_sizes, sources, targets, arrays["edge_sign"])
    config = {
        "schema_version": "flynet.config/v1",
        "model_type": "flynet.signed_recurrent_graph",
        "features": FEATURE_COUNT,
        "actions": len(ACTIONS),
        "steps": len(model.layer_sizes),
        "readout_width": model.latent_size,
        "value_representation": "scalar_side_to_move_tanh",
        "graph": summary,
        "weights": "flynet.safetensors",
        "graph_file": "flynet-graph.npz",
        "graph_metadata": "flynet-graph.json",
        "initialization": "random_seeded",
        "pretrained_weights_used": False,
        "training_file": "results/training.json",
    }
    files = {
        "flynet.safetensors": safetensors.numpy.save(arrays),
        "flynet-graph.npz": graph,
        "flynet-graph.json": encode_json({**summary, "schema_version": "flynet.graph/v1"}),
        "flynet-config.json": encode_json(config),
    }
    return files, config
