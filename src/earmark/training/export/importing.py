"""A bundle from somebody else's ONNX network."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper

from earmark.errors import InputError, ModelError
from earmark.evaluation.datasets import read_dataset
from earmark.evaluation.shots import describe
from earmark.files import replace_file
from earmark.progress import SILENT, Progress
from earmark.recognition.bundle import MAX_BUNDLE_BYTES, Bundle
from earmark.recognition.calibration import Calibration
from earmark.recognition.model import Model
from earmark.recognition.runtime import Graph
from earmark.training.export.calibrating import FEWEST_PEOPLE, vector_calibration, worst

File = str | os.PathLike[str]

_MOST_DIMENSIONS = 8192
_LUMA = [[0.299], [0.587], [0.114]]


@dataclass(frozen=True)
class Preprocessing:
    """The network is given (pixel − mean) / std. ImageNet's are the default.

    Pixels run from 0 to 1, or to 255 if a mean or a std is above 1.
    """

    mean: Sequence[float] = (0.485, 0.456, 0.406)
    std: Sequence[float] = (0.229, 0.224, 0.225)
    bgr: bool = False
    size: tuple[int, int] | None = None  # height and width, if the graph leaves them open

    def affine(self, channels: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """From RGB bytes: a matrix shaped (3, channels), and an offset."""
        mean, std = np.array(self.mean, float), np.array(self.std, float)
        if not {len(mean), len(std)} <= {1, channels}:
            raise InputError(f"the network takes {channels} channels; give a mean and std to match")
        if not (np.isfinite([*mean, *std]).all() and (std > 0).all()):
            raise InputError("the mean must be finite, and the std above 0")
        colours = np.array(_LUMA) if channels == 1 else np.eye(3)[:, :: -1 if self.bgr else 1]
        scale = 1 if max(*mean, *std) > 1 else 255
        return (colours / scale / std).astype(np.float32), (-mean / std).astype(np.float32)


def import_model(
    file: File,
    out: File,
    calibrate_on: Sequence[File],
    preprocessing: Preprocessing | None = None,
    *,
    trained_on: Sequence[File] = (),
    locator: File | None = None,
    cropped: bool = False,
    progress: Progress = SILENT,
) -> Model:
    """Its first output is the embedding. `calibrate_on` holds people whom it has not trained on."""
    source, preprocessing = Path(file), preprocessing or Preprocessing()
    if os.path.lexists(out):
        raise InputError(f"{out} exists already; choose another name")
    if not calibrate_on:
        raise InputError("give a data set to calibrate on")
    bundle = replace(_wrapped(source, preprocessing), locator=Model.load(locator).bundle.locator)
    learnt = {own for data in trained_on for own in read_dataset(Path(data)).fingerprints.values()}
    model, calibrations = Model(bundle.pack()), []
    datasets = [read_dataset(Path(data)) for data in calibrate_on]
    for dataset in datasets:
        known = {photo.subject for photo, own in dataset.fingerprints.items() if own in learnt}
        photos = [photo for photo in dataset.photos if photo.subject not in known]
        samples = list(describe(model, photos, cropped or dataset.cropped, progress).values())
        if len({own.subject for own in samples if own.template}) < FEWEST_PEOPLE:
            raise InputError(
                f"{dataset.name}: calibration needs {FEWEST_PEOPLE} people who were not trained on"
            )
        calibrations.append(vector_calibration(samples))
    calibration = worst(calibrations, calibrations[0].allowance)
    if not calibration.spread > 1e-4:
        raise ModelError("the network tells nobody apart; check its preprocessing and its output")
    facts = [
        f"**Input:** {bundle.height}×{bundle.width}, {preprocessing}.",
        f"**Calibrated on:** {', '.join(own.name for own in datasets)}.",
        "**Terms:** those of the imported network and its training data.",
    ]
    config = {"calibrated_on": [own.sha256 for own in datasets]}
    content = replace(
        bundle,
        calibration=calibration,
        card=f"# Earmark model: {source.name}\n\n" + "".join(f"- {fact}\n" for fact in facts),
        config=config | asdict(preprocessing),
        trained_on=sorted(learnt),
    ).pack()
    Path(out).parent.mkdir(parents=True, exist_ok=True)
    replace_file(Path(out), content)
    return Model(content)


def _wrapped(source: Path, preprocessing: Preprocessing) -> Bundle:
    """With the preprocessing inside its graph, as a bundle's embedder has it. Not calibrated."""
    if source.stat().st_size > MAX_BUNDLE_BYTES:
        raise ModelError(f"{source} is over the limit of {MAX_BUNDLE_BYTES // 10**6} MB")
    try:
        model = onnx.load(source, "protobuf")
    except Exception as error:  # protobuf's and ONNX's errors share no base class
        raise ModelError(f"{source}: not an ONNX file, or a damaged one ({error})") from error
    graph, weights = model.graph, {tensor.name for tensor in model.graph.initializer}
    inputs = [own for own in graph.input if own.name not in weights]
    shapes = [[axis.dim_value for axis in own.type.tensor_type.shape.dim] for own in inputs]
    if [len(shape) for shape in shapes] != [4] or not graph.output:
        raise ModelError(f"{source}: the network must take one batch of images, and nothing else")
    [given], [shape] = inputs, shapes
    planar = shape[1] in (1, 3)
    channels, *stated = shape[1:] if planar else (shape[3], *shape[1:3])
    if channels not in (1, 3):
        raise ModelError(f"{source}: the network must take 1 or 3 channels")
    height, width = preprocessing.size or stated
    if not (0 < height <= 2048 and 0 < width <= 2048):
        raise InputError(f"{source}: give the input's size, up to 2048, as --size HEIGHTxWIDTH")
    matrix, offset = map(numpy_helper.from_array, preprocessing.affine(channels))
    node, order = helper.make_node, [0, 3, 1, 2] if planar else [0, 1, 2, 3]
    nodes = [
        node("Constant", [], ["earmark/matrix"], value=matrix),
        node("Constant", [], ["earmark/offset"], value=offset),
        node("Cast", ["earmark/pixels"], ["earmark/floats"], to=TensorProto.FLOAT),
        node("MatMul", ["earmark/floats", "earmark/matrix"], ["earmark/scaled"]),
        node("Add", ["earmark/scaled", "earmark/offset"], ["earmark/centred"]),
        node("Transpose", ["earmark/centred"], ["earmark/ordered"], perm=order),
        node("Cast", ["earmark/ordered"], [given.name], to=given.type.tensor_type.elem_type),
        *graph.node,
        node("Cast", [graph.output[0].name], ["earmark/features"], to=TensorProto.FLOAT),
        node("Flatten", ["earmark/features"], ["earmark/flat"]),
        node("LpNormalization", ["earmark/flat"], ["earmark/vector"], axis=1),
    ]
    value = helper.make_tensor_value_info
    pixels = value("earmark/pixels", TensorProto.UINT8, ["batch", height, width, 3])
    others = [own for own in graph.input if own.name in weights]
    vector = value("earmark/vector", TensorProto.FLOAT, None)
    graph.CopyFrom(
        helper.make_graph(nodes, "imported", [pixels, *others], [vector], graph.initializer)
    )
    content = model.SerializeToString()
    trial = Graph(content)(
        np.random.default_rng(0).integers(0, 256, (1, height, width, 3), np.uint8)
    )
    if len(trial) != 1 or not 1 < trial.size <= _MOST_DIMENSIONS or not np.isfinite(trial).all():
        raise ModelError(
            f"{source}: the first output must be an embedding of up to {_MOST_DIMENSIONS:,} numbers"
        )
    return Bundle(content, height, width, trial.size, Calibration(0, 1), "", {}, [], [])
