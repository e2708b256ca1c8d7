"""Whether the promises about strangers hold when their photos share a flaw with members'."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from earmark.errors import PhotoError
from earmark.evaluation.flaws import FLAWS, UNTRAINED, Flaw, close_up
from earmark.evaluation.protocols import Trial
from earmark.evaluation.searches import RememberingMatcher, Sample, gallery_of, search
from earmark.evaluation.splits import by_subject
from earmark.progress import Progress
from earmark.recognition.calibration import SEARCH_RATE, VERIFY_RATE
from earmark.recognition.matching import Matcher
from earmark.recognition.model import Ear, Model

FLAW_HEADINGS = (
    "Flaw",
    "In training",
    "Refused",
    "Members named",
    f"Strangers named (promised: {SEARCH_RATE:.0%})",
    f"False pairs matched ({VERIFY_RATE:.1%})",
)
_MOST_PEOPLE = 100
_FLAWED_MEMBERS = 5  # with many more, the rivals' scores would give the flaw away


class Plan(NamedTuple):
    members: int = 50  # of a gallery, but at most half the people
    galleries: int = 8
    paired: int = 30  # people


_USUAL = Plan()


@dataclass(frozen=True)
class FlawResult:
    """Every probe has the flaw. One that is refused names nobody."""

    flaw: str
    trained: bool  # whether the shipped models trained on its kind
    refused: float
    members_named: float
    strangers_named: float
    false_pairs_matched: float

    def cells(self) -> tuple[str, ...]:
        return (
            self.flaw,
            "yes" if self.trained else "no",
            f"{self.refused:.0%}",
            f"{self.members_named:.0%}",
            f"{self.strangers_named:.2%}",
            f"{self.false_pairs_matched:.2%}",
        )


def under_flaws(
    trial: Trial, model: Model, cropped: bool, seed: int, progress: Progress, plan: Plan = _USUAL
) -> list[FlawResult]:
    """Galleries hold one photo of each member, and a few of those have the flaw."""
    people = dict(_close_ups(trial, model, cropped))
    if len(people) < 4:
        return []

    def described(which: int, flaw: Flaw, names: Sequence[str]) -> list[Sample]:
        ears = model.try_ears((flaw(people[name][which]) for name in names), keep=False)
        return [
            Sample(name, ear.template if isinstance(ear, Ear) else None)
            for name, ear in zip(names, ears, strict=True)
        ]

    rng, names = np.random.default_rng(seed), list(people)
    size = min(plan.members, len(names) // 2)
    galleries = [rng.permutation(names)[:size].tolist() for _ in range(plan.galleries)]
    spoilt = [members[: min(_FLAWED_MEMBERS, len(members) // 2)] for members in galleries]
    clean, results = described(0, FLAWS["none"], names), []
    for name, flaw in progress.track(list(FLAWS.items()), "Flaws"):
        matcher, probes = RememberingMatcher(model.bundle), described(1, flaw, names)
        flawed = described(0, flaw, sorted(set().union(*spoilt)))
        as_members, as_strangers = [], []
        for members, few in zip(galleries, spoilt, strict=True):
            enrolled = [own for own in clean if own.subject not in few]
            enrolled += [own for own in flawed if own.subject in few]
            decisions = search(matcher, probes, gallery_of(enrolled, members))
            for (subject, *_), decision in zip(probes, decisions, strict=True):
                if subject in members:
                    as_members.append(decision.subject == subject)
                else:
                    as_strangers.append(decision.subject is not None)
        refused = np.mean([own.template is None for own in probes])
        rates = np.array([refused, np.mean(as_members), np.mean(as_strangers)]).tolist()
        rates.append(_false_pairs(matcher, probes[: plan.paired]))
        results.append(FlawResult(name, name not in UNTRAINED, *rates))
    return results


def _close_ups(
    trial: Trial, model: Model, cropped: bool
) -> Iterator[tuple[str, list[Image.Image]]]:
    """Each person's first enrolled photo and first probe, if both show an ear."""
    enrolled, probes = by_subject(trial.enrolled), by_subject(trial.probes)
    for name in sorted(enrolled.keys() & probes.keys())[:_MOST_PEOPLE]:
        photos = [enrolled[name][0].path, probes[name][0].path]
        try:
            ears = list(model.ears(photos, cropped=cropped))
        except PhotoError:
            continue
        yield name, [close_up(photo, ear.box) for photo, ear in zip(photos, ears, strict=True)]


def _false_pairs(matcher: Matcher, some: Sequence[Sample]) -> float:
    if len(usable := [own.template for own in some if own.template]) < 2:
        return 0
    matched = matcher.compare(usable) > matcher.in_place_of(usable, usable).threshold(VERIFY_RATE)
    return float(np.triu(matched, 1).sum() / (len(some) * (len(some) - 1) / 2))
