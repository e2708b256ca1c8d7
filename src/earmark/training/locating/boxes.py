"""Whole photos whose ears are marked by boxes, as in AWE-W."""

import csv
from collections import defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

import torch
from torchvision.ops import box_iou

from earmark.errors import InputError
from earmark.evaluation.splits import by_subject, split_people
from earmark.folders import LabelledPhoto
from earmark.recognition.crops import Finder
from earmark.recognition.scaling import ScaledPhoto
from earmark.training.data import Split

Boxes = Mapping[LabelledPhoto, list[list[float]]]


def read_boxes(folder: Path) -> Boxes:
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


def split_boxes(photos: Collection[LabelledPhoto], seed: int) -> Split:
    people = len(by_subject(photos))
    if people < 3:
        raise InputError("a locator needs photos of three people, to train, validate and test")
    others, validation = split_people(list(photos), max(1, people // 10), seed)
    training, test = split_people(others, max(1, people * 3 // 20), seed)
    return Split(training, validation, test)


def share_found(find: Finder, photos: Collection[LabelledPhoto], boxes: Boxes) -> float:
    """The share of photos whose best box overlaps a marked ear at IoU 0.5."""
    hits = 0
    for photo in photos:
        if best := [ear.box.corners for ear in find(ScaledPhoto(photo.path))[:1]]:
            hits += bool(box_iou(torch.tensor(best), torch.tensor(boxes[photo])).max() >= 0.5)
    return hits / len(photos)
