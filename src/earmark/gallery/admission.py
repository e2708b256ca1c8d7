"""Which ears may be enrolled. A poor or wrong template spoils every later decision."""

from collections.abc import Collection, Sequence
from enum import StrEnum

import numpy as np

from earmark.errors import InputError, RefusedError
from earmark.recognition.calibration import RIVALS, Calibration
from earmark.recognition.model import Ear
from earmark.recognition.people import Candidate
from earmark.recognition.quality import LEAST_SHARPNESS, SHORTEST_EAR
from earmark.subjects import name_key

_CONFIDENT = 0.001  # the share of newcomers' photos that may be taken for someone else's


class Refusal(StrEnum):
    SMALL = "small"
    BLURRED = "blurred"
    AMBIGUOUS = "ambiguous"
    DUPLICATE = "duplicate"


def allowed(allow: str | Collection[str], force: bool) -> set[Refusal]:
    try:
        chosen = set(map(Refusal, [allow] if isinstance(allow, str) else allow))
    except ValueError as error:
        raise InputError(f"allow takes {', '.join(Refusal)}") from error
    return set(Refusal) if force else chosen


def flaw(ear: Ear, allow: Collection[Refusal]) -> RefusedError | None:
    """What is wrong with the photo itself."""
    length = max(ear.box.width, ear.box.height)
    if not ear.alone and Refusal.AMBIGUOUS not in allow:
        return _refusal(ear, Refusal.AMBIGUOUS, "it may show several people's ears; crop it to one")
    if length < SHORTEST_EAR:  # and so it is blurred too, which needs no second override
        cause = f"the ear is too small ({length} pixels long, of {SHORTEST_EAR} needed); go closer"
        return None if Refusal.SMALL in allow else _refusal(ear, Refusal.SMALL, cause)
    if ear.sharpness < LEAST_SHARPNESS and Refusal.BLURRED not in allow:
        return _refusal(ear, Refusal.BLURRED, "the ear is too blurred; take a sharper photo")
    return None


class Newcomers:
    """The people of one write, so that each ear is also compared with those before it."""

    def __init__(self, most: int, dimensions: int, enrolled: int, calibration: Calibration) -> None:
        self._enrolled, self._calibration = enrolled, calibration
        self._rows: dict[str, int] = {}
        self._names: list[str] = []
        self._sums, self._means = np.zeros((2, most, dimensions), np.float32)

    def admit(self, name: str, ear: Ear, in_gallery: Sequence[Candidate]) -> RefusedError | None:
        """`in_gallery` holds the ear's best matches among those who are enrolled already."""
        scores = self._means[: len(self._names)] @ ear.vector
        near = [Candidate(self._names[row], scores[row]) for row in np.argsort(-scores)[:RIVALS]]
        best: dict[str, Candidate] = {}
        for candidate in sorted([*in_gallery, *near], key=lambda candidate: -candidate.score):
            best.setdefault(name_key(candidate.subject), candidate)
        key, ranked = name_key(name), list(best.values())
        if ranked and next(iter(best)) != key:
            strangers = self._calibration.in_search(
                np.array([[candidate.score for candidate in ranked]]),
                self._enrolled + len(self._names) - (len(in_gallery) + len(near) - len(best)),
            )
            if ranked[0].score > strangers.threshold(_CONFIDENT).item():
                cause = f"the ear matches {ranked[0].subject}, who is enrolled; check the name"
                return _refusal(ear, Refusal.DUPLICATE, cause)
        if (row := self._rows.setdefault(key, len(self._names))) == len(self._names):
            self._names.append(name)
        self._sums[row] += ear.vector
        self._means[row] = self._sums[row] / np.linalg.norm(self._sums[row])
        return None


def _refusal(ear: Ear, reason: Refusal, cause: str) -> RefusedError:
    return RefusedError(ear.photo, f"{cause}, or use --allow {reason}", reason.value)
