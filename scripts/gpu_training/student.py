"""The `nnue` network in training: CUDA kernels for its feature transformer, and PyTorch for the rest."""

from typing import Any

import torch
from kernels import launch_kernels
from runs import list_moments

BATCH_SIZE = 32768
FEATURE_COUNT = 22272
BIAS_ROW = FEATURE_COUNT
KING_BUCKET_COUNT = 16
SHARED_ROW_COUNT = 768
MAX_FEATURES = 144
STACK_COUNT = 8
CENTIPAWNS_PER_OUTPUT = 300
SPARSITY_PENALTY = 2e-5
# Keeps the gradients far above AdamW's epsilon.
LOSS_SCALE = 1024
# The integer for 1.0 in each tensor of the layer stacks.
SCALES = {"weight1": 64, "bias1": 8128, "weight2": 64, "bias2": 8128, "weight3": 9600 / 127, "bias3": 9600}


def squash_output(output: torch.Tensor) -> torch.Tensor:
    """Compresses large outputs. The linear term keeps decisive scores ordered."""
    return output * (torch.rsqrt(1 + output * output) + 0.02)


def compute_loss(outputs: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.mse_loss(squash_output(outputs), squash_output(labels / CENTIPAWNS_PER_OUTPUT))


def apply_clipped_relu(sums: torch.Tensor) -> torch.Tensor:
    """Subtracting half a step models the engine's integer shifts, which round down."""
    return torch.nn.functional.hardtanh(sums - 0.5 / 127, 0, 1)


class Student:
    def __init__(self, width: int, weight_decay: float) -> None:
        self.width = width
        # The weights and both moments, each with the features' rows, the bias and the shared rows.
        self.row_state = torch.zeros(3, BIAS_ROW + 1 + SHARED_ROW_COUNT, width)
        self.row_state[0, BIAS_ROW] = 0.25
        self.row_state[0, BIAS_ROW + 1 :].normal_(std=0.04)
        initial_stack = {
            "weight1": torch.randn(16, width) / width**0.5,
            "bias1": torch.tensor([0.2] * 15 + [0.0]),
            "weight2": torch.randn(32, 32) / 32**0.5,
            "bias2": torch.full((32,), 0.3),
            "weight3": torch.randn(1, 32) / 32**0.5,
            "bias3": torch.zeros(1),
        }
        self.stacks = {
            name: torch.cat([tensor] * STACK_COUNT).requires_grad_() for name, tensor in initial_stack.items()
        }
        self.hyperparameters = torch.tensor([0.0, weight_decay])
        self.learning_rate = self.hyperparameters[0]
        self.optimizer = torch.optim.AdamW(
            self.stacks.values(),
            self.learning_rate,
            (0.9, 0.995),
            weight_decay=weight_decay,
            fused=True,
            capturable=True,
        )
        self.penalty = torch.tensor(SPARSITY_PENALTY * LOSS_SCALE / BATCH_SIZE)
        self.loss_sum = torch.zeros(())

        view_count = 2 * BATCH_SIZE
        self.quantized_rows = torch.full((BIAS_ROW + 2, width), 128, dtype=torch.uint8)
        self.row_gradients = torch.zeros(BIAS_ROW + 1, width)
        self.features, self.ranks = torch.zeros(2, view_count, MAX_FEATURES, dtype=torch.int16)
        self.feature_counts = torch.zeros(view_count, dtype=torch.int32)
        self.entries = torch.zeros(view_count * MAX_FEATURES + 8, dtype=torch.int32)
        self.stack_indices = torch.zeros(BATCH_SIZE, dtype=torch.int64)
        self.activations = torch.zeros(BATCH_SIZE, width)
        self.derivatives = torch.zeros(view_count, width, dtype=torch.uint8)
        self.view_gradients = torch.zeros(view_count, width, dtype=torch.bfloat16)
        self.update_rows()

    def update_rows(self) -> None:
        launch_kernels(
            "run_update",
            self.row_state,
            self.row_gradients,
            self.quantized_rows,
            self.width,
            self.hyperparameters,
        )

    def apply_layer(self, layer: int, inputs: torch.Tensor) -> torch.Tensor:
        """Applies all stacks with rounded weights, and selects each sample's. Gradients skip the rounding."""
        weight, scale = self.stacks[f"weight{layer}"], SCALES[f"weight{layer}"]
        weight = weight + (torch.round(weight * scale) / scale - weight).detach()
        sums = torch.addmm(self.stacks[f"bias{layer}"], inputs, weight.T).view(BATCH_SIZE, STACK_COUNT, -1)
        return sums.gather(1, self.stack_indices.view(-1, 1, 1).expand(-1, 1, sums.shape[2])).squeeze(1)

    def run_forward(self, records: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """Returns the first layer's inputs and the network's outputs."""
        lists = (self.features, self.feature_counts, self.stack_indices)
        buffers = (self.quantized_rows, self.activations, self.derivatives)
        launch_kernels("run_forward", records, BATCH_SIZE, self.width, *lists, *buffers)
        inputs = self.activations.detach().requires_grad_()
        first_sums = self.apply_layer(1, inputs)
        squares = first_sums * first_sums * (8128**2 / 2**19 / 127)
        second_sums = self.apply_layer(2, apply_clipped_relu(torch.cat([squares, first_sums], 1)))
        return inputs, self.apply_layer(3, apply_clipped_relu(second_sums)).squeeze(1) + first_sums[:, -1]

    def train_batch(self, records: torch.Tensor, labels: torch.Tensor) -> None:
        self.optimizer.zero_grad()
        inputs, outputs = self.run_forward(records)
        loss = compute_loss(outputs, labels)
        (LOSS_SCALE * loss).backward()
        histogram = torch.zeros(BIAS_ROW + 1, dtype=torch.int32)
        launch_kernels("run_ranking", BATCH_SIZE, self.features, self.feature_counts, histogram, self.ranks)
        products = (inputs.grad, self.activations, self.penalty, self.derivatives, self.view_gradients)
        row_ends = histogram.cumsum(0, dtype=torch.int32)
        lists = (self.features, self.ranks, self.feature_counts, row_ends, self.entries)
        launch_kernels("run_backward", BATCH_SIZE, self.width, *products, *lists, self.row_gradients)
        self.update_rows()
        self.optimizer.step()
        with torch.no_grad():
            self.loss_sum += loss
            for name in ("weight1", "weight2", "weight3"):
                self.stacks[name].clamp_(-127 / SCALES[name], 127 / SCALES[name])

    def compute_metrics(self, records: torch.Tensor, labels: torch.Tensor) -> dict[str, float]:
        with torch.no_grad():
            outputs = torch.cat([self.run_forward(batch)[1] for batch in records.split(BATCH_SIZE)])
        value_errors = torch.tanh(outputs * CENTIPAWNS_PER_OUTPUT / 400) - torch.tanh(labels / 400)
        return {
            "positions": len(records),
            "loss": float(compute_loss(outputs, labels)),
            "value_mae": float(value_errors.abs().mean()),
            "nonzero_block_share": float((self.activations.view(-1, 4).sum(1) > 0).float().mean()),
        }

    def get_state(self) -> list[torch.Tensor]:
        """Returns every tensor that a checkpoint holds. The optimiser must have taken a step."""
        moments = list_moments(self.optimizer)
        return [
            tensor.detach()
            for tensor in (self.row_state, self.quantized_rows, *self.stacks.values(), *moments)
        ]

    def import_tensors(self, arrays: dict[str, Any]) -> None:
        """The inverse of `export_tensors`. The shared rows become the mean over the king buckets."""
        tensors = {name: torch.tensor(array, dtype=torch.float32) for name, array in arrays.items()}
        rows = torch.cat([tensors["feature_weights"], tensors["feature_bias"][None]]) / 127
        rows = rows.unflatten(1, (2, -1)).transpose(1, 2).flatten(1)
        piece_rows = rows[: KING_BUCKET_COUNT * SHARED_ROW_COUNT].unflatten(0, (KING_BUCKET_COUNT, -1))
        shared_rows = piece_rows.mean(0)
        piece_rows -= shared_rows
        self.row_state[0] = torch.cat([rows, shared_rows])
        for name, tensor in self.stacks.items():
            tensor.detach().copy_(tensors[name].flatten(0, 1) / SCALES[name])
        self.update_rows()

    def export_tensors(self) -> dict[str, Any]:
        """Returns the arrays of a `bearfly.nnue/v1` file, where units j and j + width / 2 form a pair."""
        rows = (self.quantized_rows.short() - 128).unflatten(1, (-1, 2)).transpose(1, 2).flatten(1)
        tensors = {"feature_weights": rows[:FEATURE_COUNT].to(torch.int8), "feature_bias": rows[BIAS_ROW]}
        for name, tensor in self.stacks.items():
            rounded = torch.round(tensor.detach() * SCALES[name]).unflatten(0, (STACK_COUNT, -1))
            tensors[name] = rounded.to(torch.int8 if name.startswith("weight") else torch.int32)
        return {name: tensor.contiguous().cpu().numpy() for name, tensor in tensors.items()}
