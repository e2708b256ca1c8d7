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
from earmark.gallery.screen import Screen
from earmark.gallery.segments import Segment
from earmark.recognition.people import Candidate
from earmark.recognition.templates import Probes, Rows, Scores

_PROBES_AT_ONCE = 1024
_HELD_AT_ONCE, _STREAMED_AT_ONCE = 64, 4  # segments, for one probe
_WORTH_SCREENING = 8  # probes
_WORTH_THREADS = 100_000  # scores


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


def best_people(index: Index, probes: Rows, top: int) -> list[list[Candidate]]:
    """For each probe, best first. Ties go by name, so a rebuilt index gives the same answer."""
    batches = (probes[start:][:_PROBES_AT_ONCE] for start in range(0, len(probes), _PROBES_AT_ONCE))
    return [found for batch in batches for found in _search(index, Probes(batch), top)]


def _search(index: Index, probes: Probes, top: int) -> list[list[Candidate]]:
    if index.resident and index.people * probes.count > _WORTH_THREADS:
        segments, threads = list(index.scan()), os.cpu_count() or 1
        own, *others = (segments[thread::threads] for thread in range(threads))
        with ThreadPoolExecutor(threads) as pool:
            helped = pool.map(partial(_scan, probes, top, _HELD_AT_ONCE), others)
            scans = [_scan(probes, top, _HELD_AT_ONCE, own), *helped]
    else:
        scans = [_scan(probes, top, _STREAMED_AT_ONCE, index.scan())]
    _, floor = _leading(np.concatenate([leaders for leaders, _ in scans]), top)

    found: list[list[tuple[float, str]]] = [[] for _ in range(probes.count)]
    for contenders in (block for _, blocks in scans for block in blocks):
        for probe, score, name in contenders.reaching(floor):
            found[probe].append((-score, name))
    return [[Candidate(name, -score) for score, name in sorted(own)[:top]] for own in found]


def _scan(
    probes: Probes, top: int, at_once: int, segments: Iterable[Segment]
) -> tuple[Scores, list[Contenders]]:
    leaders, floor = _leading(np.empty((0, probes.count), np.float32), top)
    screen = Screen(probes) if probes.count >= _WORTH_SCREENING else None
    contenders, waiting = [], iter(segments)
    # Threads trade the interpreter's lock at every NumPy call, so each call must do plenty.
    at_once = 1 if screen else max(at_once // probes.count, 1)
    while block := list(islice(waiting, at_once)):
        inverses, parts = [own.inverses for own in block], [own.rows for own in block]
        if screen and (places := screen.passing(parts[0], inverses[0], floor)) is not None:
            rows, which = np.divmod(places, probes.count)
            scores = probes.paired(parts[0][rows], inverses[0][rows], which)
        else:
            table = probes.in_blocks(parts, np.concatenate(inverses))
            if len(leaders) < top:
                _, floor = _leading(table, top)
            rows, which = np.divmod(np.flatnonzero(table >= floor), probes.count)
            scores = table[rows, which]
        if len(scores):
            newcomers = _by_probe(scores, which, probes.count)
            leaders, floor = _leading(np.concatenate([leaders, newcomers]), top)
            rolls, starts = [own.roll for own in block], np.cumsum([0, *map(len, parts)])
            kept = scores >= floor[which]
            contenders.append(Contenders(rolls, starts, rows[kept], which[kept], scores[kept]))
    return leaders, contenders


def _by_probe(scores: Scores, which: np.ndarray, probes: int) -> Scores:
    """A column for each probe, padded with −∞."""
    order = np.argsort(which)
    which = which[order]
    places = np.arange(len(which)) - np.searchsorted(which, which)
    columns = np.full((places.max() + 1, probes), -np.inf, np.float32)
    columns[places, which] = scores[order]
    return columns


def _leading(scores: Scores, top: int) -> tuple[Scores, Scores]:
    """Each probe's `top` best scores, and the least that another needs to join them."""
    if len(scores) < top:
        return scores, np.full(scores.shape[1], -np.inf, np.float32)
    leaders = np.partition(scores, -top, axis=0)[-top:]
    return leaders, leaders[0]
