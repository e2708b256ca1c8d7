"""The `enroll` command."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from earmark.cli.options import AsJson, Cropped, GalleryFolder, SubjectColumn
from earmark.cli.terminal import Terminal, count, say, warn
from earmark.errors import InputError, PhotoError
from earmark.folders import check_level, passed_over, photos_in, read_people_folder
from earmark.gallery.gallery import Gallery
from earmark.gallery.people.admission import Refusal
from earmark.gallery.results import Enrolment
from earmark.lists import EnrolmentList, read_enrolment_list
from earmark.subjects import clean_name

Entry = tuple[str, Path | str] | PhotoError

_PHOTOS_A_WRITE = 64  # an interrupted run keeps all earlier writes, and repeating it is harmless


def enroll(
    subject: Annotated[str | None, typer.Argument(help="The person's name.")] = None,
    photos: Annotated[list[str] | None, typer.Argument(help="Photos of their ear.")] = None,
    source: Annotated[
        Path | None,
        typer.Option(
            "--from",
            metavar="FOLDER_OR_CSV",
            help="A folder with one subfolder per person, or a CSV with subject,photo.",
        ),
    ] = None,
    subject_column: SubjectColumn = "subject",
    consent: Annotated[
        str, typer.Option(metavar="NOTE", help="How they agreed. Logged with each photo.")
    ] = "",
    allow: Annotated[
        list[Refusal] | None, typer.Option(help="Enrol ears that would be refused for this.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Allow all of those.")] = False,
    folder: GalleryFolder = None,
    cropped: Cropped = False,
    as_json: AsJson = False,
) -> None:
    """Add people who have agreed to it. The first enrolment creates the gallery."""
    if subject is not None and photos and source is None:
        entries: Sequence[Entry] = [(clean_name(subject), photo) for photo in photos]
    elif subject is None and source is not None:
        nested = force or "mismatch" in (allow or ())
        entries = read_source(source, subject_column, nested=nested).photos
    else:
        raise InputError("give either SUBJECT PHOTO… or --from FOLDER_OR_CSV")
    added: Counter[str] = Counter()
    repeats = 0
    with Terminal(as_json).command() as terminal, Gallery.open(folder, create=True) as gallery:
        write = partial(
            gallery.enroll_many, consent=consent, cropped=cropped, allow=allow or (), force=force
        )
        outcomes = _in_writes(write, entries)
        for _, outcome in zip(terminal.track(entries, "Enrolling"), outcomes, strict=True):
            if isinstance(outcome, PhotoError):
                terminal.bad_photo(outcome)
                continue
            terminal.result(asdict(outcome), None)
            added[outcome.subject] += outcome.added
            repeats += not outcome.added
        if not as_json:
            say(_summary(+added, repeats, len(entries) - added.total() - repeats))


def read_source(source: Path, subject_column: str, *, nested: bool = False) -> EnrolmentList:
    """What --from names. `nested` lets a person's folder have any subfolders."""
    if not source.exists():
        raise InputError(f"{source}: no such folder or file")
    if not source.is_dir():
        return read_enrolment_list(source, subject_column)
    photos = read_people_folder(source)
    if not nested:
        check_level(source, photos)
    for photo in photos_in(source):
        warn(f"Skipped {photo}: it is in nobody's subfolder.")
    left_out = []
    for person, held in passed_over(source, photos).items():
        if held:
            files = ", ".join(held[:3]) + "…" * (len(held) > 3)
            left_out.append(PhotoError(str(person), f"this person has no photo, only {files}"))
        else:
            warn(f"Skipped {person}: it is empty.")
    return EnrolmentList([*photos, *left_out], {})


def _in_writes(
    write: Callable[..., list[Enrolment | PhotoError]], entries: Sequence[Entry]
) -> Iterator[Enrolment | PhotoError]:
    for start in range(0, len(entries), _PHOTOS_A_WRITE):
        batch = entries[start : start + _PHOTOS_A_WRITE]
        pairs = [entry for entry in batch if isinstance(entry, tuple)]
        outcomes = iter(write(pairs))
        yield from (next(outcomes) if isinstance(entry, tuple) else entry for entry in batch)


def _summary(added: Counter[str], repeats: int, failures: int) -> str:
    who = next(iter(added)) if len(added) == 1 else count(len(added), "person", "people")
    parts = [f"Enrolled {count(added.total(), 'photo')} of {who}." if added else "Nothing added."]
    if repeats:
        parts.append(f"{count(repeats, 'photo was', 'photos were')} enrolled already.")
    if failures:
        parts.append(f"{count(failures, 'photo')} failed.")
    return " ".join(parts)
