"""Commands that list, show, correct, export and erase people's records."""

from collections.abc import Sequence
from pathlib import Path

import click

from earmark.cli.options import (
    details_option,
    display_name_option,
    expires_option,
    gallery_option,
    json_option,
    subject_argument,
)
from earmark.cli.parsing import PATH, command
from earmark.cli.protection import deliver, require_new
from earmark.cli.terminal import Terminal, count, say, warn
from earmark.errors import InputError
from earmark.gallery.gallery import Gallery
from earmark.gallery.results import Record
from earmark.subjects import parse_details


@command()
@click.option(
    "--containing", default="", metavar="TEXT", help="Part of a subject or name, spelled loosely."
)
@click.option("--expired", is_flag=True, help="Only the expired.")
@gallery_option
@json_option
def list_subjects(containing: str, expired: bool, folder: str | None, as_json: bool) -> None:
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


@command()
@subject_argument
@gallery_option
@json_option
def show(subject: str, folder: str | None, as_json: bool) -> None:
    """Show a person's record, with the id of each photo."""
    with Gallery.open(folder) as gallery:
        _print(gallery.show(subject), as_json)


@command()
@subject_argument
@display_name_option
@click.option("--consent", metavar="NOTE", help="How they agreed, or agreed again.")
@expires_option
@details_option
@gallery_option
@json_option
def update(
    subject: str,
    name: str | None,
    consent: str | None,
    expires: str | None,
    details: Sequence[str],
    folder: str | None,
    as_json: bool,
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
            details=parse_details(details),
        )
    _print(record, as_json)


@command()
@click.argument("old", help="The subject as it is enrolled.")
@click.argument("new", help="What it should be.")
@click.option("--force", is_flag=True, help="Even if someone else's is spelled almost alike.")
@gallery_option
@json_option
def rename(old: str, new: str, force: bool, folder: str | None, as_json: bool) -> None:
    """Change a person's subject. Their photos and record stay."""
    with Gallery.open(folder) as gallery:
        record = gallery.rename(old, new, force=force)
    Terminal(as_json).result(record.to_json(), f"Renamed {old} to {record.subject}.")


@command()
@click.argument("source", metavar="FROM", help="The subject that goes.")
@click.argument("into", help="The subject that stays.")
@click.option("--allow", type=click.Choice(["mismatch"]), help="Even if their ears are unlike.")
@click.option("--force", is_flag=True, help="The same.")
@gallery_option
@json_option
def merge(
    source: str, into: str, allow: str | None, force: bool, folder: str | None, as_json: bool
) -> None:
    """Join two records of one person."""
    with Gallery.open(folder) as gallery:
        record = gallery.merge(source, into, allow=allow or (), force=force)
    text = f"Merged {source} into {record.subject}, who has {count(len(record.photos), 'photo')}."
    Terminal(as_json).result(record.to_json(), text)


@command()
@subject_argument
@click.option(
    "--out",
    type=PATH,
    required=True,
    metavar="FILE",
    help="A new ZIP file, or JSON if it ends in .json.",
)
@gallery_option
def export(subject: str, out: Path, folder: str | None) -> None:
    """Write all that is held about a person, in a form that needs no Earmark to read."""
    require_new(out)
    with Gallery.open(folder) as gallery:
        gallery.export(subject, out)
    say(f"Wrote {out}. It is not encrypted, and erasing the person will not reach it.")


@command()
@click.argument("subjects", nargs=-1, help="The people to erase.")
@click.option("--photo", type=int, metavar="ID", help="Erase only this photo, as show numbers it.")
@click.option("--expired", is_flag=True, help="Erase everyone whose record has expired.")
@click.option("--receipt", type=PATH, metavar="FILE", help="Write a receipt that names the erased.")
@gallery_option
@json_option
def erase(
    subjects: Sequence[str],
    photo: int | None,
    expired: bool,
    receipt: Path | None,
    folder: str | None,
    as_json: bool,
) -> None:
    """Remove people, or one photo, for good."""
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
