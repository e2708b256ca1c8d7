"""Commands that list, show, correct, export and erase people's records."""

from pathlib import Path
from typing import Annotated

import typer

from earmark.cli.options import AsJson, Details, DisplayName, Expires, GalleryFolder, Subject
from earmark.cli.protection import deliver, require_new
from earmark.cli.terminal import Terminal, count, say, warn
from earmark.errors import InputError
from earmark.gallery.gallery import Gallery
from earmark.gallery.results import Record
from earmark.subjects import parse_details


def list_subjects(
    containing: Annotated[
        str, typer.Option(metavar="TEXT", help="Part of a subject or name, spelled loosely.")
    ] = "",
    expired: Annotated[bool, typer.Option("--expired", help="Only the expired.")] = False,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """List the enrolled people."""
    terminal = Terminal(as_json)
    with Gallery.open(folder) as gallery:
        people = gallery.summaries(containing=containing, expired=expired)
    for person in people:
        # The name goes last, as scripts differ in width and direction.
        line = f"{count(person.templates, 'photo ', 'photos'):>11}  {person.subject}"
        line += f" ({person.name})" * bool(person.name) + ", expired" * person.expired
        record = {
            key: value for key, value in person._asdict().items() if value or key == "templates"
        }
        terminal.result(record, line)
    if not as_json:
        found = "found" if containing or expired else "enrolled"
        warn(f"{count(len(people), 'person', 'people')} {found}.")


def show(subject: Subject, folder: GalleryFolder = None, as_json: AsJson = False) -> None:
    """Show a person's record, with the id of each photo."""
    with Gallery.open(folder) as gallery:
        _print(gallery.show(subject), as_json)


def update(
    subject: Subject,
    name: DisplayName = None,
    consent: Annotated[
        str | None, typer.Option(metavar="NOTE", help="How they agreed, or agreed again.")
    ] = None,
    expires: Expires = None,
    details: Details = None,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Correct a person's record. An empty value clears a field."""
    if name is None and consent is None and expires is None and not details:
        raise InputError("say what to change: --name, --consent, --expires or --detail")
    with Gallery.open(folder) as gallery:
        record = gallery.update(
            subject,
            name=name,
            consent=consent,
            expires=expires,
            details=parse_details(details or ()),
        )
    _print(record, as_json)


def rename(
    old: Annotated[str, typer.Argument(help="The subject as it is enrolled.")],
    new: Annotated[str, typer.Argument(help="What it should be.")],
    force: Annotated[
        bool, typer.Option("--force", help="Even if someone else's is spelled almost alike.")
    ] = False,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Change a person's subject. Their photos and record stay."""
    with Gallery.open(folder) as gallery:
        record = gallery.rename(old, new, force=force)
    Terminal(as_json).result(record.to_json(), f"Renamed {old} to {record.subject}.")


def merge(
    source: Annotated[str, typer.Argument(metavar="FROM", help="The subject that goes.")],
    into: Annotated[str, typer.Argument(help="The subject that stays.")],
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Join two records of one person."""
    with Gallery.open(folder) as gallery:
        record = gallery.merge(source, into)
    text = f"Merged {source} into {record.subject}, who has {count(len(record.photos), 'photo')}."
    Terminal(as_json).result(record.to_json(), text)


def export(
    subject: Subject,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="A new ZIP file, or JSON if it ends in .json.")
    ],
    folder: GalleryFolder = None,
) -> None:
    """Write all that is held about a person, in a form that needs no Earmark to read."""
    require_new(out)
    with Gallery.open(folder) as gallery:
        gallery.export(subject, out)
    say(f"Wrote {out}. It is not encrypted, and erasing the person will not reach it.")


def erase(
    subjects: Annotated[list[str] | None, typer.Argument(help="The people to erase.")] = None,
    photo: Annotated[
        int | None, typer.Option(metavar="ID", help="Erase only this photo, as show numbers it.")
    ] = None,
    expired: Annotated[
        bool, typer.Option("--expired", help="Erase everyone whose record has expired.")
    ] = False,
    receipt: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a receipt that names the erased.")
    ] = None,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Remove people, or one photo, for good."""
    subjects = subjects or []
    if bool(subjects) == expired:
        raise InputError("give either SUBJECT… or --expired")
    if photo is not None and len(subjects) != 1:
        raise InputError("--photo takes one SUBJECT")
    require_new(receipt)
    with Gallery.open(folder) as gallery:
        if photo is not None:
            erasures = [gallery.erase(subjects[0], photo=photo)]
        else:
            erasures = gallery.erase_expired() if expired else gallery.erase_many(subjects)
        for gone in erasures:
            whole = f"{gone.subject} and {count(gone.templates, 'template')}"
            what = whole if photo is None else f"photo {photo} of {gone.subject}"
            Terminal(as_json).result(gone.to_json(), f"Erased {what}, in event {gone.event}.")
        if not erasures:
            warn("Nobody has expired.")
        elif receipt:
            deliver(gallery.prove(erasures), receipt, gallery)


def _print(record: Record, as_json: bool) -> None:
    if as_json:
        Terminal(as_json).result(record.to_json(), None)
        return
    expires = record.expires and record.expires + " (expired: not recognised)" * record.expired
    facts = [("Subject", record.subject), ("Name", record.name), ("Consent", record.consent)]
    facts += [("Expires", expires or "never"), *record.details.items()]
    for photo in record.photos:
        notes = photo.added + f", {photo.side} ear" * bool(photo.side) + ", crop kept" * photo.crop
        facts.append(
            (f"Photo {photo.id}", notes + ", left behind by an upgrade" * (not photo.usable))
        )
    width = min(20, max(len(label) for label, _ in facts))
    for label, fact in facts:
        say(f"{label:<{width}}  {fact or '-'}")
    if record.advice:
        warn(record.advice)
