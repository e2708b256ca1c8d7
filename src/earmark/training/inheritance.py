"""Starting a run from a bundle, whose graph has each BatchNorm folded into a convolution."""

from typing import Any

import onnx
import torch
from torch import Tensor, nn

from earmark.errors import InputError

_TYPICAL_WEIGHT = 0.1  # the size that AdamW settles at, and that its learning rates suit


def stored_weights(graph: bytes, network: str, part: str = "") -> dict[str, Tensor]:
    """Those of one network in an ONNX graph, or of a part of it, by their names there."""
    tensors = onnx.load_from_string(graph).graph.initializer
    # The exporter stores equal weights once, so a blended pair may share its frozen ones.
    tensors = sorted(tensors, key=lambda tensor: tensor.name.startswith(network))
    return {
        tensor.name.partition(f"{part or network}.")[2]: torch.tensor(
            onnx.numpy_helper.to_array(tensor), dtype=torch.float32
        )
        for tensor in tensors
        if f"{part or network}." in tensor.name and (part or tensor.name.startswith(network))
    }


@torch.no_grad()
def inherit(network: nn.Module, weights: dict[str, Tensor], examples: Tensor) -> None:
    """Make `network` compute what the graph does, with its norms fitted to `examples`."""
    folded: list[tuple[Tensor, Tensor]] = []  # the scale and shift that the next norm must apply
    names = {module: name for name, module in network.named_modules()}

    def load(module: nn.Module, inputs: Any) -> None:
        name = names[module]
        if isinstance(module, nn.BatchNorm2d) and folded:
            return _unfold(module, inputs[0], *folded.pop())
        for key, own in module.state_dict(keep_vars=True).items():
            if "." not in key and own.is_floating_point():
                if (stored := weights.get(f"{name}.{key}")) is None or stored.shape != own.shape:
                    raise InputError(f"the starting model has no weights for the layer {name}")
                own.copy_(stored)
        if isinstance(module, nn.Conv2d) and f"{name}.weight_bias" in weights:
            scale = module.weight.square().mean((1, 2, 3)).sqrt().clamp(min=1e-6) / _TYPICAL_WEIGHT
            module.weight.div_(scale[:, None, None, None])
            folded.append((scale, weights[f"{name}.weight_bias"]))
        return None

    hooks = [module.register_forward_pre_hook(load) for module in names]
    try:
        network.eval()(examples)
    finally:
        for hook in hooks:
            hook.remove()


def _unfold(norm: nn.BatchNorm2d, inputs: Tensor, scale: Tensor, shift: Tensor) -> None:
    variance, mean = torch.var_mean(inputs, (0, 2, 3))
    state = {"running_mean": mean, "running_var": variance, "bias": shift + scale * mean}
    norm.load_state_dict(state | {"weight": scale * (variance + norm.eps).sqrt()}, strict=False)
