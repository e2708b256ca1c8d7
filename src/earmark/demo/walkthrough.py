"""The demo's steps. Each line that it yields reports what really happened."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from earmark.errors import InputError, IntegrityError, PhotoError
from earmark.evaluation.splits import by_subject
from earmark.folders import LabelledPhoto, read_people_folder
from earmark.gallery.gallery import Gallery
from earmark.progress import Progress
from earmark.samples import SAMPLES

_MOST_PEOPLE, _MOST_PHOTOS, _VISITORS = 50, 10, 5


@dataclass(frozen=True)
class Step:
    title: str
    lines: list[str]


def walk_through(folder: Path | None, scratch: Path, progress: Progress) -> Iterator[Step]:
    """Everything is written below `scratch`, keys included."""
    if folder is None:
        folder = SAMPLES
        note = "These people are rendered: no real ear ships with Earmark."
        yield Step("Load", [note, "They are easier than photos. Try your own: earmark demo FOLDER"])
    people = list(by_subject(read_people_folder(folder)).values())[:_MOST_PEOPLE]
    # With three people or more, the last stays out as the stranger.
    strangers = people.pop()[:1] if len(people) > 2 else []
    visitors = [photos.pop() for photos in people[:_VISITORS] if len(photos) > 1]
    if not visitors:
        raise InputError(f"{folder}: the demo needs two photos of a person, to enrol and identify")

    with Gallery.create(scratch / "gallery", home=scratch / "home") as gallery:
        outcomes = gallery.enroll_many(photo for own in people for photo in own[:_MOST_PHOTOS])
        for outcome in outcomes:
            if isinstance(outcome, PhotoError):
                progress.bad_photo(outcome)
        enrolled = gallery.subjects()
        holdings = f"{sum(enrolled.values())} photos of {len(enrolled)} people"
        yield Step("Enrol", [f"{holdings} went into an encrypted scratch gallery."])

        lines = list(_identify(gallery, visitors + strangers, progress))
        yield Step("Identify photos that were not enrolled", lines)

        if leaver := next((photo for photo in visitors if photo.subject in enrolled), None):
            erased = (
                f"Erased {leaver.subject} and {gallery.erase(leaver.subject).templates} templates."
            )
            yield Step("Erase", [erased, *_identify(gallery, [leaver], progress)])

        yield from _tamper(gallery, visitors[-1:], progress)


def _identify(gallery: Gallery, photos: list[LabelledPhoto], progress: Progress) -> Iterator[str]:
    enrolled = gallery.subjects()
    results = gallery.identify_many(photo.path for photo in photos)
    for photo, result in zip(photos, results, strict=True):
        if isinstance(result, PhotoError):
            progress.bad_photo(result)
            continue
        expected = photo.subject if photo.subject in enrolled else None
        grade = "right" if result.subject == expected else "wrong" if result else "missed"
        who = photo.subject if expected else f"{photo.subject}, not enrolled"
        yield f"{grade:<6}  {who} -> {result}"


def _tamper(gallery: Gallery, photos: list[LabelledPhoto], progress: Progress) -> Iterator[Step]:
    before = list(_identify(gallery, photos, progress))
    gallery.close()
    with closing(sqlite3.connect(Path(gallery.location, "events.sqlite"))) as database, database:
        database.execute("UPDATE events SET sealed = randomblob(length(sealed)) WHERE position = 1")
        database.execute("UPDATE parts SET content = randomblob(99) WHERE name LIKE 'index/%'")
    yield Step("Tamper", ["Overwrote an event and the search index in the gallery's database."])
    yield Step("Detect", [f"{damage}." for damage in gallery.audit().damage])
    after = list(_identify(gallery, photos, progress))
    if after != before or not gallery.repairs() or not (audit := gallery.audit()):
        raise IntegrityError("the demo's gallery did not repair itself")
    lines = ["The next search repaired it from the replica, and gave the same answers:", *after]
    yield Step("Repair", [*lines, f"Intact: {audit.events} events, root {audit.root[:16]}…"])
