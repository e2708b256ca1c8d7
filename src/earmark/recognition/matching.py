"""The last three stages of recognition: shortlist, match and decide."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from earmark.anatomy import Floats
from earmark.recognition.bundle import GridPart
from earmark.recognition.calibration import (
    RIVALS,
    Calibration,
    Outsider,
    Strangers,
    best_of,
    lowered,
)
from earmark.recognition.grids import ProbeGrid, cell_weights
from earmark.recognition.people import Candidate, People, WithClaimed
from earmark.recognition.templates import Probes, Rows, Template, person_rows, side_means

Probe = Sequence[Template]  # photos of one person, which are fused
Held = Mapping[str, Sequence[Template]]  # enrolled photos, by subject

SHORTLIST = RIVALS + 1
_MOST_PHOTOS = 10  # of one person, that are matched: those with the nearest vectors
_SHARED_FLAW = 0.8  # in Fisher's z: how alike two wholly flawed photos of strangers would be
_SLIGHT_FLAW, _SAME_OUTLINE = 0.1, (0.85, 0.96)  # the second is a correlation of cells' weights
_LINK_RATE = 0.02  # of strangers, whose photo may pass among a member's in one probe


@dataclass(frozen=True)
class Decision:
    """About the first of `candidates`: the best person in a search, or the one who is claimed."""

    candidates: list[Candidate]
    threshold: float
    false_match_rate: float  # the estimated share of strangers who would score as high

    @property
    def subject(self) -> str | None:
        named = self.candidates and self.candidates[0].score > self.threshold
        return self.candidates[0].subject if named else None


class Matcher:
    """A score is the vectors' cosine, blended with the grids' likeness where there are grids."""

    def __init__(self, calibration: Calibration, grid: GridPart | None = None) -> None:
        self._calibration, self._grid = calibration, grid

    def identify(
        self, probes: Sequence[Probe], people: People, rate: float, top: int = 5
    ) -> list[Decision]:
        if not probes:
            return []
        decisions = zip(self._searched(probes, people, rate, top), probes, strict=True)
        return [self._unless_mixed(own, probe, people, rate) for own, probe in decisions]

    def verify(self, probe: Probe, subject: str, people: People, rate: float) -> Decision:
        """`subject` is spelt as `people` spells it."""
        return self.verify_each(probe, [subject], people, rate)[subject]

    def verify_each(
        self, probe: Probe, subjects: Collection[str], people: People, rate: float
    ) -> dict[str, Decision]:
        """Separate claims with one probe. Each is judged against the same shortlist."""
        decisions = self._claims(probe, subjects, people, rate, wary=True).items()
        return {name: self._unless_mixed(own, probe, people, rate) for name, own in decisions}

    def _claims(
        self, probe: Probe, subjects: Collection[str], people: People, rate: float, *, wary: bool
    ) -> dict[str, Decision]:
        """Unless `wary`, nobody is taken for an outsider, and slight blur is no flaw."""
        vector = _fused([probe])
        [shortlist] = people.nearest(vector, SHORTLIST)
        listed, scorer = {own.subject for own in shortlist}, Probes(vector)
        others = [
            Candidate(subject, min(scorer.cosines(side_means(templates)).max().item(), 1.0))
            for subject, templates in people.templates(set(subjects) - listed).items()
        ]
        held = self._held(probe, shortlist + others, people)
        ranked, calibration = self._matched(probe, shortlist + others, held, len(people))
        rivals = [own for own in ranked if own.subject in listed]
        means = _means(held, listed) if wary else {}
        decisions, flaw = {}, self._unseen_flaw(probe, wary=wary)
        for claim in (own for own in ranked if own.subject in subjects):
            scores = np.array([[rival.score for rival in rivals if rival is not claim]])
            strangers = calibration.in_claim(scores, len(people)).sharing(flaw)
            if wary:
                outsider = self._outsider(probe, held, claim.subject, means)
                strangers = calibration.against(outsider, strangers)
            [decisions[claim.subject]] = _decisions([[claim]], rate, strangers)
        return decisions

    def linked(
        self,
        photos: Sequence[Template],
        subject: str,
        group: Sequence[Template],
        people: People,
        rate: Callable[[Template, Sequence[Template]], float],
    ) -> list[int]:
        """The places of the photos that match the subject's group, directly or through others."""
        joined: list[int] = []
        tried: dict[int, int] = {}  # how many had joined at each one's last try
        places = range(len(photos))
        while due := [at for at in places if at not in joined and tried.get(at) != len(joined)]:
            for place in due:
                tried[place] = len(joined)
                photo, known = photos[place], [*group, *(photos[at] for at in joined)]
                claimed = WithClaimed(people, subject, known)
                claims = self._claims([photo], [subject], claimed, rate(photo, known), wary=False)
                if claims[subject].subject:
                    joined.append(place)
        return joined

    def compare(
        self, first: Sequence[Template], second: Sequence[Template] | None = None
    ) -> Floats:
        """The score of each photo with each of the `second`, or else with each other."""
        others = first if second is None else second
        cosines = Probes(_vectors(others)).cosines(_vectors(first)).clip(max=1)
        if not self._grid:
            return cosines
        likeness = self._from_lesser(first, others)
        likeness += (likeness if second is None else self._from_lesser(second, first)).T
        flaws = (self._flaws([own.grid for own in side]) for side in (first, others))
        return _beyond_flaws(self._blend(likeness, cosines), np.minimum.outer(*flaws))

    @property
    def in_comparison(self) -> Strangers:
        """How strangers' clear photos score in `compare`."""
        return (self._grid.calibration if self._grid else self._calibration).in_comparison()

    def in_place_of(
        self, first: Sequence[Template | None], second: Sequence[Template | None]
    ) -> Strangers:
        """How strangers would score in each cell of `compare`'s table, with that pair's flaws."""
        flaws = (
            [self._unseen_flaw([own]) if own else 0 for own in side] for side in (first, second)
        )
        return self.in_comparison.sharing(np.minimum.outer(*flaws))

    def comparability(self, photo: Template, others: Sequence[Template]) -> float:
        """From 0 to 1: whether it and one of the others are clear, and show the same outline.

        Two such photos of one ear hardly ever score low, as those of other poses often do.
        """
        grids = [own.grid for own in others if own.grid]
        if not (self._grid and photo.grid and grids):
            return 0
        shape, every = (self._grid.rows, self._grid.columns), [photo.grid, *grids]
        outlines = np.array([cell_weights(grid, shape).ravel() for grid in every])
        outlines -= outlines.mean(axis=1, keepdims=True)
        outlines /= np.linalg.norm(outlines, axis=1, keepdims=True) + 1e-9
        clear = (1 - self._flaws(every) / _SLIGHT_FLAW).clip(0)
        alike = np.interp(outlines[1:] @ outlines[0], _SAME_OUTLINE, (0, 1))
        return float((alike * np.minimum(clear[0], clear[1:])).max())

    def likeness(self, probe: bytes, grids: Sequence[bytes]) -> Floats:
        assert self._grid
        return ProbeGrid(probe, (self._grid.rows, self._grid.columns)).likeness(grids)

    def _searched(
        self, probes: Sequence[Probe], people: People, rate: float, top: int
    ) -> list[Decision]:
        nearest = people.nearest(_fused(probes), max(top, SHORTLIST))
        if not any(map(self._has_grids, probes)):
            strangers = self._in_search(probes, nearest, self._calibration, len(people))
            outsider = self._calibration.against(Outsider(), strangers)
            return _decisions([own[:top] for own in nearest], rate, strangers, outsider)
        decisions = []
        for probe, found in zip(probes, nearest, strict=True):
            held = self._held(probe, found[:SHORTLIST], people)
            ranked, calibration = self._matched(probe, found[:SHORTLIST], held, len(people))
            # Those who missed the shortlist follow it, in the order of their vectors.
            ranked += [
                Candidate(own.subject, ranked[-1].score - (found[SHORTLIST - 1].score - own.score))
                for own in found[SHORTLIST:]
            ]
            strangers = self._in_search([probe], [ranked], calibration, len(people))
            cases = [
                calibration.against(
                    self._outsider(probe, held, best.subject, _means(held, held)), strangers
                )
                for best in ranked[:1]
            ]
            decisions += _decisions([ranked[:top]], rate, strangers, *cases)
        return decisions

    def _in_search(
        self,
        probes: Sequence[Probe],
        ranked: list[list[Candidate]],
        calibration: Calibration,
        people: int,
    ) -> Strangers:
        best = np.array([[candidate.score for candidate in own[:SHORTLIST]] for own in ranked])
        return calibration.in_search(best, people).sharing([*map(self._unseen_flaw, probes)])

    def _outsider(
        self, probe: Probe, held: Held, subject: str, means: Mapping[str, Rows]
    ) -> Outsider:
        """`means` are the vectors of the shortlist."""
        photos = held.get(subject, ())
        if not any(photo.grid for photo in photos):
            return Outsider()
        rivals = np.array([mean for name, mean in means.items() if name != subject])
        kinship = Probes(_fused([photos])).cosines(rivals).mean() if len(rivals) else 1
        if not (apartness := self._calibration.apartness(float(kinship))):
            return Outsider(0)
        return Outsider(apartness, max(self.comparability(photo, photos) for photo in probe))

    def _unless_mixed(
        self, decision: Decision, probe: Probe, people: People, rate: float
    ) -> Decision:
        """No score is enough for fused photos, if one of them may show somebody else."""
        if len(probe) == 1 or (subject := decision.subject) is None:
            return decision
        enrolled = people.templates([subject])[subject]
        linked = self.linked(probe, subject, enrolled, people, lambda *_: max(rate, _LINK_RATE))
        mixed = len(linked) < len(probe)
        return replace(decision, threshold=1.0, false_match_rate=1.0) if mixed else decision

    def _held(self, probe: Probe, shortlist: list[Candidate], people: People) -> Held:
        """Their photos, if there are grids to match."""
        return (
            people.templates([own.subject for own in shortlist]) if self._has_grids(probe) else {}
        )

    def _matched(
        self, probe: Probe, shortlist: list[Candidate], held: Held, count: int
    ) -> tuple[list[Candidate], Calibration]:
        """The shortlist with its final scores, best first, and the calibration that they have."""
        scores, calibration = {own.subject: own.score for own in shortlist}, self._calibration
        if self._grid and (matched := self._grid_scores(probe, held, scores)):
            calibration = self._grid.calibration
            if len(matched) < len(scores):
                # Someone with no grid gets the score that is as rare as their cosine.
                cosines = self._calibration.in_search(np.array([[*scores.values()]]), count)
                blends = calibration.in_search(
                    -np.sort([[-own for own in matched.values()]]), count
                )
                scores = {name: cosines.translate(own, blends) for name, own in scores.items()}
            scores |= matched
        ranked = sorted(scores.items(), key=lambda pair: (-pair[1], pair[0]))
        return [Candidate(*pair) for pair in ranked], calibration

    def _grid_scores(
        self, probe: Probe, held: Held, cosines: Mapping[str, float]
    ) -> dict[str, float]:
        """For each person with a grid: their best photo's likeness, blended with their cosine."""
        chosen = {name: own for name in held if (own := _nearest_grids(probe, held[name]))}
        if not chosen or not self._grid:
            return {}
        grids = [grid for own in chosen.values() for grid in own]
        counts = [len(own) for own in chosen.values()]
        table = np.array([self.likeness(photo.grid, grids) for photo in probe])
        table = self._blend(table, np.repeat([cosines[name] for name in chosen], counts))
        shared = np.minimum.outer(self._flaws([photo.grid for photo in probe]), self._flaws(grids))
        starts = np.cumsum([0, *counts[:-1]])
        scores = np.maximum.reduceat(_beyond_flaws(table, shared), starts, axis=1).mean(0)
        fair = best_of(scores, counts, self._grid.calibration.spread)
        return dict(zip(chosen, fair.tolist(), strict=True))

    def _from_lesser(self, probes: Sequence[Template], others: Sequence[Template]) -> Floats:
        """Each pair is matched in one fixed direction, so that its order cannot matter."""
        table = np.zeros((len(probes), len(others)), np.float32)
        for row, probe in zip(table, probes, strict=True):
            later = [place for place, other in enumerate(others) if other.grid >= probe.grid]
            for start in range(0, len(later), 64):  # few enough to stay in the cache
                some = later[start : start + 64]
                row[some] = self.likeness(probe.grid, [others[place].grid for place in some])
            row[[place for place in later if others[place].grid == probe.grid]] /= 2
        return table

    def _blend(self, likeness: Floats, cosines: Floats) -> Floats:
        assert self._grid
        return (likeness + self._grid.vector_share * (cosines - likeness)).clip(-1, 1)

    def _flaws(self, grids: Sequence[bytes]) -> Floats:
        assert self._grid
        shape, clear = (len(grids), self._grid.rows * self._grid.columns), self._grid.clear_weight
        weights = cell_weights(b"".join(grids), shape).mean(1) if grids else np.empty(0)
        flaws: Floats = (clear - weights).clip(0) / (clear or 1)
        return flaws

    def _unseen_flaw(self, probe: Probe, *, wary: bool = True) -> float:
        """With no grids, any enrolled photo might share the probe's flaw."""
        if self._has_grids(probe):
            return 0
        return sum(max(photo.flaw, wary * photo.softness) for photo in probe) / len(probe)

    def _has_grids(self, probe: Probe) -> bool:
        return self._grid is not None and all(photo.grid for photo in probe)


def _beyond_flaws(scores: Floats, shared: Floats) -> Floats:
    return lowered(scores, _SHARED_FLAW * shared)


def _decisions(ranked: list[list[Candidate]], rate: float, *cases: Strangers) -> list[Decision]:
    """By the worst of the cases."""
    scores = [own[0].score if own else -1 for own in ranked]
    rates = np.max([case.stated_rate(scores, rate) for case in cases], axis=0)
    thresholds = np.max([case.threshold(rate) for case in cases], axis=0)
    return list(map(Decision, ranked, thresholds.tolist(), rates.tolist()))


def _nearest_grids(probe: Probe, templates: Sequence[Template]) -> list[bytes]:
    usable = [template for template in templates if template.grid]
    if len(usable) > _MOST_PHOTOS:
        cosines = Probes(_vectors(probe)).cosines(_vectors(usable)).max(1)
        usable = [usable[place] for place in np.argsort(-cosines, kind="stable")[:_MOST_PHOTOS]]
    return [template.grid for template in usable]


def _means(held: Held, subjects: Collection[str]) -> dict[str, Rows]:
    photos = {name: own for name, own in held.items() if name in subjects}
    return dict(zip(photos, _fused([*photos.values()]), strict=True)) if photos else {}


def _vectors(templates: Sequence[Template]) -> Rows:
    return np.array([template.vector for template in templates])


def _fused(probes: Sequence[Probe]) -> Rows:
    photos = [template for probe in probes for template in probe]
    return person_rows(_vectors(photos), [len(probe) for probe in probes])
