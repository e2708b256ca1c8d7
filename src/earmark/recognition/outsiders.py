"""Whether a person was enrolled by another camera than the rest of a shortlist.

The rest then say nothing of how strangers from that camera would score against them.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from earmark.recognition.templates import Probes, Template, person_rows

_PLAIN_GAP = 0.04  # in cosine; among people from one camera, the gap is mostly below 0
_LEAST_KINSHIP = 1 / 3  # of strangers' level; below it, the rivals are like nobody at all


class Kinship:
    """How alike some people's vectors are. `level` is that of strangers in validation."""

    def __init__(self, people: Mapping[str, Sequence[Template]], level: float) -> None:
        self._places = {name: place for place, name in enumerate(people)}
        self._least = level * _LEAST_KINSHIP
        vectors = np.array([template.vector for own in people.values() for template in own])
        rows = person_rows(vectors, [len(own) for own in people.values()])
        self._cosines = Probes(rows).cosines(rows)

    def apartness(self, subject: str, rivals: Sequence[str]) -> float:
        """From 0 to 1: how plainly the rivals are more like each other than like the subject."""
        if not rivals:
            return 0
        places, count = [self._places[name] for name in rivals], len(rivals)
        among = self._least
        if count > 1:
            table = self._cosines[np.ix_(places, places)]
            among = max(among, float(table.sum() - table.trace()) / (count * (count - 1)))
        gap = among - float(self._cosines[self._places[subject], places].mean())
        return min(max(gap / _PLAIN_GAP, 0), 1)
