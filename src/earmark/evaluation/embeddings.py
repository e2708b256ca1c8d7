"""Vectors in a file: written by `embed`, or made by another program and evaluated here."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from hashlib import sha256
from pathlib import Path, PureWindowsPath
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from earmark.errors import InputError, PhotoError
from earmark.evaluation.datasets import Dataset, read_dataset
from earmark.evaluation.lists import read_labelled
from earmark.evaluation.searches import Sample
from earmark.files import drafting
from earmark.folders import LabelledPhoto, photos_below, photos_in
from earmark.lists.table import MissingHeadings, heading_key, read_table
from earmark.progress import SILENT, Progress
from earmark.recognition.calibration import Calibration
from earmark.recognition.matching import Matcher
from earmark.recognition.model import Model
from earmark.recognition.templates import Template, checked_templates
from earmark.tables import csv_line, csv_text

SUFFIXES = ".npz", ".csv"
File = str | os.PathLike[str]


@dataclass(frozen=True)
class Embeddings:
    """A row for each photo. `photos` match it to a data set, and `subjects` stand in for one."""

    vectors: NDArray[np.float32]
    photos: Sequence[str] = ()
    subjects: Sequence[str] = ()
    name: str = "embeddings"

    def __post_init__(self) -> None:
        shape = np.shape(self.vectors)
        if len(shape) != 2 or {len(self.photos), len(self.subjects)} - {0} != {shape[0]}:
            raise InputError(f"{self.name}: give rows of numbers, each with a photo or a subject")
        checked_templates(self.vectors, shape[1])

    @classmethod
    def load(cls, file: File) -> Self:
        path = Path(file)
        try:
            vectors, labels = _read_csv(path) if path.suffix.lower() == ".csv" else _read_npz(path)
            rows = np.asarray(vectors, np.float32)
        except InputError, OSError:
            raise
        except Exception as error:  # NumPy and zipfile report damage in many ways
            raise InputError(
                f"{path}: not an .npz of plain arrays `vectors` and `photos` or `subjects`, nor a "
                f".csv of those labels and numbers ({error})"
            ) from error
        return cls(rows, labels[0], labels[1], path.name)

    def save(self, file: File) -> None:
        path = checked_file(file)
        with drafting(path, mode=0o600) as draft, draft.open("wb") as out:
            if path.suffix.lower() == ".npz":
                np.savez(out, vectors=self.vectors, photos=self.photos, subjects=self.subjects)
                return
            labels = {"photo": self.photos, "subject": self.subjects}
            labels = {heading: own for heading, own in labels.items() if len(own)}
            out.write(csv_line([*labels, *range(self.vectors.shape[1])]))
            for row, *own in zip(self.vectors.tolist(), *labels.values(), strict=True):
                out.write(csv_line([*own, *row]))

    @cached_property
    def sha256(self) -> str:
        return sha256(np.asarray(self.vectors, np.float32).tobytes()).hexdigest()

    @property
    def matcher(self) -> Matcher:
        """For scores alone: with no calibration, its decisions mean nothing."""
        return Matcher(Calibration(0, 1))

    def dataset(self) -> Dataset:
        if not len(self.subjects) or not all(self.subjects):
            raise InputError(
                f"{self.name} does not give every row's subject; name the data set too"
            )
        return Dataset(self.name, list(map(LabelledPhoto, self.subjects, map(Path, self._names))))

    def samples(
        self, photos: Sequence[LabelledPhoto], progress: Progress
    ) -> dict[LabelledPhoto, Sample]:
        """A row is a photo's if one's path ends as the other's does, so folders can move."""
        rows = checked_templates(self.vectors, self.vectors.shape[1])
        by_ending: dict[tuple[str, ...], list[int]] = {}
        for row, name in enumerate(self._names):
            for ending in _endings(name):
                by_ending.setdefault(ending, []).append(row)
        samples = {}
        for photo in photos:
            found = next(filter(None, map(by_ending.get, _endings(str(photo.path)))), [])
            found = [row for row in found if self._could_be(row, photo)]
            if len(found) > 1:
                raise InputError(f"{self.name}: several rows could be {photo.path}")
            template = Template(rows[found[0]]) if found else None
            samples[photo] = Sample(photo.subject, template, str(photo.path))
        missing = [sample.photo for sample in samples.values() if not sample.template]
        if 2 * len(missing) > len(samples):
            raise InputError(f"{self.name} has no row for most photos, such as {missing[0]}")
        for name in missing:
            progress.note(f"Counted as a miss: {name}: {self.name} has no row for it")
        return samples

    @cached_property
    def _names(self) -> Sequence[str]:
        return self.photos if len(self.photos) else [f"row {n}" for n in range(len(self.vectors))]

    def _could_be(self, row: int, photo: LabelledPhoto) -> bool:
        """Not if only the file's name is shared, as another person's 01.png shares it."""
        own, other = (_endings(name)[0][-2:] for name in (self._names[row], str(photo.path)))
        labelled = len(self.subjects) and self.subjects[row]
        if min(len(own), len(other)) > 1:
            return own == other or (bool(labelled) and labelled == photo.subject)
        return not (labelled and photo.subject) or labelled == photo.subject


def embed(
    sources: File | Iterable[File],
    model: Model | None = None,
    *,
    cropped: bool = False,
    progress: Progress = SILENT,
) -> Embeddings:
    """The global vectors of photos, folders, data sets and lists."""
    model, photos, vectors = model or Model.load(), list[LabelledPhoto](), []
    for source in [sources] if isinstance(sources, str | os.PathLike) else sources:
        some, crops = _photos(Path(source), progress)
        ears = model.try_ears([photo.path for photo in some], cropped=cropped or crops, keep=False)
        for photo, ear in zip(progress.track(some, "Embedding"), ears, strict=True):
            if isinstance(ear, PhotoError):
                progress.bad_photo(ear)
            else:
                photos.append(photo)
                vectors.append(ear.vector)
    if not photos:
        raise InputError("no photo gave a template")
    paths, subjects = [str(own.path) for own in photos], [own.subject for own in photos]
    return Embeddings(np.array(vectors, np.float32), paths, subjects)


def checked_file(file: File) -> Path:
    if (path := Path(file)).suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: embeddings go in an .npz or a .csv file")
    return path


def _photos(source: Path, progress: Progress) -> tuple[list[LabelledPhoto], bool]:
    """And whether they are known to be crops."""
    if source.suffix.lower() in (".csv", ".tsv"):
        return read_labelled(source, progress), False
    if not source.is_dir():
        return [LabelledPhoto("", source)], False
    try:
        dataset = read_dataset(source)
    except InputError:
        if [*photos_below(source)] != (loose := photos_in(source)):
            raise
        return [LabelledPhoto("", path) for path in loose], False
    return dataset.photos, dataset.cropped


def _endings(name: str) -> list[tuple[str, ...]]:
    """Longest first, with either kind of slash."""
    parts = PureWindowsPath(name).parts
    return [parts[start:] for start in range(len(parts))] or [()]


def _read_npz(path: Path) -> tuple[ArrayLike, list[list[str]]]:
    with np.load(path, allow_pickle=False) as arrays:
        labels = (arrays.get(name, np.array([])) for name in ("photos", "subjects"))
        return arrays["vectors"], [own.astype(str).tolist() for own in labels]


def _read_csv(path: Path) -> tuple[ArrayLike, list[list[str]]]:
    def table(heading: str) -> Iterator[list[str]]:
        return iter([row.cells for row in read_table(path, [heading])])

    try:
        rows = table("photo")
    except MissingHeadings:
        rows = table("subject")
    header, cells = list(map(heading_key, next(rows))), list(rows)
    labels = [
        [csv_text(row[header.index(name)]) for row in cells] if name in header else []
        for name in ("photo", "subject")
    ]
    # A column with no heading holds the row numbers that pandas writes.
    numbers = [at for at, name in enumerate(header) if name not in ("", "photo", "subject")]
    return [[float(row[at]) for at in numbers] for row in cells], labels
