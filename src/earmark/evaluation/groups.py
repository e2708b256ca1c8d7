"""Results for each group of probes that a data set annotates."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from earmark.evaluation.intervals import wilson
from earmark.evaluation.searches import Searches

HEADINGS = ("Group", "People", "Probes", "Rank-1", "Members named", "Strangers named")


@dataclass(frozen=True)
class Group:
    name: str
    people: int
    probes: int
    rank1: float
    members_named: float
    strangers_named: float

    def cells(self) -> tuple[str, ...]:
        low, high = wilson(self.rank1, self.probes)
        rank1 = f"{self.rank1:.0%} ({100 * low:.0f} to {100 * high:.0f})"
        named = f"{self.members_named:.0%}", f"{self.strangers_named:.1%}"
        return self.name, str(self.people), str(self.probes), rank1, *named


def by_group(searches: Searches, groups: Sequence[Sequence[str]]) -> list[Group]:
    """`groups` names those of each probe. The galleries hold people of every group."""
    named = searches.first & (searches.as_member > 0)
    outcomes = searches.ranks == 1, named, searches.as_stranger > 0
    found = []
    for name in sorted({name for own in groups for name in own}):
        chosen = np.array([name in own for own in groups])
        rates = (float(outcome[chosen].mean()) for outcome in outcomes)
        found.append(Group(name, len(set(searches.owner[chosen])), int(chosen.sum()), *rates))
    return found
