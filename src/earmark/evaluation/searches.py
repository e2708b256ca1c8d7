"""What galleries decide about the probes, by the matcher that a real gallery uses."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields
from typing import NamedTuple, Self

import numpy as np

from earmark.evaluation.causes import Look
from earmark.evaluation.metrics import Floats, Integers
from earmark.progress import SILENT, Progress
from earmark.recognition.bundle import Bundle
from earmark.recognition.calibration import SEARCH_RATE, VERIFY_RATE
from earmark.recognition.matching import Decision, Matcher
from earmark.recognition.people import PeopleInMemory
from earmark.recognition.templates import Template


class Sample(NamedTuple):
    subject: str
    template: Template | None  # None if no ear was found, which matches nobody
    photo: str = ""
    look: Look = Look()


class RememberingMatcher(Matcher):
    """Matches each pair of grids once, however many galleries hold it."""

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle.calibration, bundle.grid)
        self._known: dict[bytes, dict[bytes, float]] = {}

    def likeness(self, probe: bytes, grids: Sequence[bytes]) -> Floats:
        known = self._known.setdefault(probe, {})
        if new := [grid for grid in grids if grid not in known]:
            known.update(zip(new, super().likeness(probe, new).tolist(), strict=True))
        return np.array([known[grid] for grid in grids], np.float32)


def gallery_of(
    enrolled: Sequence[Sample], subjects: Collection[str] | None = None
) -> PeopleInMemory:
    people: dict[str, list[Template]] = {}
    for own in enrolled:
        if own.template and (subjects is None or own.subject in subjects):
            people.setdefault(own.subject, []).append(own.template)
    return PeopleInMemory(people)


def search(
    matcher: Matcher,
    probes: Sequence[Sample],
    people: PeopleInMemory,
    top: int = 1,
    rate: float = SEARCH_RATE,
) -> list[Decision]:
    seen = [[own.template] for own in probes if own.template]
    found = iter(matcher.identify(seen, people, rate, top))
    return [next(found) if own.template else Decision([], 0, 1) for own in probes]


def ranks_of(matcher: Matcher, enrolled: Sequence[Sample], probes: Sequence[Sample]) -> Integers:
    """Where each probe's own person comes, from 1. Ties count against it."""
    people, places = len({own.subject for own in enrolled}), []
    gallery = gallery_of(enrolled)
    for probe in probes:
        [decision] = search(matcher, [probe], gallery, people)
        scores = {own.subject: own.score for own in decision.candidates}
        own = scores.get(probe.subject)
        places.append(people if own is None else sum(score >= own for score in scores.values()))
    return np.array(places)


@dataclass(frozen=True)
class Searches:
    """Each array has a row for each probe. Every probe's person is enrolled."""

    people: int
    owner: Integers  # its person, numbered among those who have probes
    ranks: Integers  # with everyone enrolled
    true_claims: Floats  # whether its claim to be its own person verified
    false_claims: Floats  # the share of its other claims that did
    # In two galleries of half the people each, its best score less the threshold:
    as_member: Floats
    as_stranger: Floats
    first: np.ndarray  # whether, as a member, its own person ranked first

    @classmethod
    def run(
        cls,
        matcher: Matcher,
        enrolled: Sequence[Sample],
        probes: Sequence[Sample],
        seed: int,
        progress: Progress = SILENT,
        rates: tuple[float, ...] = (SEARCH_RATE, VERIFY_RATE),
    ) -> Self:
        """With no `rates`, for a matcher with no calibration, the margins are plain scores."""
        names = sorted({own.subject for own in enrolled})
        subjects = np.array([own.subject for own in probes])
        everyone, claims = gallery_of(enrolled), np.zeros((2, len(probes)))
        claimable = {own.subject for own in enrolled if own.template}
        for row, (subject, template, *_) in enumerate(progress.track(probes, "Matching")):
            if template and rates:
                decisions = matcher.verify_each([template], claimable, everyone, rates[1])
                verified = {decision.subject for decision in decisions.values()} - {None}
                claims[:, row] = subject in verified, len(verified - {subject}) / (len(names) - 1)

        rate = rates[0] if rates else SEARCH_RATE
        half = np.random.default_rng(seed).permutation(len(names)) % 2
        margins, first = np.empty((2, len(probes))), np.empty(len(probes), bool)
        for side in (0, 1):
            members = set(np.array(names)[half == side].tolist())
            found = search(matcher, probes, gallery_of(enrolled, members), 1, rate)
            for row, decision in enumerate(found):
                threshold = decision.threshold if rates else 0
                best, member = decision.candidates[:1], subjects[row] in members
                margins[1 - member, row] = best[0].score - threshold if best else -2
                if member:
                    first[row] = [own.subject for own in best] == [subjects[row]]
        owner = np.unique(subjects, return_inverse=True)[1]
        places = ranks_of(matcher, enrolled, probes)
        return cls(len(names), owner, places, claims[0], claims[1], margins[0], margins[1], first)

    @classmethod
    def pooled(cls, parts: Sequence[Self], subjects: Sequence[str]) -> Self:
        """`subjects` are those of all the parts' probes, in order."""
        columns = ([getattr(own, field.name) for own in parts] for field in fields(cls)[2:])
        owner = np.unique(subjects, return_inverse=True)[1]
        return cls(max(own.people for own in parts), owner, *map(np.concatenate, columns))
