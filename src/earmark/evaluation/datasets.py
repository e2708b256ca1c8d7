"""Readers for AMI, AWE, EarVN1.0, London and any folder with a subfolder per person."""

import csv
import hashlib
import json
import re
from bisect import bisect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from earmark.errors import InputError
from earmark.folders import LabelledPhoto, photos_in, read_people_folder

_AMI_NAME = re.compile(r"(\d{3})_(back|down|front|left|right|up|zoom)_ear")
_AWE_GRADES = {
    "accessories": "accessories",
    "overlap": "occlusion",
    "hPitch": "pitch",
    "hRoll": "roll",
    "hYaw": "yaw",
}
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
    groups: Mapping[Path, Sequence[str]] = field(default_factory=dict)  # as its makers annotate

    @cached_property
    def fingerprints(self) -> dict[LabelledPhoto, str]:
        return {photo: fingerprint(photo.path) for photo in self.photos}

    @cached_property
    def sha256(self) -> str:
        """Of its photos and their labels."""
        contents = json.dumps([[photo.subject, own] for photo, own in self.fingerprints.items()])
        return hashlib.sha256(contents.encode()).hexdigest()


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
    if (folder / "people.csv").is_file() and any(folder.glob("*/neutral_left_profile.jpg")):
        return _read_london(folder)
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


def _read_london(folder: Path) -> Dataset:
    photos = read_people_folder(folder)
    with (folder / "people.csv").open(encoding="utf-8-sig", newline="") as file:
        try:
            people = {row["face_id"]: _london_groups(row) for row in csv.DictReader(file)}
        except (KeyError, csv.Error) as error:
            raise InputError(f"{file.name}: not the London set's list ({error!r})") from error

    def views(name: str) -> frozenset[Path]:
        return frozenset(photo.path for photo in photos if photo.path.stem.endswith(name))

    return Dataset(
        "London",
        photos,
        "L. DeBruine and B. Jones, Face Research Lab London Set, figshare, 2017.",
        "CC BY 4.0.",
        standard_split="enrol the left profiles; identify the left three-quarter views",
        enrolled=views("left_profile"),
        probes=views("left_3quarter"),
        groups={photo.path: people.get(photo.subject, ()) for photo in photos},
    )


def _london_groups(row: Mapping[str, str]) -> list[str]:
    groups = [f"gender: {row['face_gender']}", f"ethnicity: {row['face_eth'].replace('_', ' ')}"]
    if (age := row["face_age"]).isdecimal():
        groups.append("age: " + ("18 to 24", "25 to 34", "35 or over")[bisect((25, 35), int(age))])
    return groups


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
        groups=dict(_awe_groups(folder)),
    )


def _awe_groups(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    for file in folder.glob("*/annotations.json"):
        try:
            person = json.loads(file.read_bytes())
            shared = [f"gender: {person['gender']}", f"ethnicity: code {person['ethnicity']}"]
            for photo in person["data"].values():
                grades = [f"{name}: grade {abs(photo[key])}" for key, name in _AWE_GRADES.items()]
                yield file.with_name(photo["file"]), shared + grades
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{file}: not AWE's annotations ({error!r})") from error
