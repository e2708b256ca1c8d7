"""Folders that hold one subfolder of photos per person."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from earmark.errors import InputError
from earmark.photos import is_photo_file

# What archivers, NAS boxes and Windows leave behind, besides names that start with a dot.
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}


class LabelledPhoto(NamedTuple):
    subject: str
    path: Path


def read_people_folder(folder: Path) -> list[LabelledPhoto]:
    """Every photo below each subfolder, labelled with that subfolder's name, in name order."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    photos = [
        LabelledPhoto(person.name, path)
        for person in _visible(folder)
        if person.is_dir()
        for path in photos_below(person)
    ]
    if not photos:
        raise InputError(
            f"{folder}: found no person's photos. "
            f"Give each person a subfolder, as in {folder / 'ada' / 'left.jpg'}"
        )
    return photos


def photos_in(folder: Path) -> list[Path]:
    return [path for path in _visible(folder) if not path.is_dir() and is_photo_file(path)]


def photos_below(folder: Path) -> Iterator[Path]:
    yield from photos_in(folder)
    for path in _visible(folder):
        # Links are not followed here: one could loop, or lead to another person.
        if path.is_dir() and not path.is_symlink():
            yield from photos_below(path)


def _visible(folder: Path) -> list[Path]:
    names = sorted(os.listdir(folder))
    return [folder / name for name in names if name[0] != "." and name not in _SYSTEM_FOLDERS]
