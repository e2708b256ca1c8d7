"""Which ears may be enrolled. A poor or wrong template spoils every later decision."""

from collections.abc import Collection, Mapping, Sequence
from enum import StrEnum

from earmark.errors import InputError, RefusedError
from earmark.gallery.log.state import Person, today
from earmark.gallery.log.view import View
from earmark.gallery.people.newcomers import WithNewcomers
from earmark.gallery.people.recognition import Enrolled
from earmark.recognition.matching import Matcher
from earmark.recognition.model import Ear
from earmark.recognition.quality import LEAST_SHARPNESS, SHORTEST_EAR
from earmark.subjects import loose_key

_LEAST_RATE = 0.001  # of newcomers' photos taken for someone else's, however strict searches are


class Refusal(StrEnum):
    SMALL = "small"
    BLURRED = "blurred"
    AMBIGUOUS = "ambiguous"
    DUPLICATE = "duplicate"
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
    if ear.sharpness < LEAST_SHARPNESS and Refusal.BLURRED not in allow:
        return _refusal(ear, Refusal.BLURRED, "the ear is too blurred; take a sharper photo")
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
    if Refusal.SPELLING not in allow:
        near = _near_misses([own for own in subjects if own not in known], view)
        for place, subject in enumerate(subjects):
            if subject in near:
                cause = f"{subject} is spelt nearly as {near[subject]} is; check the name"
                refused.setdefault(place, _refusal(ears[place], Refusal.SPELLING, cause))
    templates = {place: ear.template for place, ear in enumerate(ears) if place not in refused}
    if templates and Refusal.DUPLICATE not in allow:
        present = {
            subject
            for subject, person in known.items()
            if person.last_day >= today() and person.usable(view.policy)
        }
        people = WithNewcomers(Enrolled(view), present, list(templates.values()))
        rate = max(view.policy.search_rate, _LEAST_RATE)
        for place, template in templates.items():
            [decision] = matcher.identify([[template]], people, rate, 1)
            if decision.subject in (None, subjects[place]):
                people.add(subjects[place], template)
            else:
                cause = f"the ear matches {decision.subject}, who is enrolled; check the name"
                refused[place] = _refusal(ears[place], Refusal.DUPLICATE, cause)
    return refused


def _near_misses(new: Sequence[str], view: View) -> dict[str, str]:
    """For new subjects, an enrolled or earlier one that differs only in case, accents and such."""
    near = {subject: found.subject for subject, found in view.index.alike(set(new))}
    first: dict[str, str] = {}
    for subject in new:
        if (earlier := first.setdefault(loose_key(subject), subject)) != subject:
            near.setdefault(subject, earlier)
    return near


def _refusal(ear: Ear, reason: Refusal, cause: str) -> RefusedError:
    return RefusedError(ear.photo, f"{cause}, or use --allow {reason}", reason.value)
