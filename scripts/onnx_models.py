"""Both published networks as ONNX Runtime sessions on one thread, as peers to measure against."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor

from load_release import FEATURES
from torch_flynet import FlyNet, Rows

Runner = Callable[[Any], list[Any]]
"""Takes a NumPy batch of inputs to the outputs."""

BUCKET_WIDTH = 4


class Builder:
    """Collects nodes. Tensors given as operands become constants."""

    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def create_name(self, operand: str | Tensor) -> str:
        if isinstance(operand, str):
            return operand
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.array(operand.numpy(), order="C"), name))
        return name

    def __call__(self, operator: str, *operands: str | Tensor, **attributes: Any) -> str:
        output = f"value{len(self.nodes)}"
        inputs = [self.create_name(operand) for operand in operands]
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def apply_linear(self, weights: dict[str, Tensor], name: str, inputs: str) -> str:
        return self("Gemm", inputs, weights[f"{name}.weight"], weights[f"{name}.bias"], transB=1)

    def create_runner(self, shape: list[int], outputs: list[str]) -> Runner:
        inputs = [helper.make_tensor_value_info("inputs", TensorProto.FLOAT, shape)]
        results = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs]
        graph = helper.make_graph(self.nodes, "peer", inputs, results, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        return lambda batch: list(session.run(outputs, {"inputs": batch}))


def build_stockbear(weights: dict[str, Tensor], batch: int) -> Runner:
    build = Builder()
    first = build("Relu", build.apply_linear(weights, "fc1", "inputs"))
    second = build("Relu", build.apply_linear(weights, "fc2", first))
    return build.create_runner([batch, 65], [build.apply_linear(weights, "fc3", second)])


def sum_messages(build: Builder, rows: Rows, edge_weights: Tensor, states: str, batch: int) -> str:
    """Gathers, with nodes bucketed by in-degree so that each bucket is a dense block."""
    widths = ((rows.degrees + BUCKET_WIDTH - 1) // BUCKET_WIDTH).clamp(min=1) * BUCKET_WIDTH
    sums = []
    for width in sorted(set(widths.tolist())):
        bucket = torch.nonzero(widths == width).flatten()
        entries = (rows.starts[bucket, None] + torch.arange(width)).clamp(max=len(rows.order) - 1)
        weights = edge_weights[rows.order][entries] * (torch.arange(width) < rows.degrees[bucket, None])
        if batch == 1:
            row = build("Reshape", states, torch.tensor([1, -1]))
            gathered = build("GatherElements", row, rows.columns[entries].reshape(1, -1), axis=1)
            products = build("Mul", build("Reshape", gathered, torch.tensor([-1, width])), weights)
            sums.append(build("ReduceSum", products, torch.tensor([1])))
        else:
            products = build("MatMul", weights[:, None], build("Gather", states, rows.columns[entries]))
            sums.append(build("Reshape", products, torch.tensor([-1, batch])))
    node_order = torch.argsort(torch.argsort(widths, stable=True))
    return build("Gather", build("Concat", *sums, axis=0), node_order)


def build_flynet(network: FlyNet, batch: int) -> Runner:
    build, weights, edge_weights = Builder(), network.weights, network.compute_edge_weights()

    def apply_layer_norm(name: str, inputs: str) -> str:
        sums = build.apply_linear(weights, f"{name}.0", inputs)
        return build("LayerNormalization", sums, weights[f"{name}.1.weight"], weights[f"{name}.1.bias"])

    def compute_activation(sums: str, scale: Tensor) -> str:
        return build("Mul", build("Tanh", build("Mul", sums, scale)), torch.tensor(0.35))

    def run_step(rows: Rows, states: str, kept: str, constant: str, scale: Tensor) -> str:
        sums = build("Add", sum_messages(build, rows, edge_weights, states, batch), constant)
        return build("Add", build("Mul", kept, torch.tensor(0.65)), compute_activation(sums, scale))

    drive = build("Transpose", build("Tanh", apply_layer_norm("encoder", "inputs")))
    bias = weights["node_bias"][:, None].expand(-1, batch)
    constant = build("ScatterND", bias, network.inputs[:, None], drive, reduction="add")
    first, *middle, last = weights["node_scale"][:, :, None]
    states = compute_activation(constant, first)
    for scale in middle:
        states = run_step(network.all_rows, states, states, constant, scale)
    kept, constant = (build("Gather", values, network.readout) for values in (states, constant))
    states = run_step(network.last_rows, states, kept, constant, last[network.readout])
    latent = build("Gelu", apply_layer_norm("readout", build("Transpose", states)))
    value = build("Tanh", build.apply_linear(weights, "value_head", latent))
    return build.create_runner([batch, FEATURES], [build.apply_linear(weights, "policy_head", latent), value])
