"""The photos that are timed: rendered ones, or a data set's."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks import people as rendered
from earmark.evaluation.datasets import read_dataset
from earmark.evaluation.protocols import plan_trial
from earmark.evaluation.splits import Protocol
from earmark.folders import LabelledPhoto

PEOPLE, PROBES = 100, 20


class Inputs(NamedTuple):
    members: list[LabelledPhoto]
    close_ups: list[LabelledPhoto]  # other photos of some of them
    phone: list[Path]  # a few of those, as a 12 MP camera would give them


def inputs(folder: Path, data: Path | None) -> Inputs:
    if data:
        trial = plan_trial(read_dataset(data), [], Protocol.UNSEEN_PEOPLE, 0)
        members, probes = trial.enrolled, trial.probes[:: -(-len(trial.probes) // PROBES) + 1]
    else:
        members = people_folder(folder / "members", 3)
        probes = [LabelledPhoto(f"p{n}", folder / f"close-{n}.jpg") for n in range(PROBES)]
        for person, (_, file) in enumerate(probes):
            close_up = rendered.portrait(person, 1).crop((190, 55, 450, 425))
            close_up.resize((492, 702), Image.Resampling.BICUBIC).save(file, quality=90)
    grain = np.random.default_rng(0).integers(-7, 8, (3000, 4000, 1), np.int16)  # as a sensor's
    phone = [folder / f"phone-{person}.jpg" for person in range(4)]
    for person, file in enumerate(phone):
        pixels = np.asarray(rendered.portrait(person, 1).resize((4000, 3000))) + grain
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, quality=90)
    return Inputs(members, probes, phone)


def people_folder(folder: Path, each: int) -> list[LabelledPhoto]:
    """480×360. A person's photos are one picture at several angles, which saves rendering."""
    photos = []
    for person in range(PEOPLE):
        (own := folder / f"p{person}").mkdir(parents=True)
        portrait = rendered.portrait(person).resize((480, 360))
        for number, angle in enumerate(np.linspace(-14, 14, each)):
            photos.append(LabelledPhoto(own.name, own / f"{number}.jpg"))
            portrait.rotate(angle, Image.Resampling.BILINEAR).save(photos[-1].path, quality=90)
    return photos
