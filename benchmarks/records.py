"""A gallery of photos with 15 KB grids and 6 KB crops, two photos a person, on SQLite.

python -m benchmarks.records [PHOTOS]

100,000 photos need 10 GB of disk. Each whole-gallery job runs in a process of its own.
"""

import logging
import os
import sqlite3
import sys
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.stand_in import StandIn
from benchmarks.timing import heading, python, race, row
from earmark import Gallery, Model
from earmark.gallery.people import pinned

PORTRAIT = Path(__file__).parents[1] / "tests/data/drawn.png"


def main(photos: int) -> None:
    with TemporaryDirectory(prefix="earmark-") as scratch:
        os.environ["EARMARK_HOME"] = f"{scratch}/home"
        few, many = (_filled(f"{scratch}/{size}", size) for size in (100, photos))
        heading("Warm", "100 photos", f"{photos:,} photos", "ratio")
        _searches(few, many)
        _corrections(few, many)
        heading(f"{photos:,} photos", "in a process")
        many.close()
        for job in JOBS:
            row(job, python("-m", "benchmarks.records", job, many.location))


def _filled(folder: str, photos: int) -> Gallery:
    gallery = Gallery.create(folder, model=StandIn.version(1))
    for start in range(0, photos, 2000):
        numbers = range(start, min(start + 2000, photos))
        pairs = [(f"p{at // 2}", b"p%d/%d" % divmod(at, 2)) for at in numbers]
        gallery.enroll_many(pairs, force=True)
    return gallery


def _searches(*galleries: Gallery) -> None:
    model, people = Model.load(), count()

    def search(gallery: Gallery) -> None:
        person = next(people) % 50
        assert gallery.identify(b"p%d/2" % person).subject == f"p{person}"

    def identify(gallery: Gallery) -> None:
        """The stand-in has no network, so the bundled model's work on a photo is added."""
        list(model.try_ears([PORTRAIT]))
        search(gallery)

    for label, action in [("Shortlist, and read its grids", search), ("Identify", identify)]:
        few, many = race(*(partial(action, gallery) for gallery in galleries), repeats=101)
        row(label, few, many, f"{many.seconds / few.seconds:.2f}")


def _corrections(*galleries: Gallery) -> None:
    corrections: dict[str, Callable[[Gallery, int], object]] = {
        "update": lambda gallery, at: gallery.update(f"p{at}", name="Ada", consent="renewed"),
        "rename": lambda gallery, at: gallery.rename(f"p{at}", f"q{at}"),
        "merge": lambda gallery, at: gallery.merge(f"p{at + 20}", f"q{at}", force=True),
        "erase a photo": lambda gallery, at: gallery.erase(f"q{at}", photo=2 * at + 1),
        "erase a person": lambda gallery, at: gallery.erase(f"q{at}"),
    }
    for label, correct in corrections.items():
        runs = [map(partial(correct, gallery), count()) for gallery in galleries]
        row(label, *race(*(partial(next, run) for run in runs), repeats=11))


def _repair(gallery: Gallery) -> None:
    with closing(sqlite3.connect(f"{gallery.location}/events.sqlite")) as database, database:
        database.execute("DELETE FROM details WHERE number = 200")
    assert gallery.audit(repair=True).repaired


def _backup(gallery: Gallery) -> None:
    gallery.backup(file := Path(f"{gallery.location}.backup"), "a passphrase")
    file.unlink()


JOBS: dict[str, Callable[[Gallery], object]] = {
    "audit": Gallery.audit,
    "repair the store": _repair,
    "backup": _backup,
    "rekey": Gallery.rekey,
    "upgrade, without a network's time": lambda gallery: gallery.upgrade(StandIn.version(2)),
}

if __name__ == "__main__":
    logging.getLogger("earmark").setLevel(logging.ERROR)
    pinned.Model = StandIn
    match sys.argv[1:]:
        case [job, folder]:
            JOBS[job](Gallery.open(folder))
        case sizes:
            main(int(sizes[0]) if sizes else 100_000)
