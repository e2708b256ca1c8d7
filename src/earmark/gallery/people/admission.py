"""Which ears may be enrolled. A poor or wrong template spoils every later decision."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from earmark.errors import InputError, RefusedError
from earmark.gallery.log.state import Person, today
from earmark.gallery.log.view import View
from earmark.gallery.people.mismatches import mismatches
from earmark.gallery.people.newcomers import WithNewcomers
from earmark.gallery.people.recognition import Enrolled
from earmark.recognition.matching import Matcher
from earmark.recognition.model import Ear
from earmark.recognition.people import People
from earmark.recognition.quality import (
    LEAST_CERTAINTY,
    LEAST_SHADING,
    LEAST_SHARPNESS,
    SHORTEST_EAR,
)
from earmark.recognition.templates import Probes, Template
from earmark.subjects import loose_key

_LEAST_RATE = 0.001  # of newcomers' photos taken for someone else's, however strict searches are

Causes = Iterator[tuple[int, str]]  # a refused photo's place, and why


class Refusal(StrEnum):
    SMALL = "small"
    BLURRED = "blurred"
    DOUBTFUL = "doubtful"
    AMBIGUOUS = "ambiguous"
    DUPLICATE = "duplicate"
    MISMATCH = "mismatch"
    SPELLING = "spelling"


def allowed(allow: str | Collection[str], force: bool) -> set[Refusal]:
    try:
        chosen = set(map(Refusal, [allow] if isinstance(allow, str) else allow))
    except ValueError as error:
        raise InputError(f"allow takes {', '.join(Refusal)}") from error
    return set(Refusal) if force else chosen


def flaw(ear: Ear, allow: Collection[Refusal]) -> RefusedError | None:
    """What is wrong with the photo itself."""
    length = max(ear.box.width, ear.box.height)
    if not ear.alone and Refusal.AMBIGUOUS not in allow:
        return _refusal(ear, Refusal.AMBIGUOUS, "it may show several people's ears; crop it to one")
    if length < SHORTEST_EAR:  # and so it is blurred too, which needs no second override
        cause = f"the ear is too small ({length} pixels long, of {SHORTEST_EAR} needed); go closer"
        return None if Refusal.SMALL in allow else _refusal(ear, Refusal.SMALL, cause)
    if ear.sharpness < LEAST_SHARPNESS or ear.shaken:  # and so it may be doubtful too
        cause = "the ear is too blurred; take a sharper photo"
        return None if Refusal.BLURRED in allow else _refusal(ear, Refusal.BLURRED, cause)
    if ear.shading < LEAST_SHADING and Refusal.BLURRED not in allow:
        cause = "the ear's detail is lost, as in a mosaic or in glare; take another photo"
        return _refusal(ear, Refusal.BLURRED, cause)
    if ear.certainty < LEAST_CERTAINTY and Refusal.DOUBTFUL not in allow:
        cause = "what was found may not be an ear; take an upright photo with the ear uncovered"
        return _refusal(ear, Refusal.DOUBTFUL, cause)
    return None


def refusals(
    subjects: Sequence[str],
    ears: Sequence[Ear],
    known: Mapping[str, Person],
    allow: Collection[Refusal],
    matcher: Matcher,
    view: View,
) -> dict[int, RefusedError]:
    """By place, those of one write's photos that must not be enrolled."""
    refused = {place: error for place, ear in enumerate(ears) if (error := flaw(ear, allow))}
    for reason, causes in [
        (Refusal.SPELLING, _near_misses),
        (Refusal.MISMATCH, _mismatches),
        (Refusal.DUPLICATE, _duplicates),
    ]:
        left = {
            at: (subjects[at], ear.template) for at, ear in enumerate(ears) if at not in refused
        }
        if left and reason not in allow:
            for place, cause in causes(_Batch(left, known, matcher, view)):
                refused[place] = _refusal(ears[place], reason, cause)
    return refused


def is_present(person: Person, view: View) -> bool:
    """Whether they are among the `Enrolled`."""
    return person.last_day >= today() and bool(person.usable(view.policy))


class _Batch(NamedTuple):
    photos: dict[int, tuple[str, Template]]  # by place, with their subjects
    known: Mapping[str, Person]
    matcher: Matcher
    view: View

    def people(self) -> WithNewcomers:
        """As yet without the batch's photos."""
        present = {name for name, person in self.known.items() if is_present(person, self.view)}
        coming = [template for _, template in self.photos.values()]
        return WithNewcomers(Enrolled(self.view, coming), present, coming)


def _near_misses(batch: _Batch) -> Causes:
    """New subjects that differ from an enrolled or earlier one only in case, accents and such."""
    new = {at: subject for at, (subject, _) in batch.photos.items() if subject not in batch.known}
    enrolled = {name: found.subject for name, found in batch.view.index.alike(set(new.values()))}
    first: dict[str, str] = {}
    for place, subject in new.items():
        if (
            other := enrolled.get(subject) or first.setdefault(loose_key(subject), subject)
        ) != subject:
            yield place, f"{subject} is spelt nearly as {other} is; check the name"


def _mismatches(batch: _Batch) -> Causes:
    """These go first, so that a misfiled photo cannot make its true owner a duplicate."""
    offered: dict[str, dict[int, Template]] = {}
    for place, (subject, template) in batch.photos.items():
        offered.setdefault(subject, {})[place] = template
    judged = {
        own: photos for own, photos in offered.items() if own in batch.known or len(photos) > 1
    }
    if not judged:
        return
    rivals = batch.people()
    for subject, template in batch.photos.values():
        rivals.add(subject, template)
    for subject, photos in judged.items():
        had = Enrolled(batch.view, [*photos.values()]).templates([subject]).get(subject, ())
        odd = mismatches(subject, had, photos, rivals, batch.matcher)
        cause = f"the ear is unlike the other photos of {subject}; check whose it is"
        if not had and len(odd) == len(photos):
            cause = f"the photos of {subject} seem to show different people; check each"
        yield from ((place, cause) for place in odd)


def _duplicates(batch: _Batch) -> Causes:
    """Ears that a search would give another name, once the photos before them are enrolled.

    A photo that gets several of one person's refused may be theirs, misfiled. So it goes last.
    """
    named = _named_in_turn(batch, list(batch.photos))
    votes = Counter((batch.photos[at][0], _closest(batch, at, named)) for at in named)
    suspects = {place for (_, place), count in votes.items() if count > 1 and place is not None}
    if suspects:
        order = sorted(batch.photos, key=lambda place: (place in suspects, place in named))
        named = _named_in_turn(batch, order)
    for place, subject in named.items():
        yield place, f"the ear matches {subject}, who is enrolled; check the name"


def _named_in_turn(batch: _Batch, order: Sequence[int]) -> dict[int, str]:
    people, rate = batch.people(), max(batch.view.policy.search_rate, _LEAST_RATE)
    others = {}
    for place in order:
        subject, template = batch.photos[place]
        if (named := _named(template, subject, people, rate, batch.matcher)) in (None, subject):
            people.add(subject, template)
        elif named:
            others[place] = named
    return others


def _closest(batch: _Batch, place: int, named: Mapping[int, str]) -> int | None:
    """The admitted photo that gave this one another name, if that name has more in the batch."""
    theirs = {
        at: template.vector
        for at, (subject, template) in batch.photos.items()
        if subject == named[place] and at not in named
    }
    if len(theirs) < 2:
        return None
    cosines = Probes(batch.photos[place][1].vector[None]).cosines(np.array([*theirs.values()]))
    return list(theirs)[cosines.argmax()]


def _named(
    photo: Template, subject: str, people: People, rate: float, matcher: Matcher
) -> str | None:
    """No grid is matched if the vector alone names the photo's own person, and could no other."""
    [rough] = matcher.identify([[photo._replace(grid=b"")]], people, rate, 2)
    passing = [own.subject for own in rough.candidates if own.score > rough.threshold]
    if passing == [subject] or not photo.grid:
        return rough.subject
    return matcher.identify([[photo]], people, rate, 1)[0].subject


def _refusal(ear: Ear, reason: Refusal, cause: str) -> RefusedError:
    return RefusedError(ear.photo, f"{cause}, or use --allow {reason}", reason.value)
