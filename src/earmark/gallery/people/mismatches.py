"""Finding the photos under one subject that show somebody else."""

from collections.abc import Mapping, Sequence
from functools import partial
from statistics import NormalDist

from earmark.recognition.matching import Matcher
from earmark.recognition.people import People
from earmark.recognition.templates import Template

# A photo belongs with others if few enough strangers would score as high against them. The rates
# are loose, as other poses must pass, and looser still for the person's other ear, which is only
# somewhat alike, and with a model that cannot tell which ear it sees.
SAME_SIDE_RATE, OTHER_SIDE_RATE, UNTOLD_SIDE_RATE = 0.1, 0.3, 0.4
_PLAIN_RATE = 0.005
# With few rivals, an estimate assumes the worst of the camera. This many spreads are given back.
_CAUTION = 1.5
_MOST_GROUPS = 4


def mismatches(
    subject: str,
    enrolled: Sequence[Template],
    offered: Mapping[int, Template],
    rivals: People,
    matcher: Matcher,
) -> set[int]:
    """The places of those that fit neither the enrolled photos nor, lacking any, most of the rest.

    If no group of alike photos is the largest, none can be trusted.
    """

    def joining(group: Sequence[Template], waiting: list[int]) -> list[int]:
        # Most photos plainly belong, which their vectors show without the cost of matching grids.
        vectors = [offered[place]._replace(grid=b"") for place in waiting]
        rows = matcher.linked(vectors, subject, group, rivals, lambda *_: _PLAIN_RATE)
        plain = [waiting[row] for row in rows]
        rest = [place for place in waiting if place not in plain]
        group, rate = [*group, *(offered[own] for own in plain)], partial(_rate, people=len(rivals))
        rows = matcher.linked([offered[place] for place in rest], subject, group, rivals, rate)
        return plain + [rest[row] for row in rows]

    if enrolled:
        return offered.keys() - joining(enrolled, list(offered))
    waiting, groups = list(offered), list[list[int]]()
    while waiting and len(groups) < _MOST_GROUPS:
        first, *rest = waiting
        groups.append([first, *joining([offered[first]], rest)])
        waiting = [place for place in rest if place not in groups[-1]]
    largest, *others = sorted(groups, key=len, reverse=True)
    if len(largest) <= max(map(len, [waiting, *others])):
        return set(offered)
    return offered.keys() - largest


def _rate(photo: Template, others: Sequence[Template], people: int) -> float:
    sides = {own.side for own in others} - {None}
    rate = SAME_SIDE_RATE if photo.side in sides else OTHER_SIDE_RATE
    normal = NormalDist()
    spreads = normal.inv_cdf(rate if photo.side and sides else UNTOLD_SIDE_RATE)
    return normal.cdf(spreads + _CAUTION / max(people, 1))
