"""The best people for each probe: from the scores of every row, or of those that pass a screen."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import batched, chain, islice, repeat
from typing import NamedTuple

import numpy as np

from earmark.gallery.index.index import Index
from earmark.gallery.index.screen import Screen
from earmark.gallery.index.segments import Roll, Searchable
from earmark.recognition.cores import cores
from earmark.recognition.people import Candidate
from earmark.recognition.templates import Probes, Rows, Scores

_PROBES_AT_ONCE = 1024
_HELD_AT_ONCE, _STREAMED_AT_ONCE = 64, 4  # segments, for one probe
_WORTH_THREADS = 100_000  # scores
_MOST_SCREENERS = 2  # threads; their NumPy calls are so short that more would wait for each other


class Contenders(NamedTuple):
    """The scores in a block of segments that were among the best when they were seen."""

    names: list[tuple[Roll, np.ndarray]]  # each segment's subjects, and the owner of each row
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
        for segment, row, probe, score in zip(*(own.tolist() for own in columns), strict=True):
            subjects, owners = self.names[segment]
            yield probe, score, subjects[owners[row]]


def best_people(
    index: Index, probes: Rows, top: int, today: int, screen: Screen | None = None
) -> list[list[Candidate]]:
    """For each probe, distinct people who have not expired, by their best row, best first.

    Ties go by name, so a rebuilt index gives the same answer.
    """
    top_rows = top * max(index.most_rows, 1)
    found = _screened(screen, probes, top_rows) if screen else [None] * len(probes)
    left = probes[[rows is None for rows in found]]
    exact = chain.from_iterable(
        _best_rows(index, Probes(left[start : start + _PROBES_AT_ONCE]), top_rows, today)
        for start in range(0, len(left), _PROBES_AT_ONCE)
    )
    return [_distinct(next(exact) if rows is None else rows, top) for rows in found]


def _screened(screen: Screen, probes: Rows, top: int) -> list[list[tuple[float, str]] | None]:
    if len(probes) == 1:
        return [screen.best_rows(probes[0], top)]
    with ThreadPoolExecutor(min(cores(), _MOST_SCREENERS)) as pool:
        return list(pool.map(screen.best_rows, probes, repeat(top)))


def _distinct(rows: list[tuple[float, str]], top: int) -> list[Candidate]:
    best: dict[str, float] = {}
    for score, name in sorted(rows):
        best.setdefault(name, -score)
    return [Candidate(*person) for person in islice(best.items(), top)]


def _best_rows(index: Index, probes: Probes, top: int, today: int) -> list[list[tuple[float, str]]]:
    """For each probe, the negated score and the owner of at least its `top` best rows."""
    every = index.searchable(today)
    if index.resident and index.people * probes.count > _WORTH_THREADS:
        segments, threads = list(every), cores()
        own, *others = (segments[thread::threads] for thread in range(threads))
        with ThreadPoolExecutor(threads) as pool:
            helped = pool.map(partial(_scan, probes, top, _HELD_AT_ONCE), others)
            scans = [_scan(probes, top, _HELD_AT_ONCE, own), *helped]
    else:
        scans = [_scan(probes, top, _STREAMED_AT_ONCE, every)]
    _, floor = _leading(np.concatenate([leaders for leaders, _ in scans]), top)

    found: list[list[tuple[float, str]]] = [[] for _ in range(probes.count)]
    for contenders in (block for _, blocks in scans for block in blocks):
        for probe, score, name in contenders.reaching(floor):
            found[probe].append((-score, name))
    return found


def _scan(
    probes: Probes, top: int, at_once: int, segments: Iterable[Searchable]
) -> tuple[Scores, list[Contenders]]:
    leaders, floor = _leading(np.empty((0, probes.count), np.float32), top)
    contenders = []
    # Threads trade the interpreter's lock at every NumPy call, so each call must do plenty.
    for block in batched(segments, max(at_once // probes.count, 1)):
        inverses, parts = [own.inverses for own in block], [own.rows for own in block]
        table = probes.in_blocks(parts, np.concatenate(inverses))
        if len(leaders) < top:
            _, floor = _leading(table, top)
        rows, which = np.divmod(np.flatnonzero(table >= floor), probes.count)
        if len(scores := table[rows, which]):
            newcomers = _by_probe(scores, which, probes.count)
            leaders, floor = _leading(np.concatenate([leaders, newcomers]), top)
            names = [(own.subjects, own.owners) for own in block]
            starts = np.cumsum([0, *map(len, parts)])
            kept = scores >= floor[which]
            contenders.append(Contenders(names, starts, rows[kept], which[kept], scores[kept]))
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
