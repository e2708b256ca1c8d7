"""A user's own protocols: folders or lists to enrol and to test, and lists of pairs."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from earmark.errors import InputError, PhotoError
from earmark.evaluation.datasets import Dataset
from earmark.folders import LabelledPhoto, check_level, read_people_folder
from earmark.lists import read_enrolment_list
from earmark.lists.enrolment import MAX_ROWS, locate
from earmark.lists.table import MissingHeadings, at, heading_key, read_table
from earmark.progress import Progress
from earmark.subjects import loose_key, name_key

_SAME = dict.fromkeys(["1", "yes", "true", "same", "genuine"], True)
_SAME |= dict.fromkeys(["0", "no", "false", "different", "impostor"], False)


@dataclass(frozen=True)
class Lists:
    """Each is a folder with a subfolder per person, or a list with `subject` and `photo`."""

    enroll: str | os.PathLike[str]
    probes: str | os.PathLike[str]

    def read(self, progress: Progress) -> Dataset:
        sources = Path(self.enroll), Path(self.probes)
        enrolled, probes = (read_labelled(source, progress) for source in sources)
        # A near miss is the same person, who would otherwise be a stranger that gets named.
        exact = {name_key(photo.subject): photo.subject for photo in enrolled}
        near = {loose_key(name): name for name in exact.values()}
        probes = [
            LabelledPhoto(exact.get(name_key(name)) or near.get(loose_key(name), name), path)
            for name, path in probes
        ]
        return Dataset(
            sources[1].resolve().name,
            list(dict.fromkeys(enrolled + probes)),
            standard_split="enrol {}; identify {}".format(*sources),
            enrolled=frozenset(photo.path for photo in enrolled),
            probes=frozenset(photo.path for photo in probes),
        )


class ListedPair(NamedTuple):
    first: Path
    second: Path
    same: bool


@dataclass(frozen=True)
class PairList:
    """A list with the columns `first`, `second` and `same`."""

    file: str | os.PathLike[str]

    def read(self) -> list[ListedPair]:
        """A bad row fails it all, as a protocol with a pair missing is another protocol."""
        path, pairs = Path(self.file), list[ListedPair]()
        rows = read_table(path, ListedPair._fields)
        header = list(map(heading_key, next(rows).cells))
        for line, cells in rows:
            first, second, same = (
                (cells + [""] * len(header))[header.index(name)] for name in ListedPair._fields
            )
            try:
                if same.lower() not in _SAME:
                    raise InputError("same must be 1 or 0")
                photos = locate(path.parent, first), locate(path.parent, second)
            except InputError as error:
                raise InputError(f"{at(path, line)}: {error}") from error
            pairs.append(ListedPair(*photos, _SAME[same.lower()]))
            if len(pairs) > MAX_ROWS:
                raise InputError(f"{path}: the list is over the limit of {MAX_ROWS:,} rows")
        return pairs


def read_labelled(source: Path, progress: Progress) -> list[LabelledPhoto]:
    if not source.exists():
        raise InputError(f"{source}: no such folder or file")
    if source.is_dir():
        photos = read_people_folder(source)
        try:
            check_level(source, photos)
        except InputError:
            raise InputError(
                f"{source} seems to be one folder too high: its subfolders hold people's folders"
            ) from None
        return photos
    try:
        entries = read_enrolment_list(source).photos
    except MissingHeadings:
        raise InputError(f"{source}: the list needs the headings subject and photo") from None
    for entry in entries:
        if isinstance(entry, PhotoError):
            progress.bad_photo(entry)
    return [entry for entry in entries if not isinstance(entry, PhotoError)]
