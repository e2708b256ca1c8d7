"""Whether observed rates meet their goals, and how many more people would settle it."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

from earmark.errors import InputError
from earmark.evaluation.causes import ADVICE, Cause
from earmark.evaluation.intervals import trials_to_exclude, wilson

TARGET = 0.95  # of members' photos, that should be named
_MOST_MORE = 100_000  # people; a rate that needs more lies on its goal
_MOST_ROWS = 20


def checked_target(target: float) -> float:
    if not 0 < target < 1:
        raise InputError("the target is a share between 0 and 1, such as 0.95 for 95%")
    return target


@dataclass(frozen=True)
class Finding:
    """One person's photos succeed and fail together, so the interval counts each person once."""

    named: int
    tries: int
    low: float
    high: float
    goal: float
    met: bool  # as observed
    more_people: int | None  # to make that firm: 0 if it is, and None if no number would

    @classmethod
    def of(cls, tries: Sequence[tuple[str, bool]], goal: float, *, at_most: bool) -> Self:
        """Each try is its person, and whether it named somebody."""
        named, counts = sum(own for _, own in tries), Counter(who for who, _ in tries).values()
        rate = named / max(len(tries), 1)
        people = len(tries) ** 2 / max(sum(count**2 for count in counts), 1)  # Kish's number
        more = trials_to_exclude(goal, rate) - people
        return cls(
            named,
            len(tries),
            *wilson(rate, people),
            goal,
            met=rate <= goal if at_most else rate >= goal,
            more_people=max(math.ceil(more), 0) if more < _MOST_MORE else None,
        )

    def sentences(self, who: str, goal: str) -> str:
        seen = f"{self.named:,} of {self.tries:,} tries"
        rate = f"{self.named / max(self.tries, 1):.1%}, from {self.low:.1%} to {self.high:.1%}"
        match self.more_people:
            case 0:
                rest = f"It is firmly {'met' if self.met else 'missed'}."
            case None:
                rest = "That is too close to call."
            case more:
                rest = (
                    f"A firm answer needs about {more:,} more {'people' if more > 1 else 'person'}."
                )
        return f"{who} were named in {seen} ({rate}). The {goal} is {100 * self.goal:g}%. {rest}"


class Failure(NamedTuple):
    subject: str
    photo: str
    named: str | None  # the wrong name that it was given
    cause: Cause


@dataclass(frozen=True)
class Verdict:
    """Its truth value is whether both goals were met, firmly or not."""

    members: Finding
    strangers: Finding
    enrolled: int  # people
    failures: list[Failure]

    def __bool__(self) -> bool:
        return self.members.met and self.strangers.met

    @property
    def more_people(self) -> int | None:
        """One goal that is firmly missed settles it. A yes needs both."""
        findings = self.members, self.strangers
        deciding = [own.more_people for own in findings if self or not own.met]
        known = [more for more in deciding if more is not None]
        if self:
            return max(known) if known == deciding else None
        return min(known, default=None)

    @property
    def answer(self) -> str:
        plain = "good enough" if self else "not good enough"
        return plain if self.more_people == 0 else f"probably {plain}"

    def lines(self) -> list[str]:
        doubt = "" if self.more_people == 0 else ", but too few people were tested to be sure"
        causes = Counter(failure.cause for failure in self.failures).most_common()
        return [
            f"{self.answer.capitalize()}{doubt}. This is with {self.enrolled:,} enrolled.",
            self.members.sentences("Members", "target"),
            self.strangers.sentences("Strangers", "limit"),
            *(
                f"{cause.capitalize()}, {count:,} of the failures: {ADVICE[cause]}."
                for cause, count in causes
            ),
        ]

    def table(self, most: int | None = _MOST_ROWS) -> list[tuple[str, ...]]:
        """Who failed, wrong names first. It starts with its headings."""
        rows: list[tuple[str, ...]] = [
            (
                own.subject,
                own.photo,
                f"taken for {own.named}" if own.named else "not named",
                own.cause,
            )
            for own in sorted(self.failures, key=lambda own: own.named is None)
        ]
        if most and len(rows) > most:
            rows[most:] = [("…", f"{len(rows) - most:,} more, in --json and --report", "", "")]
        return [("Who failed", "Photo", "Result", "Likely cause"), *rows]

    def to_json(self) -> dict[str, Any]:
        summary = {"answer": self.answer, "more_people": self.more_people}
        return summary | asdict(self) | {"failures": [own._asdict() for own in self.failures]}
