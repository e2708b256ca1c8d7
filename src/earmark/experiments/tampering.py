"""EARNet's Table 3: Rank-1 before and after tampering, with and without protection."""

import random
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

import numpy as np

from earmark.errors import InputError
from earmark.evaluation.datasets import read_dataset
from earmark.evaluation.metrics import cmc
from earmark.evaluation.protocols import plan_trial
from earmark.evaluation.searches import Sample, ranks_of
from earmark.evaluation.shots import describe_trial
from earmark.evaluation.splits import Protocol
from earmark.experiments.charts import plot_cmc
from earmark.gallery.gallery import Gallery
from earmark.progress import SILENT, Progress
from earmark.recognition.matching import Matcher
from earmark.recognition.model import Model
from earmark.recognition.templates import Rows, Template
from earmark.subjects import clean_name

CONDITIONS = ("unprotected before", "protected before", "unprotected after", "protected after")
PAPER = {"AWE": (83.87, 83.87, 2.46, 83.87), "EarVN1.0": (96.52, 96.52, 4.37, 96.52)}


@dataclass(frozen=True)
class Tampering:
    dataset: str
    method: str
    model_sha256: str
    seed: int
    templates: int
    probes: int
    repairs: int
    cmc: dict[str, list[float]]  # by condition

    def rank1(self) -> list[float]:
        return [self.cmc[condition][0] for condition in CONDITIONS]


class _Vectors(NamedTuple):
    """Global vectors alone, as the paper stores."""

    subjects: list[str]
    rows: Rows

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> Self:
        seen = [(own.subject, own.template.vector) for own in samples if own.template]
        return cls([subject for subject, _ in seen], np.array([vector for _, vector in seen]))


def tampering(data: Path, model: Model, *, seed: int = 0, progress: Progress = SILENT) -> Tampering:
    """Deal the stored templates out again at random, in a gallery and in a plain table alike."""
    dataset = read_dataset(data)
    trained_on = set(model.bundle.trained_on)
    closed = not trained_on.isdisjoint(dataset.fingerprints.values())
    protocol = Protocol.CLOSED_SET if closed else Protocol.UNSEEN_PEOPLE
    try:
        trial = plan_trial(dataset, [model.bundle], protocol, seed)
    except InputError as error:
        raise InputError(f"{error}, and pass that model with --model") from error
    known, tested = describe_trial(trial, model, dataset.cropped, progress)
    enrolled = _Vectors.of(known)
    probes = _Vectors.of([sample for sample in tested if sample.subject in enrolled.subjects])
    curves = {}
    with TemporaryDirectory(prefix="earmark-") as name:
        scratch = Path(name)
        place, home, plain = scratch / "gallery", scratch / "home", scratch / "plain.sqlite"
        with Gallery.create(place, model=model, home=home) as gallery:
            gallery.enroll_templates(enrolled.subjects, enrolled.rows)
            subjects = gallery.subjects()
            _store_plain(plain, enrolled)
        for moment in ("before", "after"):
            if moment == "after":
                _shuffle(plain, "templates", "template", "1", seed)
                _shuffle(place / "events.sqlite", "events", "sealed", "position > 0", seed)
                _shuffle(place / "events.sqlite", "parts", "content", "name LIKE 'index%'", seed)
            with Gallery.open(place, home=home) as gallery:
                curves[f"unprotected {moment}"] = _search_plain(plain, probes, model.matcher)
                curves[f"protected {moment}"] = _search_gallery(gallery, probes)
                repairs = len(gallery.repairs())
    people = len(subjects)
    return Tampering(
        dataset=dataset.name,
        method=f"{protocol}: {trial.method}",
        model_sha256=model.sha256,
        seed=seed,
        templates=sum(subjects.values()),
        probes=len(probes.rows),
        repairs=repairs,
        cmc={
            name: cmc(found, people, np.ones(len(found))).tolist() for name, found in curves.items()
        },
    )


def table(results: Sequence[Tampering]) -> list[list[str]]:
    rows = [["Rank-1 (%)", *CONDITIONS]]
    for result in results:
        rows.append([result.dataset, *(f"{100 * rate:.2f}" for rate in result.rank1())])
        if claimed := PAPER.get(result.dataset):
            rows.append([f"{result.dataset}, the paper's", *(f"{rate:.2f}" for rate in claimed)])
    return rows


def plot(result: Tampering, file: Path) -> None:
    curves = {condition: np.array(result.cmc[condition]) for condition in CONDITIONS}
    plot_cmc(curves, f"CMC on {result.dataset}, before and after tampering", file)


def _shuffle(file: Path, table: str, column: str, where: str, seed: int) -> None:
    """Move every chosen value to another row, as someone with access to the file could."""
    with closing(sqlite3.connect(file)) as database, database:
        found = database.execute(f"SELECT rowid, {column} FROM {table} WHERE {where}").fetchall()
        random.Random(seed).shuffle(found)
        moves = [(value, found[place - 1][0]) for place, (_, value) in enumerate(found)]
        database.executemany(f"UPDATE {table} SET {column} = ? WHERE rowid = ?", moves)


def _store_plain(file: Path, enrolled: _Vectors) -> None:
    rows = zip(enrolled.subjects, map(bytes, enrolled.rows), strict=True)
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("CREATE TABLE templates (subject TEXT, template BLOB)")
        database.executemany("INSERT INTO templates VALUES (?, ?)", rows)


def _search_plain(file: Path, probes: _Vectors, matcher: Matcher) -> np.ndarray:
    with closing(sqlite3.connect(file)) as database:
        found = database.execute("SELECT * FROM templates ORDER BY subject, rowid").fetchall()
    enrolled = [Sample(name, Template(np.frombuffer(row, np.int8))) for name, row in found]
    return ranks_of(
        matcher, enrolled, list(map(Sample, probes.subjects, map(Template, probes.rows)))
    )


def _search_gallery(gallery: Gallery, probes: _Vectors) -> np.ndarray:
    results = gallery.search(probes.rows, top=gallery.people)
    orders = ([candidate.subject for candidate in result.candidates] for result in results)
    return np.array(
        [
            order.index(clean_name(own)) + 1
            for order, own in zip(orders, probes.subjects, strict=True)
        ]
    )
