"""Convolutions in 8 bits, which run 1.5 to 3 times as fast, and take half the space."""

import copy
import itertools
import logging
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import onnx
import torch
from onnxruntime import quantization
from torch import Tensor, nn

_OPERATORS = ["Conv", "Add", "Relu", "MaxPool", "Resize"]


class _Examples(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, examples: Tensor) -> None:
        self._batches = iter(torch.split(examples, 8))

    def get_next(self) -> dict[str, object] | None:
        batch = next(self._batches, None)
        return None if batch is None else {"pixels": batch.numpy()}


def folded(network: nn.Module) -> nn.Module:
    """A copy in which each convolution does the work of the batch norm that is listed next."""
    network = copy.deepcopy(network).eval()
    for parent in list(network.modules()):
        children = list(parent.named_children())
        for (first, convolution), (second, norm) in itertools.pairwise(children):
            if isinstance(convolution, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                setattr(parent, first, nn.utils.fuse_conv_bn_eval(convolution, norm))
                setattr(parent, second, nn.Identity())
    return network


def quantised(traced: bytes, examples: Tensor) -> tuple[bytes, dict[str, Tensor]]:
    """The graph of a `folded` network, and its integer kernels by their PyTorch names.

    The `examples` set the range of each layer's output.
    """
    model = onnx.load_from_string(traced)
    users = {name: node for node in model.graph.node for name in node.input}
    chosen, integers = [], set()
    for node in model.graph.node:
        # A head's outputs differ in range, and are read directly, so they stay in 32 bits.
        hidden = node.output[0] in users and users[node.output[0]].op_type in _OPERATORS
        if node.op_type in _OPERATORS and (
            hidden if node.op_type == "Conv" else node.input[0] in integers
        ):
            chosen.append(node.name)
            integers.update(node.output)
    with _without_warnings(), tempfile.TemporaryDirectory() as folder:
        quantization.quantize_static(
            model,
            file := Path(folder, "graph.onnx"),
            _Examples(examples),
            quant_format=quantization.QuantFormat.QOperator,
            nodes_to_quantize=chosen,
            activation_type=quantization.QuantType.QUInt8,
            per_channel=True,
            reduce_range=True,  # 7-bit kernels, as AVX2's sums of two products would overflow
        )
        model = onnx.load(file)
    del model.graph.value_info[:]
    kernels = {
        tensor.name.removesuffix("_quantized"): torch.tensor(onnx.numpy_helper.to_array(tensor))
        for tensor in model.graph.initializer
        if tensor.data_type == onnx.TensorProto.INT8 and len(tensor.dims) == 4
    }
    return model.SerializeToString(), kernels


@contextmanager
def _without_warnings() -> Iterator[None]:
    """The quantiser advises steps that were taken, on the root logger."""
    before = logging.root.manager.disable
    logging.disable(max(before, logging.WARNING))
    try:
        yield
    finally:
        logging.disable(before)
