"""Rank-1 of detected crops beside labelled boxes: python -m benchmarks.boxes AWE-W AWE"""

import csv
import sys
from pathlib import Path

import numpy as np

from earmark import Model, PhotoError
from earmark.evaluation.datasets import read_dataset
from earmark.evaluation.metrics import Templates, person_scores, ranks
from earmark.photos import load_photo
from earmark.recognition.crops import window_around
from earmark.recognition.detector import Box
from earmark.training.detection.run import read_boxes, split_scenes
from earmark.training.recipe import Recipe


def main(whole: Path, crops: Path) -> None:
    """Probes are of people whom the detector never saw. AWE is enrolled, but for their crop."""
    model, boxes, awe = Model.load(), read_boxes(whole), read_dataset(crops).photos
    with (whole / "boxes.csv").open(newline="") as file:
        crop_of = {whole / row["photo"]: crops / row["awe_crop"] for row in csv.DictReader(file)}
    paths = np.array([photo.path for photo in awe])
    subjects = np.array([photo.subject for photo in awe])
    enrolled = Templates(model.embed(list(paths), cropped=True), subjects)
    *_, test = split_scenes(boxes, Recipe.load("detector").seed)
    hits = []
    for photo, ear in zip(test, model.try_ears([photo.path for photo in test]), strict=True):
        left, top, right, bottom = max(
            boxes[photo], key=lambda box: (box[2] - box[0]) * (box[3] - box[1])
        )
        image = load_photo(photo.path).image
        window = window_around(Box(left, top, right - left, bottom - top), image.size)
        [labelled] = model.embed(image.crop(tuple(window)), cropped=True)
        detected = 0 * labelled if isinstance(ear, PhotoError) else ear.vector
        others = enrolled.where(paths != crop_of[photo.path])
        scores = person_scores(others, np.array([labelled, detected]))
        hits.append(ranks(scores, np.searchsorted(np.unique(subjects), [photo.subject] * 2)) == 1)
    labelled, detected = np.mean(hits, axis=0)
    print(f"{len(hits)} photos: Rank-1 {labelled:.1%} labelled, {detected:.1%} detected")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
