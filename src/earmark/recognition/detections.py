"""Ears that were found, and which of them a photo is about."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from earmark.anatomy import Side

_ON_ITS_SIDE = (0.78, 0.82), (0.7, 1)  # how far each score is trusted; London's eyes reach 0.77
_LEAST_TURNS = 75  # degrees, summed over a head's two ears; London's reach 94 from the front


class Box(NamedTuple):
    """Where the ear is, in pixels of the upright photo."""

    x: int
    y: int
    width: int
    height: int

    @property
    def corners(self) -> tuple[int, int, int, int]:
        return self.x, self.y, self.x + self.width, self.y + self.height

    def overlaps(self, other: Box) -> bool:
        """Whether they share at least a third of the larger."""
        both = self.corners, other.corners
        width, height = (
            max(min(own[axis + 2] for own in both) - max(own[axis] for own in both), 0)
            for axis in (0, 1)
        )
        return 3 * width * height >= max(self.width * self.height, other.width * other.height)


@dataclass(frozen=True)
class Detection:
    box: Box
    score: float
    side: Side | None = None
    turn: float | None = None  # of the head, in degrees: 0 in profile, and 90 facing the camera
    usable: bool = True  # whether enough of the ear shows to recognise it by
    landmarks: dict[str, tuple[float, float]] = field(default_factory=dict)
    frame: list[list[float]] | None = None  # as `earmark.anatomy` defines it
    shown: float = 1  # the share of the ear that is bare

    @property
    def roll(self) -> float:
        """In degrees from upright."""
        return math.degrees(math.atan2(self.frame[0][1], self.frame[1][1])) if self.frame else 0

    @property
    def credence(self) -> float:
        """The score, but less if it is doubtful and on its side, as eyes and mouths lie."""
        on_its_side = 45 < abs(self.roll) < 135
        return self.score * (float(np.interp(self.score, *_ON_ITS_SIDE)) if on_its_side else 1)


def main_ear(found: Sequence[Detection]) -> tuple[Detection, bool]:
    """The nearest of the clear ears, and whether it is plain that no other person is meant."""
    best = max(ear.credence for ear in found)
    clear = [ear for ear in found if ear.credence >= 0.75 * best]
    main = max(clear, key=lambda ear: max(ear.box[2:]) * min(ear.box[2:]) ** 0.5)
    length = max(main.box[2:])
    rivals = [ear for ear in clear if ear is not main and max(ear.box[2:]) > 0.6 * length]
    return main, len(rivals) < 2 and all(_one_head(main, ear) for ear in rivals)


def _one_head(first: Detection, second: Detection) -> bool:
    """Seen from the front, a head shows its right ear, and level with it its left ear."""
    one, other = sorted((first, second), key=lambda ear: ear.box.x)
    length = first.box.height
    near = abs(one.box.y - other.box.y) < 0.6 * length and other.box.x - one.box.x < 3.5 * length
    # Two ears in profile are two heads', however they lie.
    frontal = one.turn is None or other.turn is None or one.turn + other.turn > _LEAST_TURNS
    return near and frontal and one.side != "left" and other.side != "right"
