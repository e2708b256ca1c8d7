"""Folders that hold one subfolder of photos per person."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from earmark.errors import InputError
from earmark.photos import is_photo_file, is_raw_name

# What archivers, NAS boxes and Windows leave behind, besides names that start with a dot.
_SYSTEM_NAMES = {"__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found"}
_SYSTEM_NAMES |= {"Thumbs.db", "desktop.ini"}
# Subfolders that sort one person's photos: by side, date or visit.
_SORTING = re.compile(
    r"(?:l|r|left|right)(?:[-_ ]?(?:ear|side)s?)?|20\d\d(?:[-_. ]\d\d?){0,2}|20\d\d[01]\d[0-3]\d"
    r"|(?:day|visit|session|take)[-_ ]?\d+",
    re.IGNORECASE,
)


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


def passed_over(folder: Path, photos: Sequence[LabelledPhoto]) -> dict[Path, list[str]]:
    """The subfolders that gave none of `photos`, with the names of what each holds instead."""
    found = {photo.subject for photo in photos}
    return {
        person: [path.name for path in _visible(person)]
        for person in _visible(folder)
        if person.name not in found and person.is_dir()
    }


def check_level(folder: Path, photos: Sequence[LabelledPhoto]) -> None:
    """Refuse a subfolder that seems to hold people's folders, whom it would make one person."""
    inside: dict[str, list[tuple[str, ...]]] = {}
    for subject, path in photos:
        inside.setdefault(subject, []).append(path.parts[len(folder.parts) + 1 :])
    forks = {subject: _fork(paths) for subject, paths in inside.items()}
    users = Counter(name for _, names in forks.values() for name in names)
    for subject, (trunk, names) in forks.items():
        # Many people who share a few names, such as phone and webcam, sort their photos by them.
        own = [name for name in names if users[name] < len(names) and not _SORTING.fullmatch(name)]
        if len(own) > 1:
            group = folder.joinpath(subject, *trunk)
            raise InputError(
                f"{group} has the subfolders {own[0]}, {own[1]}{'…' * (len(own) > 2)}, which would "
                f"all be enrolled as {subject}. If they are people, use --from {group}. "
                "If they show one person, add --allow mismatch"
            )


def _fork(paths: list[tuple[str, ...]]) -> tuple[list[str], list[str]]:
    """The folders down to where paths part, and the subfolders there if they outnumber photos."""
    trunk = list(Path(os.path.commonpath([Path(*path).parent for path in paths])).parts)
    depth = len(trunk)
    names = list(dict.fromkeys(path[depth] for path in paths if len(path) > depth + 1))
    loose = sum(len(path) == depth + 1 for path in paths)
    return trunk, names if len(names) > loose else []


def photos_in(folder: Path) -> list[Path]:
    """A raw file is passed over if the camera saved a JPEG of the same name beside it."""
    photos = [path for path in _visible(folder) if not path.is_dir() and is_photo_file(path)]
    developed = {path.stem for path in photos if not is_raw_name(path)}
    return [path for path in photos if not (is_raw_name(path) and path.stem in developed)]


def photos_below(folder: Path) -> Iterator[Path]:
    yield from photos_in(folder)
    for path in _visible(folder):
        # Links are not followed here: one could loop, or lead to another person.
        if path.is_dir() and not path.is_symlink():
            yield from photos_below(path)


def _visible(folder: Path) -> list[Path]:
    names = sorted(os.listdir(folder))
    return [folder / name for name in names if name[0] != "." and name not in _SYSTEM_NAMES]
