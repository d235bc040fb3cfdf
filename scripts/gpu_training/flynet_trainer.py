"""FlyNet's optimisation step, its learning rates and the gradual pruning of its edges."""

import argparse
import math

import torch
from flynet_model import LayeredFlyNet
from flynet_records import TARGET_COUNT, Batch, Decoder, RecordPools
from runs import list_moments

WARMUP_STEPS = 200
# Fractions of the schedule.
DECAY_START = 0.3
PRUNING_START = 0.02
PRUNING_END = 0.55
# The learning rate of individual offsets, relative to that of shared weights.
INDIVIDUAL_RATE = 0.25
# The shares of a batch that are drawn from the general and the tactics pool.
GENERAL_SHARE = 0.18
TACTICS_SHARE = 0.12
# Tactics are all won, which would bias the value head.
TACTICS_VALUE_WEIGHT = 0.25
MAX_GRADIENT_NORM = 2


def get_parameter_kind(name: str) -> tuple[str, bool]:
    """Returns the key of a parameter's learning rate, and whether it has weight decay."""
    is_matrix = "weight" in name and "norm" not in name
    if not name.endswith("individual"):
        return "shared", is_matrix
    if is_matrix and name.startswith("graph_layers"):
        return "edge", is_matrix
    return "dense" if is_matrix and name.startswith(("readout", "value")) else "individual", is_matrix


class FlyNetTrainer:
    def __init__(self, arguments: argparse.Namespace, pools: RecordPools) -> None:
        self.arguments, self.pools, self.decoder = arguments, pools, Decoder()
        self.model = LayeredFlyNet(arguments.layers, arguments.latent)
        self.candidate_count = self.edge_count = self.model.count_edges()
        self.dtype = torch.bfloat16 if pools.records.is_cuda else torch.float32
        quantiles = (torch.arange(arguments.batch_size) + 0.5) / arguments.batch_size
        self.pool_indices = (quantiles < GENERAL_SHARE + TACTICS_SHARE).long() + (quantiles < TACTICS_SHARE)
        self.loss_sum = torch.zeros(())
        groups: dict[tuple[str, bool], list[torch.Tensor]] = {}
        for name, parameter in self.model.named_parameters():
            groups.setdefault(get_parameter_kind(name), []).append(parameter)
        parameter_groups = [
            {
                "params": parameters,
                "kind": kind,
                # AdamW multiplies the decay by the learning rate, which is lower for individual offsets.
                "weight_decay": arguments.weight_decay * has_decay * (1 if kind == "shared" else 4),
                # A tensor, so that a captured CUDA graph sees it change.
                "lr": torch.zeros(()),
            }
            for (kind, has_decay), parameters in groups.items()
        ]
        self.optimizer = torch.optim.AdamW(
            parameter_groups, betas=(0.9, 0.99), eps=1e-10, fused=True, capturable=pools.records.is_cuda
        )

    def get_state(self) -> list[torch.Tensor]:
        return [*self.model.state_dict().values(), *list_moments(self.optimizer)]

    def update_learning_rates(self, progress: float, step_count: int) -> None:
        schedule = min(1, (step_count + 1) / WARMUP_STEPS) * min(1, (1 - progress) / (1 - DECAY_START))
        # The noise that individual offsets add to a node grows with the square root of its fan-in.
        fan_in_scale = math.sqrt(min(1, self.arguments.edges / self.edge_count))
        scales = {"shared": 1 / INDIVIDUAL_RATE, "individual": 1, "edge": fan_in_scale, "dense": 0.2}
        for group in self.optimizer.param_groups:
            group["lr"].fill_(self.arguments.rate * INDIVIDUAL_RATE * schedule * scales[group["kind"]])

    def prune_edges(self, progress: float) -> None:
        """Keeps the edges with the highest weight² times Fisher information, from Adam's second moment.

        Their number falls geometrically from all candidates to the final count, at a decreasing rate.
        """
        remaining = 1 - min(max((progress - PRUNING_START) / (PRUNING_END - PRUNING_START), 0), 1)
        edge_count = round(
            self.arguments.edges * (self.candidate_count / self.arguments.edges) ** remaining**2
        )
        if edge_count >= self.edge_count:
            return
        layers, saliencies = self.model.graph_layers, []
        for layer in layers:
            saliency = (
                layer.weight().detach() ** 2 * self.optimizer.state[layer.weight.individual]["exp_avg_sq"]
            )
            saliencies.append(torch.where(layer.mask, saliency, -1.0).flatten())
        saliency = torch.cat(saliencies)
        is_kept = torch.zeros_like(saliency, dtype=torch.bool)
        is_kept[saliency.topk(edge_count, sorted=False).indices] = True
        for layer, mask in zip(layers, is_kept.split([len(part) for part in saliencies]), strict=True):
            layer.mask.copy_(mask.view_as(layer.mask))
        self.edge_count = edge_count

    def compute_losses(self, batch: Batch) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        """Returns the logits, and each sample's cross-entropy and value error."""
        logits, values = self.model(batch)
        cross_entropies = -(batch.targets * logits.log_softmax(1)[:, :TARGET_COUNT]).sum(1)
        return logits, cross_entropies, values - batch.values

    def run_step(self) -> None:
        self.optimizer.zero_grad()
        batch = self.decoder.decode_records(self.pools.draw_records(self.pool_indices), self.dtype, True)
        _, cross_entropies, value_errors = self.compute_losses(batch)
        value_weights = self.arguments.value_weight * torch.where(batch.is_tactic, TACTICS_VALUE_WEIGHT, 1)
        loss = (cross_entropies + value_weights * value_errors**2).mean()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.model.parameters(), MAX_GRADIENT_NORM)
        self.optimizer.step()
        self.loss_sum += loss.detach()

    def compute_metrics(self) -> dict[str, dict[str, float]]:
        """Sets the layers' source means from a large batch, and measures each pool's held-out records."""
        metrics = {}
        with torch.no_grad():
            records = self.pools.draw_records(self.pool_indices.repeat(8))
            self.model(self.decoder.decode_records(records, torch.float32, True))
            self.model.eval()
            for name, records in self.pools.get_held_out_records().items():
                batch = self.decoder.decode_records(records, torch.float32, False)
                logits, cross_entropies, value_errors = self.compute_losses(batch)
                metrics[name] = {
                    "legal_top1_accuracy": float((logits.argmax(1) == 0).float().mean()),
                    "cross_entropy": float(cross_entropies.mean()),
                    "value_mae": float(value_errors.abs().mean()),
                }
            self.model.train()
        return metrics
