"""Exact search: every probe against every enrolled person."""

import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from earmark.gallery.index import Index
from earmark.gallery.results import Candidate, Identification, Verification
from earmark.gallery.segments import Segment
from earmark.recognition.calibration import RIVALS, Calibration
from earmark.recognition.model import Ear
from earmark.recognition.templates import Probes, Rows, Scores, quantise

_PROBES_AT_ONCE = 1024
_SEGMENTS_AT_ONCE = 16  # for one probe
_WORTH_THREADS = 100_000  # scores
_ROUNDING = np.float32(1e-6)


class Contenders(NamedTuple):
    """The scores in a block of segments that were among the best when they were seen."""

    rolls: list[bytes]
    starts: np.ndarray  # each segment's first row in the block
    rows: np.ndarray  # ascending
    probes: np.ndarray
    scores: Scores

    def reaching(self, floor: Scores) -> Iterator[tuple[int, float, str]]:
        """Probe, score and name. Only here are names looked up, as few scores last."""
        final = self.scores >= floor[self.probes]
        segments = np.searchsorted(self.starts, self.rows[final], side="right") - 1
        rows = self.rows[final] - self.starts[segments]
        columns = segments, rows, self.probes[final], self.scores[final].clip(max=1)
        finalists = zip(*(column.tolist() for column in columns), strict=True)
        for segment, own in groupby(finalists, itemgetter(0)):
            roll = self.rolls[segment]
            ends = np.flatnonzero(np.frombuffer(b"\n%b\n" % roll, np.uint8) == ord("\n"))
            for _, row, probe, score in own:
                yield probe, score, roll[ends[row] : ends[row + 1] - 1].decode()


def identify_rows(
    probes: Rows, top: int, calibration: Calibration, rate: float | None, index: Index
) -> list[Identification]:
    ranked = _best_people(index, probes, max(top, RIVALS + 1))
    if not ranked:
        return []
    best = np.array([[candidate.score for candidate in own] for own in ranked])
    strangers = calibration.in_search(best, index.people)
    thresholds = strangers.threshold(rate or index.policy.search_rate).tolist()
    rates = strangers.rate(best.max(axis=1, initial=-1)).tolist()
    return [
        Identification(None, _named(own, threshold), None, own[:top], threshold, estimate)
        for own, threshold, estimate in zip(ranked, thresholds, rates, strict=True)
    ]


def check_claim(
    name: str, ear: Ear, calibration: Calibration, rate: float | None, index: Index
) -> Verification:
    (segment, row), probe = index.locate(name), quantise(ear.template[None])
    name = segment.names()[row]
    score = min(Probes(probe).cosines(segment.rows[row : row + 1]).item(), 1.0)
    [ranked] = _best_people(index, probe, RIVALS + 1)
    rivals = np.array([[candidate.score for candidate in ranked if candidate.subject != name]])
    strangers = calibration.in_claim(rivals, index.people)
    threshold = strangers.threshold(rate or index.policy.verify_rate).item()
    estimate = strangers.rate([score]).item()
    return Verification(ear.photo, name, score > threshold, ear.box, score, threshold, estimate)


def _named(ranked: list[Candidate], threshold: float) -> str | None:
    return ranked[0].subject if ranked and ranked[0].score > threshold else None


def _best_people(index: Index, probes: Rows, top: int) -> list[list[Candidate]]:
    """For each probe, best first. Ties go by name, so a rebuilt index gives the same answer."""
    batches = (probes[start:][:_PROBES_AT_ONCE] for start in range(0, len(probes), _PROBES_AT_ONCE))
    return [found for batch in batches for found in _search(index, Probes(batch), top)]


def _search(index: Index, probes: Probes, top: int) -> list[list[Candidate]]:
    if index.resident and index.people * probes.count > _WORTH_THREADS:
        segments, threads = list(index.scan()), os.cpu_count() or 1
        with ThreadPoolExecutor(threads) as pool:
            shares = [segments[thread::threads] for thread in range(threads)]
            scans = list(pool.map(partial(_scan, probes, top), shares))
    else:
        scans = [_scan(probes, top, index.scan())]
    _, floor = _leading(np.concatenate([leaders for leaders, _ in scans]), top)

    found: list[list[tuple[float, str]]] = [[] for _ in range(probes.count)]
    for contenders in (block for _, blocks in scans for block in blocks):
        for probe, score, name in contenders.reaching(floor):
            found[probe].append((-score, name))
    return [[Candidate(name, -score) for score, name in sorted(own)[:top]] for own in found]


def _scan(probes: Probes, top: int, segments: Iterable[Segment]) -> tuple[Scores, list[Contenders]]:
    leaders, floor = _leading(np.empty((0, probes.count), np.float32), top)
    bar, contenders, waiting = floor, [], iter(segments)
    # Threads trade the interpreter's lock at every NumPy call, so each call must do plenty.
    while block := list(islice(waiting, max(_SEGMENTS_AT_ONCE // probes.count, 1))):
        inverses = np.concatenate([segment.inverses for segment in block])
        projections = probes.projections([segment.rows for segment in block], inverses)
        if len(high := np.flatnonzero(projections >= bar)):
            rows = high // probes.count
            rows = rows[np.diff(rows, prepend=-1) > 0]
            scores = projections[rows] * probes.inverses
            leaders, floor = _leading(np.concatenate([leaders, scores]), top)
            bar = (floor - _ROUNDING) / probes.inverses
            at, probe = np.nonzero(scores >= floor)
            rolls = [segment.roll for segment in block]
            starts = np.cumsum([0, *map(len, block)])
            contenders.append(Contenders(rolls, starts, rows[at], probe, scores[at, probe]))
    return leaders, contenders


def _leading(scores: Scores, top: int) -> tuple[Scores, Scores]:
    """Each probe's `top` best scores, and the least that another needs to join them."""
    if len(scores) < top:
        return scores, np.full(scores.shape[1], -np.inf, np.float32)
    leaders = np.partition(scores, -top, axis=0)[-top:]
    return leaders, leaders[0]
