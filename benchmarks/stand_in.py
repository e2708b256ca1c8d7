"""A model with no network, for testing and timing how a gallery keeps grids and crops.

A photo is the bytes b"PERSON/NUMBER". Even numbers show a left ear and odd ones a right.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from hashlib import sha256, shake_128
from typing import Any

import numpy as np

from earmark import Box, Model, NoEarError, PhotoError
from earmark.recognition.calibration import Calibration
from earmark.recognition.matching import Decision, Matcher, Probe
from earmark.recognition.model import Ear
from earmark.recognition.people import People
from earmark.recognition.templates import Template, quantise

GRID_BYTES, CROP_BYTES = 15_000, 6_000
SHORTLIST = 20


class StandIn(Model):
    """Each version has its own templates. The second finds no ear in photos numbered from 90."""

    def __init__(self, content: bytes) -> None:
        super().__init__(content)
        self.matcher: Any = _GridChecker(self.matcher)

    @classmethod
    def version(cls, number: int) -> StandIn:
        bundle = Model.load().bundle
        bare = {
            "embedder": b"",
            "weights": b"",
            "locator": None,
            "trained_on": [],
            "validated_on": [],
        }
        bare["calibration"] = Calibration(level=0.05, spread=0.1)
        return cls(replace(bundle, card=str(number), dimensions=384 - 128 * number, **bare).pack())

    def try_ears(self, photos: Iterable[Any], **options: Any) -> Iterator[Ear | PhotoError]:
        for photo in photos:
            name = bytes(photo).partition(b"\n")[0]
            person, number = name.split(b"/")
            if int(number) >= 90 and self.bundle.card == "2":
                yield NoEarError(name.decode(), "no ear was found")
                continue
            side = ("left", "right")[int(number) % 2]
            ear = self._noise(person) + 0.6 * self._noise(person + side.encode())
            vector = ear + 0.4 * self._noise(name)
            row = quantise(vector[None])[0]
            yield _Ear(name, Template(row, _grid_for(row), side))

    def _noise(self, seed: bytes) -> np.ndarray:
        number = int.from_bytes(sha256(self.bundle.card.encode() + seed).digest()[:8])
        return np.random.default_rng(number).standard_normal(self.dimensions, np.float32)


def crop_of(photo: bytes) -> bytes:
    return (photo + b"\n").ljust(CROP_BYTES, b".")


def _grid_for(vector: np.ndarray) -> bytes:
    return shake_128(vector.tobytes()).digest(40) * (GRID_BYTES // 40)


class _Ear(Ear):
    box, alone, sharpness, template = Box(0, 0, 100, 160), True, 1e9, None

    def __init__(self, name: bytes, template: Template) -> None:
        vars(self).update(photo=name.decode(), template=template, side=template.side)

    def crop(self) -> bytes:
        return crop_of(self.photo.encode())


class _GridChecker:
    """Reads the shortlist's grids, checks that each is its vector's, and decides on the vectors."""

    def __init__(self, matcher: Matcher) -> None:
        self._matcher = matcher

    def identify(self, probes: Sequence[Probe], people: People, *rest: Any) -> list[Decision]:
        bare = list(map(_bare, probes))
        decisions = self._matcher.identify(bare, _Bare(people), rest[0], max(SHORTLIST, *rest[1:]))
        for decision in decisions:
            _Bare(people).templates([own.subject for own in decision.candidates[:SHORTLIST]])
        return [replace(own, candidates=own.candidates[: rest[1]]) for own in decisions]

    def verify(self, probe: Probe, subject: str, people: People, rate: float) -> Decision:
        return self._matcher.verify(_bare(probe), subject, _Bare(people), rate)

    def linked(
        self, photos: Probe, subject: str, group: Probe, people: People, rate: Any
    ) -> list[int]:
        return self._matcher.linked(_bare(photos), subject, _bare(group), _Bare(people), rate)

    def comparability(self, photo: Template, others: Probe) -> float:
        return 0


class _Bare:
    def __init__(self, people: People) -> None:
        self._people, self.nearest = people, people.nearest

    def __len__(self) -> int:
        return len(self._people)

    def templates(self, subjects: Any) -> dict[str, list[Template]]:
        return {subject: _bare(own) for subject, own in self._people.templates(subjects).items()}


def _bare(templates: Probe) -> list[Template]:
    assert all(own.grid in (b"", _grid_for(own.vector)) for own in templates)
    return [own._replace(grid=b"") for own in templates]
