"""Readers for AMI, AWE, EarVN1.0 and any folder with a subfolder per person."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path

from earmark.errors import InputError
from earmark.folders import LabelledPhoto, photos_in, read_people_folder

_AMI_NAME = re.compile(r"(\d{3})_(back|down|front|left|right|up|zoom)_ear")
_RESEARCH_ONLY = "Research and non-commercial use only, because of the training data's terms."


@dataclass(frozen=True)
class Dataset:
    name: str
    photos: list[LabelledPhoto]
    credit: str = "The trainer's own photos."
    terms: str = "Set by the owner of the training photos."
    standard_split: str = ""  # where there is one, it describes `enrolled` and `probes`
    enrolled: frozenset[Path] = frozenset()
    probes: frozenset[Path] = frozenset()
    cropped: bool = False  # known to hold tight crops


def read_dataset(folder: Path) -> Dataset:
    """Tell the layout from the files in the folder."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    if (folder / "train.txt").is_file() and (folder / "001" / "annotations.json").is_file():
        return _read_awe(folder)
    for images in (folder, folder / "Images", folder / "EarVN1.0" / "Images"):
        if (images / "001.ALI_HD").is_dir():
            credit = "V. T. Hoang, Data in Brief 27, 2019."
            return Dataset(
                "EarVN1.0", read_people_folder(images), credit, _RESEARCH_ONLY, cropped=True
            )
    if any(_AMI_NAME.fullmatch(path.stem) for path in folder.iterdir()):
        return _read_ami(folder)
    return Dataset(folder.resolve().name, read_people_folder(folder))


def fingerprint(path: Path) -> str:
    """Identifies a file under any name, so a model can list what it saw without naming anyone."""
    if not path.is_file():
        return ""  # reported when it is decoded
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _read_ami(folder: Path) -> Dataset:
    names = {path: name for path in photos_in(folder) if (name := _AMI_NAME.fullmatch(path.stem))}

    def views(*wanted: str) -> frozenset[Path]:
        return frozenset(path for path, name in names.items() if name[2] in wanted)

    return Dataset(
        "AMI",
        [LabelledPhoto(name[1], path) for path, name in names.items()],
        "AMI Ear Database, Universidad de Las Palmas de Gran Canaria.",
        _RESEARCH_ONLY,
        standard_split="enrol front, up and left; identify down, right and zoom",
        enrolled=views("front", "up", "left"),
        probes=views("down", "right", "zoom"),  # "back" shows the other ear
    )


def _read_awe(folder: Path) -> Dataset:
    def listed(name: str) -> frozenset[Path]:
        words = (folder / name).read_text(encoding="utf-8-sig").split()
        if not all(word.isdecimal() for word in words):
            raise InputError(f"{folder / name}: AWE's lists hold photo numbers only")
        # Photos are numbered from 1, ten to a person.
        places = (divmod(int(word) - 1, 10) for word in words)
        return frozenset(folder / f"{person + 1:03}/{photo + 1:02}.png" for person, photo in places)

    return Dataset(
        "AWE",
        read_people_folder(folder),
        "Emeršič, Štruc and Peer, Neurocomputing 255, 2017.",
        _RESEARCH_ONLY,
        standard_split="enrol train.txt; identify test.txt",
        enrolled=listed("train.txt"),
        probes=listed("test.txt"),
        cropped=True,
    )
