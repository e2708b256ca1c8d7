"""From a trained network to an ONNX graph that is known to agree with it."""

import json
import logging
import warnings
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import onnx
import onnxscript.optimizer
import safetensors.torch
import torch
from torch import Tensor, nn

from earmark.anatomy import Floats
from earmark.errors import InputError, ModelError
from earmark.recognition.runtime import WEIGHTS_FILE, Graph
from earmark.training.export.quantising import folded, quantised

_STEP = ":step"  # ends the name of what an integer kernel is multiplied by
_NOISE = 0.14  # of an output's length, in 8 bits: a cosine of 0.99
_ROUNDING = 0.03  # on each of its numbers, in 16
_LARGE = 10_000  # numbers, from which a tensor is worth storing in 16 bits


class Exported(NamedTuple):
    graph: bytes  # which reads its weights from the safetensors, so that they are stored once
    weights: bytes


def export(
    network: nn.Module, examples: Tensor, tolerance: float, free: tuple[int, ...] = (0,)
) -> Exported:
    """In 16 bits if that agrees with PyTorch too. A barely trained network magnifies rounding.

    The `free` axes of the input may have any size.
    """
    traced = _traced(network.eval(), examples, free)
    for state in (_halved(exact := _state(network)), exact):
        exported = _linked(traced, state)
        gaps = (np.abs(own - wanted) for own, wanted in _outputs(exported, network, examples))
        if (gap := max(own.max() for own in gaps)) < tolerance:
            return exported
    raise ModelError(f"the exported network differs from PyTorch's by {gap:.2g}")


def export_quantised(
    network: nn.Module, examples: Tensor, free: tuple[int, ...] = (0,)
) -> Exported:
    """In 8 bits, unless an output then strays too far from PyTorch's."""
    graph, kernels = quantised(_traced(folded(network), examples, free), examples)
    state = _state(network)
    for name, kernel in kernels.items():
        # A norm only scales each channel, so one number a channel leads back to the trained kernel.
        products = (state[name] * kernel).sum((1, 2, 3), keepdim=True)
        state[name + _STEP] = products / kernel.float().square().sum((1, 2, 3), True).clamp(min=1)
    # The graph's other kernels are folded, and are small enough to hold twice.
    kept = [name for name, value in state.items() if value.ndim == 4 and name not in kernels]
    exported = _linked(graph, _halved(state | kernels), kept)
    pairs = _outputs(exported, network.eval(), examples[:: -(-len(examples) // 8)])
    if all(np.linalg.norm(own - due) < _NOISE * np.linalg.norm(due) for own, due in pairs):
        return exported
    return export(network, examples[:4], _ROUNDING, free)


def stored_weights(weights: bytes, prefix: str = "") -> dict[str, Tensor]:
    """A bundle's tensors whose names start with `prefix`, without it."""
    if not weights:
        raise InputError("a model that is imported, or from release 0.2, holds no training weights")
    stored = safetensors.torch.load(weights)
    return {
        name.removeprefix(prefix): value * stored.get(name + _STEP, 1)
        for name, value in stored.items()
        if name.startswith(prefix) and not name.endswith(_STEP)
    }


def _outputs(
    exported: Exported, network: nn.Module, examples: Tensor
) -> Iterator[tuple[Floats, Floats]]:
    """Each of the graph's, beside the network's."""
    with torch.no_grad():
        outputs = network(examples)
    expected = [own.numpy() for own in ([outputs] if isinstance(outputs, Tensor) else outputs)]
    return zip(Graph(*exported).outputs(examples.numpy()), expected, strict=True)


def _state(network: nn.Module) -> dict[str, Tensor]:
    return {name: value.contiguous().clone() for name, value in network.state_dict().items()}


def _halved(state: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name: value.half() if _halvable(value) else value for name, value in state.items()}


def _halvable(value: Tensor) -> bool:
    return value.dtype == torch.float32 and value.numel() > _LARGE and bool(value.abs().max() < 1e4)


def _traced(network: nn.Module, examples: Tensor, free: tuple[int, ...]) -> bytes:
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network,
            (examples[:2].clone(),),
            input_names=["pixels"],
            dynamic_shapes=(dict.fromkeys(free, torch.export.Dim.DYNAMIC),),
            opset_version=18,
            optimize=False,  # which would fold the norms into the weights
            verbose=False,
        )
    assert program is not None
    onnxscript.optimizer.inline(program.model)
    onnxscript.optimizer.fold_constants(program.model, input_size_limit=16)
    onnxscript.optimizer.remove_unused_nodes(program.model)
    # The exporter notes stack traces, with the paths of the machine that trained.
    graph = program.model.graph
    parts: list[Any] = [program.model, graph, *graph.all_nodes(), *graph.inputs, *graph.outputs]
    for part in parts:
        part.metadata_props.clear()
    model = program.model_proto
    del model.graph.value_info[:]
    content: bytes = model.SerializeToString()
    return content


def _linked(traced: bytes, state: dict[str, Tensor], kept: Collection[str] = ()) -> Exported:
    """Point the graph's large tensors at their bytes in the safetensors, except those `kept`."""
    weights, model = safetensors.torch.save(state), onnx.load_from_string(traced)
    start = 8 + int.from_bytes(weights[:8], "little")
    header, graph = json.loads(weights[8:start]), model.graph
    for tensor in graph.initializer:
        name = tensor.name.removesuffix("_quantized")
        if name not in state or name in kept or state[name].numel() <= _LARGE:
            continue
        first, last = header[name]["data_offsets"]
        onnx.external_data_helper.set_external_data(
            tensor, WEIGHTS_FILE, start + first, last - first
        )
        tensor.ClearField("raw_data")
        if state[name].dtype == torch.float16:
            tensor.name, tensor.data_type = f"{name}:half", onnx.TensorProto.FLOAT16
            cast = onnx.helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT)
            graph.node.insert(0, cast)
    return Exported(model.SerializeToString(), weights)
