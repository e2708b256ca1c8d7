"""The `enroll` command."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import click

from earmark.cli.options import (
    cropped_option,
    details_option,
    display_name_option,
    expires_option,
    gallery_option,
    json_option,
    subject_column_option,
)
from earmark.cli.parsing import PATH, Values, command
from earmark.cli.terminal import Terminal, count, say, warn
from earmark.errors import InputError, PhotoError, UnknownSubjectError
from earmark.folders import check_level, passed_over, photos_in, read_people_folder
from earmark.gallery.gallery import Gallery
from earmark.gallery.people.admission import Refusal
from earmark.gallery.results import Enrolment, Fields
from earmark.gallery.watching import with_frames
from earmark.lists import EnrolmentList, ListedPerson, read_enrolment_list
from earmark.photos import PhotoSource
from earmark.subjects import clean_consent, clean_display_name, clean_name, name_key, parse_details
from earmark.video.files import clip_path

Pair = tuple[str, PhotoSource]
Entry = Pair | PhotoError
Outcome = Enrolment | PhotoError

_PHOTOS_A_WRITE = 64  # an interrupted run keeps all earlier writes, and repeating it is harmless
_MOST_ADVISED = 10  # people


@command()
@click.argument("subject", required=False, help="A name or number to enrol them as.")
@click.argument("photos", nargs=-1, help="Photos or clips of their ear.")
@click.option(
    "--from",
    "source",
    type=PATH,
    metavar="FOLDER_OR_CSV",
    help="A folder with one subfolder per person, or a CSV with subject,photo.",
)
@subject_column_option
@click.option(
    "--consent", default="", metavar="NOTE", help="How they agreed. A list's own note comes first."
)
@display_name_option
@expires_option
@details_option
@click.option(
    "--allow",
    type=Values(Refusal),
    multiple=True,
    help="Enrol ears that would be refused for this.",
)
@click.option("--force", is_flag=True, help="Allow all of those.")
@gallery_option
@cropped_option
@json_option
def enroll(
    subject: str | None,
    photos: Sequence[str],
    source: Path | None,
    subject_column: str,
    consent: str,
    name: str | None,
    expires: str | None,
    details: Sequence[str],
    allow: Sequence[Refusal],
    force: bool,
    folder: str | None,
    cropped: bool,
    as_json: bool,
) -> None:
    """Add people who have agreed to it. The first enrolment creates the gallery."""
    shared = ListedPerson(
        name and clean_display_name(name),
        clean_consent(consent) or None,
        expires,
        parse_details(details),
    )
    entries: Sequence[Entry]
    if subject is not None and photos and source is None:
        entries, listed = [(clean_name(subject), photo) for photo in photos], {}
    elif subject is None and source is not None:
        if name:
            raise InputError("--name is for one person; give the list a column called name")
        read = read_source(source, subject_column, nested=force or Refusal.MISMATCH in allow)
        entries, listed = read.photos, read.people
    else:
        raise InputError("give either SUBJECT PHOTO… or --from FOLDER_OR_CSV")

    def write(pairs: list[Pair]) -> list[Outcome]:
        records = {subject: _fields(listed.get(subject), shared) for subject, _ in pairs}
        return gallery.enroll_many(
            pairs, records=records, cropped=cropped, allow=allow, force=force
        )

    added: Counter[str] = Counter()
    repeats = 0
    with Terminal(as_json).command() as terminal, Gallery.open(folder, create=True) as gallery:
        entries = list(_with_frames(entries, gallery))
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
            _advise(gallery, list(+added))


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


def _fields(own: ListedPerson | None, shared: ListedPerson) -> Fields:
    """What a list says of a person comes before what the options say of everyone."""
    own = own or ListedPerson()
    expires = shared.expires if own.expires is None else own.expires  # "" is never
    details = shared.details | own.details
    return Fields(own.name or shared.name, own.consent or shared.consent, expires, details)


def _with_frames(entries: Sequence[Entry], gallery: Gallery) -> Iterator[Entry]:
    for entry in entries:
        if isinstance(entry, PhotoError) or not clip_path(entry[1]):
            yield entry
            continue
        try:
            yield from ((entry[0], frame) for frame in with_frames([entry[1]], gallery.model))
        except PhotoError as error:
            yield error


def _in_writes(
    write: Callable[[list[Pair]], list[Outcome]], entries: Sequence[Entry]
) -> Iterator[Outcome]:
    """In the entries' order. A person's photos share a write, where they are judged together."""
    pairs_of: dict[str, dict[int, Pair]] = {}
    for place, entry in enumerate(entries):
        if isinstance(entry, tuple):
            pairs_of.setdefault(name_key(entry[0]), {})[place] = entry
    people, outcomes = iter(pairs_of.values()), dict[int, Outcome]()
    for place, entry in enumerate(entries):
        if isinstance(entry, tuple) and place not in outcomes:
            batch: dict[int, Pair] = {}
            while len(batch) < _PHOTOS_A_WRITE and (pairs := next(people, None)):
                batch |= pairs
            outcomes.update(zip(batch, write(list(batch.values())), strict=True))
        yield outcomes.pop(place) if isinstance(entry, tuple) else entry


def _advise(gallery: Gallery, subjects: list[str]) -> None:
    """Say which photos to add, once for all the people who lack the same."""
    lacking: dict[str, list[str]] = {}
    for subject in subjects:
        with suppress(UnknownSubjectError):  # erased or renamed meanwhile
            if advice := gallery.show(subject).advice:
                lacking.setdefault(advice, []).append(subject)
    for advice, people in lacking.items():
        more = f" and {len(people) - _MOST_ADVISED:,} more" * (len(people) > _MOST_ADVISED)
        warn(f"{', '.join(people[:_MOST_ADVISED])}{more}: {advice}")


def _summary(added: Counter[str], repeats: int, failures: int) -> str:
    who = next(iter(added)) if len(added) == 1 else count(len(added), "person", "people")
    parts = [f"Enrolled {count(added.total(), 'photo')} of {who}." if added else "Nothing added."]
    if repeats:
        parts.append(f"{count(repeats, 'photo was', 'photos were')} enrolled already.")
    if failures:
        parts.append(f"{count(failures, 'photo')} failed.")
    return " ".join(parts)
