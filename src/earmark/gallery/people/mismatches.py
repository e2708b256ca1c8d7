"""Finding the photos under one subject that show somebody else."""

from collections.abc import Collection, Mapping, Sequence
from statistics import NormalDist

from earmark.recognition.matching import Matcher
from earmark.recognition.people import Candidate, People
from earmark.recognition.templates import Rows, Template

# A photo belongs with others if few enough strangers would score as high against them. The rates
# are loose, as other poses must pass, and looser still for the person's other ear, which is only
# somewhat alike, and with a model that cannot tell which ear it sees.
SAME_SIDE_RATE, OTHER_SIDE_RATE, UNTOLD_SIDE_RATE = 0.1, 0.3, 0.4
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
        """Those linked to the group, directly or through each other."""
        joined: list[int] = []
        tried: dict[int, int] = {}  # how many had joined at each one's last try
        while due := [at for at in waiting if at not in joined and tried.get(at) != len(joined)]:
            for place in due:
                tried[place] = len(joined)
                photos = [*group, *(offered[at] for at in joined)]
                rate = _rate(offered[place], photos, len(rivals))
                claim = _Claim(rivals, subject, photos)
                if matcher.verify([offered[place]], subject, claim, rate).subject:
                    joined.append(place)
        return joined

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


class _Claim:
    """`People`, in which one subject has just the given photos."""

    def __init__(self, people: People, subject: str, photos: Sequence[Template]) -> None:
        self._people, self._subject, self._photos = people, subject, photos

    def __len__(self) -> int:
        return len(self._people)

    def nearest(self, vectors: Rows, top: int) -> list[list[Candidate]]:
        ranked = self._people.nearest(vectors, top + 1)
        return [[own for own in found if own.subject != self._subject][:top] for found in ranked]

    def templates(self, subjects: Collection[str]) -> Mapping[str, Sequence[Template]]:
        others = self._people.templates([own for own in subjects if own != self._subject])
        return {own: self._photos if own == self._subject else others[own] for own in subjects}
