"""Exact search: every probe against every enrolled person."""

import numpy as np

from earmark.gallery.index import Index
from earmark.gallery.results import Candidate, Identification
from earmark.recognition.calibration import RIVALS, Calibration
from earmark.recognition.templates import Probes, Rows

_PROBES_AT_ONCE = 1024


def identify_rows(
    probes: Rows, top: int, calibration: Calibration, index: Index
) -> list[Identification]:
    ranked = _best_people(index, probes, max(top, RIVALS + 1))
    if not ranked:
        return []
    best = np.array([[candidate.score for candidate in own] for own in ranked])
    thresholds = calibration.search_threshold(best, index.people, index.policy.search_rate).tolist()
    return [
        Identification(None, _named(own, threshold), None, own[:top], threshold)
        for own, threshold in zip(ranked, thresholds, strict=True)
    ]


def check_claim(
    name: str, probe: Rows, calibration: Calibration, index: Index
) -> tuple[str, float, float]:
    """The claimed person's name as enrolled, their score, and the threshold."""
    segment, row = index.locate(name)
    name, score = segment.names()[row], Probes(probe).cosines(segment.rows[row : row + 1]).item()
    [ranked] = _best_people(index, probe, RIVALS + 1)
    rivals = np.array([[candidate.score for candidate in ranked if candidate.subject != name]])
    threshold = calibration.verify_threshold(rivals, index.people, index.policy.verify_rate)
    return name, min(score, 1.0), threshold.item()


def _named(ranked: list[Candidate], threshold: float) -> str | None:
    return ranked[0].subject if ranked and ranked[0].score > threshold else None


def _best_people(index: Index, probes: Rows, top: int) -> list[list[Candidate]]:
    """For each probe, best first. Ties go by name, so a rebuilt index gives the same answer."""
    batches = (probes[start:][:_PROBES_AT_ONCE] for start in range(0, len(probes), _PROBES_AT_ONCE))
    return [found for batch in batches for found in _search(index, Probes(batch), top)]


def _search(index: Index, probes: Probes, top: int) -> list[list[Candidate]]:
    leaders = np.empty((0, probes.count), np.float32)
    floor = np.full(probes.count, -np.inf, np.float32)  # each probe's top-th score so far
    contenders = []
    for segment in index.scan():
        scores = probes.cosines(segment.rows, segment.inverses)
        rows = np.flatnonzero((scores >= floor).any(axis=1))
        if len(rows):
            scores = scores[rows]
            leaders = np.concatenate([leaders, scores])
            if len(leaders) >= top:
                leaders = np.partition(leaders, -top, axis=0)[-top:]
                floor = leaders[0]
            at, probe = np.nonzero(scores >= floor)
            contenders.append((segment.roll, rows[at], probe, scores[at, probe]))

    found: list[list[tuple[float, str]]] = [[] for _ in range(probes.count)]
    for roll, rows, probe, scores in contenders:
        if (final := scores >= floor[probe]).any():
            names = roll.split(b"\n")
            for row, asker, score in zip(rows[final], probe[final], scores[final], strict=True):
                found[asker].append((-min(float(score), 1.0), names[row].decode()))
    return [[Candidate(name, -score) for score, name in sorted(own)[:top]] for own in found]
