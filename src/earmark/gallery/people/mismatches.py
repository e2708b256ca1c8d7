"""Finding the photos under one subject that show somebody else."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from statistics import NormalDist

from earmark.recognition.matching import Matcher
from earmark.recognition.people import People
from earmark.recognition.templates import Template

# A photo belongs with others if few enough strangers would score as high against them. The rates
# are loose, as other poses must pass, and looser still for the person's other ear, which is only
# somewhat alike, and with a model that cannot tell which ear it sees.
_SAME_SIDE_RATE, _OTHER_SIDE_RATE, _UNTOLD_SIDE_RATE = 0.1, 0.3, 0.4
_PLAIN_RATE = 0.005
# With few rivals, an estimate assumes the worst of the camera. This many spreads are given back.
_CAUTION = 1.5
# Between wholly comparable views, fewer are given back, and one ear must score this many more.
_COMPARABLE_CAUTION, _COMPARABLE_SPREADS = 1.0, 0.5
_MOST_GROUPS = 4
_normal = NormalDist()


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
        vectors = [own._replace(grid=b"") for own in photos(waiting)]
        rows = matcher.linked(vectors, subject, group, rivals, lambda *_: _PLAIN_RATE)
        plain = [waiting[row] for row in rows]
        rest = [place for place in waiting if place not in plain]
        rate = partial(_rate, people=len(rivals), matcher=matcher)
        rows = matcher.linked(photos(rest), subject, [*group, *photos(plain)], rivals, rate)
        return plain + [rest[row] for row in rows]

    def photos(places: Iterable[int]) -> list[Template]:
        return [offered[place] for place in places]

    if enrolled:
        return offered.keys() - joining(enrolled, list(offered))
    waiting, groups = list(offered), list[list[int]]()
    while waiting and len(groups) < _MOST_GROUPS:
        first, *rest = waiting
        group = [first, *joining([offered[first]], rest)]
        waiting = [place for place in rest if place not in group]
        if len(group) > 1:
            # A photo may fit a whole group, though none of the group fitted the one that it began.
            group += joining(photos(group), [place for own in groups for place in own])
        # The first photo has met the others only one at a time, which is a looser test.
        if len(group) > 2 and not joining(photos(group[1:]), [first]):
            groups.append([group.pop(0)])
        groups = [left for own in groups if (left := [at for at in own if at not in group])]
        groups.append(group)
    largest, *others = sorted(groups, key=len, reverse=True)
    if len(largest) <= max(map(len, [waiting, *others])):
        return set(offered)
    return offered.keys() - largest


def _rate(photo: Template, others: Sequence[Template], people: int, matcher: Matcher) -> float:
    same_side = [own for own in others if own.side == photo.side]
    comparable = matcher.comparability(photo, same_side or others)
    if not photo.side or not any(own.side for own in others):
        spreads = _normal.inv_cdf(_UNTOLD_SIDE_RATE)
    elif same_side:
        spreads = _normal.inv_cdf(_SAME_SIDE_RATE) - comparable * _COMPARABLE_SPREADS
    else:
        spreads = _normal.inv_cdf(_OTHER_SIDE_RATE)
    caution = _CAUTION + comparable * (_COMPARABLE_CAUTION - _CAUTION)
    return _normal.cdf(spreads + caution / max(people, 1))
