"""From a trained network to an ONNX graph that is known to agree with it."""

import logging
import warnings
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from earmark.errors import ModelError
from earmark.recognition.runtime import Graph
from earmark.training.validation import templates_of

_TOLERANCE = 1e-3  # on each element of a unit template; storing one as int8 moves it as far


def to_onnx(network: nn.Module, crops: Tensor) -> bytes:
    """The graph takes any batch size. `crops` gives it two examples to trace."""
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network.eval(),
            (crops[:2].clone(),),
            input_names=["pixels"],
            output_names=["output"],
            dynamic_shapes=({0: "batch"},),
            opset_version=18,
            verbose=False,
        )
    assert program is not None
    # The exporter notes stack traces, with the paths of the machine that trained.
    graph = program.model.graph
    parts: list[Any] = [program.model, graph, *graph.all_nodes(), *graph.inputs, *graph.outputs]
    for part in parts:
        part.metadata_props.clear()
    content: bytes = program.model_proto.SerializeToString()
    return content


def _halved(content: bytes) -> bytes:
    """The graph with its matrices stored in 16 bits. It still computes in 32."""
    model = onnx.load_from_string(content)
    graph, widened = model.graph, {}
    for tensor in graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        large = values.dtype == np.float32 and values.size > 10_000
        if large and values.shape[-1] != 2 and np.abs(values).max() < 1e4:  # but not a view's grid
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.astype(np.float16), tensor.name))
            widened[tensor.name] = f"{tensor.name}:float"
    for node in graph.node:
        node.input[:] = [widened.get(name, name) for name in node.input]
    for name, wide in widened.items():
        graph.node.insert(
            0, onnx.helper.make_node("Cast", [name], [wide], to=onnx.TensorProto.FLOAT)
        )
    del graph.value_info[:]
    packed: bytes = model.SerializeToString()
    return packed


def export_templates(network: nn.Module, crops: Tensor) -> bytes:
    """In 16 bits if that agrees with PyTorch too. A barely trained network magnifies rounding."""
    exact, batches = to_onnx(network, crops), (crops[:1], crops[-7:])
    expected = [templates_of(network, batch) for batch in batches]
    for content in (_halved(exact), exact):
        found = map(Graph(content), (batch.numpy() for batch in batches))
        gap = np.abs(np.concatenate(list(found)) - np.concatenate(expected)).max()
        if gap < _TOLERANCE:
            return content
    raise ModelError(f"the exported network differs from PyTorch's by {gap:.2g}")
