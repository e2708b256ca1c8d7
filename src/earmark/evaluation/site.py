"""The site check: what a gallery would decide about labelled photos from a site's own camera."""

import os
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earmark.errors import InputError, UnknownSubjectError
from earmark.evaluation.causes import Cause, Look, likely_cause
from earmark.evaluation.datasets import fingerprint
from earmark.evaluation.lists import read_labelled
from earmark.evaluation.searches import Sample, gallery_of
from earmark.evaluation.shots import describe
from earmark.evaluation.verdict import TARGET, Failure, Finding, Verdict, checked_target
from earmark.gallery.gallery import Gallery
from earmark.progress import SILENT, Progress
from earmark.recognition.calibration import checked_rate
from earmark.recognition.matching import Matcher
from earmark.recognition.people import People, WithClaimed
from earmark.recognition.templates import Template, novel


class Outcome(NamedTuple):
    sample: Sample
    member: bool
    named: str | None  # as a member
    tried_as_stranger: bool
    mistaken_for: str | None  # as a stranger
    cause: Cause


def check_site(
    gallery: Gallery,
    probes: str | os.PathLike[str],
    *,
    false_match_rate: float | None = None,
    target: float = TARGET,
    cropped: bool = False,
    progress: Progress = SILENT,
) -> Verdict:
    """Test a gallery on a folder or list of photos. Nothing is written, journalled or posted."""
    rate = gallery.rates.identify if false_match_rate is None else checked_rate(false_match_rate)
    checked_target(target)
    photos, model = read_labelled(Path(probes), progress), gallery.model
    if learnt := {*model.bundle.trained_on, *model.bundle.validated_on}:
        photos = [photo for photo in photos if fingerprint(photo.path) not in learnt]
    members = {}
    for typed in {photo.subject for photo in photos}:
        with suppress(UnknownSubjectError):
            if not (record := gallery.show(typed)).expired:
                members[typed] = record.subject
    samples = [
        sample._replace(subject=members.get(sample.subject, sample.subject))
        for sample in describe(model, photos, cropped, progress).values()
    ]
    attempt = partial(_attempt, model.matcher, rate, set(members.values()), {})
    outcomes = [
        gallery.with_people(model, partial(attempt, sample))
        for sample in progress.track(samples, "Checking")
    ]
    return verdict_on(outcomes, gallery.with_people(model, len), rate, target, progress)


def attempts(
    matcher: Matcher, enrolled: Sequence[Sample], probes: Sequence[Sample], rate: float
) -> list[Outcome | None]:
    """The same, with a gallery in memory."""
    looks: dict[str, list[Look]] = {}
    for sample in enrolled:
        looks.setdefault(sample.subject, []).append(sample.look)
    attempt: Callable[[Sample, People], Outcome | None] = partial(
        _attempt, matcher, rate, looks, looks
    )
    people = gallery_of(enrolled)
    return [attempt(sample, people) for sample in probes]


def verdict_on(
    every: Sequence[Outcome | None], enrolled: int, rate: float, target: float, progress: Progress
) -> Verdict:
    outcomes = list(filter(None, every))
    if repeats := len(every) - len(outcomes):
        progress.note(
            f"Probes that are enrolled pictures, and left out of the verdict: {repeats:,}"
        )
    members = [
        (own.sample.subject, own.named == own.sample.subject) for own in outcomes if own.member
    ]
    strangers = [
        (own.sample.subject, own.mistaken_for is not None)
        for own in outcomes
        if own.tried_as_stranger
    ]
    if not members:
        raise InputError(
            "no probe is a new photo of an enrolled person. Take new ones, and name each person's "
            "folder or rows as they are enrolled"
        )
    failures = []
    for own in outcomes:
        who = own.sample.subject, own.sample.photo
        if own.member and own.named != own.sample.subject:
            failures.append(Failure(*who, own.named, own.cause))
        if own.mistaken_for not in (None, own.named):
            failures.append(Failure(*who, own.mistaken_for, Cause.LOOK_ALIKE))
    findings = Finding.of(members, target, at_most=False), Finding.of(strangers, rate, at_most=True)
    return Verdict(*findings, enrolled, failures)


def _attempt(
    matcher: Matcher,
    rate: float,
    members: Collection[str],
    looks: Mapping[str, Sequence[Look]],
    sample: Sample,
    people: People,
) -> Outcome | None:
    """A member is tried twice: as themselves, and as a stranger to everyone else.

    None for a picture that is enrolled, which would be a free hit.
    """
    subject, template, member = sample.subject, sample.template, sample.subject in members
    own: Sequence[Template] = ()
    with suppress(KeyError):  # none of their photos showed an ear
        own = people.templates([subject])[subject] if member else ()
    if template and own and not novel(np.array([t.vector for t in (*own, template)]), len(own))[0]:
        return None

    def name_among(some: People) -> str | None:
        return matcher.identify([[template]], some, rate, 1)[0].subject if template else None

    others = _Without(people, subject) if own else people
    stranger = template is not None and len(others) > 0
    side, sides = template.side if template else None, {photo.side for photo in own}
    return Outcome(
        sample,
        member,
        name_among(people) if member else None,
        stranger,
        name_among(others) if stranger else None,
        likely_cause(sample.look, side, sides, looks.get(subject, ())),
    )


class _Without(WithClaimed):
    def __init__(self, people: People, subject: str) -> None:
        super().__init__(people, subject, ())

    def __len__(self) -> int:
        return super().__len__() - 1
