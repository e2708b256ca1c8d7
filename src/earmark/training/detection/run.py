"""One run of the detector's training, from labelled photos to a model bundle."""

import csv
import json
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import asdict, replace
from functools import partial
from hashlib import sha256
from pathlib import Path

import numpy as np
import torch
from torchvision.ops import box_iou

from earmark.errors import InputError
from earmark.evaluation.datasets import fingerprint, read_dataset
from earmark.evaluation.intervals import wilson
from earmark.evaluation.splits import by_subject, split_people
from earmark.files import replace_file
from earmark.folders import LabelledPhoto
from earmark.networks.detector import BACKBONE, BoxNetwork, EarDetector
from earmark.photos import load_photo
from earmark.progress import SILENT, Progress
from earmark.recognition.bundle import DetectorPart
from earmark.recognition.detector import detections, square
from earmark.recognition.model import Model
from earmark.training import team
from earmark.training.data import Split, load_crops, split_for_training
from earmark.training.detection.scenes import Scene, Scenes
from earmark.training.detection.task import SCENES_AN_EPOCH, Detection
from earmark.training.export import to_onnx
from earmark.training.fitting import fit
from earmark.training.recipe import Recipe
from earmark.training.run_folder import RunFolder
from earmark.training.trainer import Trainer

_SIZE, _THRESHOLD = 256, 0.3
_MOST_CROPS = 6000


def train_detector(
    photos: Path,
    crops: Path,
    out: Path,
    recipe: Recipe,
    model: Model,
    *,
    device: str | None = None,
    scenes: int = SCENES_AN_EPOCH,
    progress: Progress = SILENT,
) -> Path:
    """Train in `out`, resuming what is there, and save `model` there with the new detector."""
    boxes, cropped = read_boxes(photos), read_dataset(crops)
    training, validation, test = split_scenes(boxes, recipe.seed)
    sharp = split_for_training(cropped, recipe).training
    sharp = sharp[:: len(sharp) // _MOST_CROPS + 1]
    contents = json.dumps(
        [[fingerprint(photo.path), boxes.get(photo)] for photo in (*boxes, *sharp)]
    )
    config = asdict(recipe) | {"dataset_sha256": sha256(contents.encode()).hexdigest()}

    def load(chosen: Sequence[LabelledPhoto]) -> list[Scene]:
        return [
            _scene(photo.path, boxes[photo]) for photo in progress.track(chosen, "Reading photos")
        ]

    with team.join(device) as processor, RunFolder.claim(out, config) as folder:
        torch.manual_seed(recipe.seed)
        detector = EarDetector(pretrained=recipe.pretrained and not folder.checkpoint.exists())
        pasted = load_crops(sharp, (192, 128), progress).crops.numpy()
        task = Detection(detector, Scenes(load(training), pasted, _SIZE), scenes)
        error = partial(_miss_rate, detector, load(validation))
        history = fit(
            Trainer(task, recipe, processor), detector, error, "validation misses", folder, progress
        )
        if team.rank():
            return folder.bundle
        detector.cpu().load_state_dict(history.best_weights)
        found = 1 - _miss_rate(detector, load(test))
        low, high = wilson(found, len(test))
        source = photos.resolve().name
        source += " (Emeršič et al., IET Biometrics 7(3), 2018)" if source == "AWE-W" else ""
        card = (
            f"## Detector\n\nTrained from timm's `{BACKBONE}` (Apache-2.0) on "
            f"{len(training)} photos of {source}, on crops of {cropped.name} ({cropped.credit}) "
            f"and on drawn ears. It is bound by the terms of that data.\n\n"
            f"On {len(test)} photos of {len(by_subject(test))} "
            f"people left out, its best box overlaps an ear at IoU 0.5 in {found:.1%} "
            f"(95% interval {low:.1%} to {high:.1%}).\n"
        )
        graph = to_onnx(BoxNetwork(detector), torch.zeros(2, _SIZE, _SIZE, 3, dtype=torch.uint8))
        part = DetectorPart(graph, _SIZE, _THRESHOLD, card)
        replace_file(folder.bundle, replace(model.bundle, detector=part).pack())
        progress.note(card.rpartition("\n\n")[2].strip())
    return folder.bundle


def split_scenes(photos: Collection[LabelledPhoto], seed: int) -> Split:
    people = len(by_subject(photos))
    if people < 3:
        raise InputError("a detector needs photos of three people, to train, validate and test")
    others, validation = split_people(list(photos), max(1, people // 10), seed)
    training, test = split_people(others, max(1, people * 3 // 20), seed)
    return Split(training, validation, test)


def read_boxes(folder: Path) -> dict[LabelledPhoto, list[list[float]]]:
    """Each photo's ears as corners, from a boxes.csv like AWE-W's."""
    boxes = defaultdict(list)
    with (folder / "boxes.csv").open(encoding="utf-8-sig", newline="") as file:
        try:
            for row in csv.DictReader(file):
                x, y, width, height = (float(row[name]) for name in ("x", "y", "width", "height"))
                if not min(width, height) > 0:
                    raise ValueError("a box has no area")
                photo = LabelledPhoto(row["subject"], folder / row["photo"])
                boxes[photo].append([x, y, x + width, y + height])
        except (KeyError, TypeError, ValueError, csv.Error) as error:
            columns = "photo,subject,x,y,width,height"
            raise InputError(f"{file.name} needs the columns {columns} ({error})") from error
    return dict(boxes)


def _scene(path: Path, ears: list[list[float]]) -> Scene:
    photo = load_photo(path, shortest_side=2 * _SIZE)
    photo.image.thumbnail((3 * _SIZE, 3 * _SIZE))
    return Scene(photo.image, np.array(ears) * photo.image.width / photo.size[0])


@torch.no_grad()
def _miss_rate(detector: EarDetector, scenes: Sequence[Scene]) -> float:
    network, misses = BoxNetwork(detector).eval(), 0
    for image, ears in scenes:
        pixels = torch.tensor(square(image, _SIZE), device=detector.head.weight.device)
        found = detections(network(pixels[None])[0].cpu().numpy(), image.size, _THRESHOLD)
        best = [ear.box.corners for ear in found[:1]]
        misses += not best or bool(box_iou(torch.tensor(best), torch.tensor(ears)).max() < 0.5)
    return misses / len(scenes)
