"""From a trained network to an ONNX graph that is known to agree with it."""

import logging
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from earmark.errors import ModelError
from earmark.networks import Embedder
from earmark.networks.whitened import Whitened
from earmark.recognition.model import Model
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


def check_agreement(model: Model, embedder: Embedder | Whitened, crops: Tensor) -> None:
    for batch in (crops[:1], crops[-7:]):
        gap = np.abs(model.embed_crops(batch.numpy()) - templates_of(embedder, batch)).max()
        if not gap < _TOLERANCE:
            raise ModelError(f"the exported network differs from PyTorch's by {gap:.2g}")
