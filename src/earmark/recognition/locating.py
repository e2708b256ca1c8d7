"""Finding ears: a look at the whole photo proposes them, and a close look at each checks it."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps

from earmark.anatomy import (
    LANDMARKS,
    OUTLINE,
    POINTS,
    Floats,
    compose,
    fit_frame,
    length_of,
    project,
    side_of,
    window,
)
from earmark.recognition import cells
from earmark.recognition.aligning import cut, mean_colour, shrunk, upright
from earmark.recognition.bundle import LocatorPart
from earmark.recognition.detections import Box, Detection
from earmark.recognition.runtime import Graph
from earmark.recognition.scaling import ScaledPhoto

_LOOKS = (160, 352, 800, 1600)  # the photo's longer side, in each look that is needed
GLANCE = 64  # the same, in the look that a new locator takes before them
_SURE_LENGTH = 20  # in a look: any ear that is nearly as large has been proposed too
_PROPOSAL, _GLIMPSE, _SURE_SCORE = 0.15, 0.3, 0.6
_PLAIN_SCORE = 0.83  # most clean ears reach it, and hardly any negative does
_MOST_PROPOSALS, _MOST_CLOSE_LOOKS = 8, 3
_CLOSE_SIZE, _CLOSE_LENGTH = (96, 128), 96
_CLOSE_WINDOW = window(_CLOSE_SIZE, (1, 4 / 3))
_CLEAR_DOUBT, _DOUBT_SCALE = 0.11, 0.16  # a plain ear's cells expect errors of about the first
_LEAST_LENGTH = 12  # pixels; any blob that small could be an ear
_EAR_AREA = 1.55  # in ear coordinates
_LEAST_SHOWN, _MOST_TURN = 0.5, 72
_LARGE_PIXELS = 200_000
_one_large_look = threading.Lock()  # the largest takes 400 MB


class _Guess(NamedTuple):
    frame: Floats
    score: float
    turn: float = 0
    shown: float = 0  # the share of the ear that is bare
    landmarks: Floats = POINTS


class Locator:
    def __init__(self, part: LocatorPart, *, wide: bool = False) -> None:
        self._part, self._graph = part, Graph(part.graph, part.weights, wide=wide)

    def __call__(self, source: ScaledPhoto, looks: int = len(_LOOKS)) -> list[Detection]:
        """Best first. Smaller ears are sought only while no larger one is sure.

        Fewer `looks` are quicker, and miss the smallest.
        """
        return self._search(source, _LOOKS[:looks])

    def nearest(self, source: ScaledPhoto) -> list[Detection]:
        """The same, but a glance finds a close-up's ear, and passes over far smaller ones."""
        return self._search(source, (self._part.glance, *_LOOKS) if self._part.glance else _LOOKS)

    def _search(self, source: ScaledPhoto, looks: Sequence[int]) -> list[Detection]:
        found: list[_Guess] = []
        longest = max(source.photo.size)
        for look in looks:
            proposals = self._proposals(source, look)
            if look < _LOOKS[0] and _largest(proposals, _GLIMPSE) * look / longest < _SURE_LENGTH:
                continue  # the next look will propose them better
            for proposal in proposals:
                if not any(_overlap(proposal, ear) and ear.score > _SURE_SCORE for ear in found):
                    found.append(self._look_closely(source, proposal))
            if look >= longest or _largest(found, _SURE_SCORE) * look / longest >= _SURE_LENGTH:
                break
        found = [ear for ear in found if length_of(ear.frame) >= _LEAST_LENGTH]
        ears = _distinct([ear for ear in found if ear.score >= self._part.threshold])
        return [_detection(ear, source.photo.size) for ear in ears]

    def follow(self, source: ScaledPhoto, ear: Detection) -> Detection | None:
        """The same ear in a video's next frame, from one close look where it was."""
        seen = self._look_closely(source, _Guess(np.array(ear.frame), ear.score))
        return _detection(seen, source.photo.size) if seen.score >= self._part.threshold else None

    def in_crop(self, source: ScaledPhoto) -> list[Detection]:
        """The one ear of a photo that is said to be a crop of it, unless there is plainly none."""
        width, height = source.photo.size
        least = 0.3 * max(width, height)
        found = [
            self._look_closely(source, proposal)
            for proposal in self._proposals(source, _LOOKS[0])[:1]
            if length_of(proposal.frame) > least
        ]
        if not found or found[0].score < _SURE_SCORE:
            found.append(self._look_closely(source, _filling(Box(0, 0, width, height), 0.9)))
        best = max(found, key=lambda ear: ear.score)
        plausible = best.score >= self._part.crop_threshold and length_of(best.frame) > least
        return [_detection(best, (width, height))] if plausible else []

    def in_box(self, source: ScaledPhoto, box: Box) -> list[Detection]:
        """The ear that something else has boxed, unless there is plainly none."""
        seen = self._look_closely(source, _filling(box, 1))
        plausible = seen.score >= self._part.crop_threshold
        return [_detection(seen, source.photo.size)] if plausible else []

    def _proposals(self, source: ScaledPhoto, look: int) -> list[_Guess]:
        scale = look / max(source.photo.size)
        photo = source.at(0.9 * scale)
        size = np.rint(np.multiply(photo.size, scale)).clip(1).astype(int)
        small = shrunk(photo.image, tuple(size.tolist()))
        padded = -(-size // 32) * 32
        mean = mean_colour(small)
        page, corner = Image.new("RGB", tuple(padded.tolist()), mean), (padded - size) // 2
        page.paste(small, tuple(corner.tolist()))
        to_photo = np.column_stack([np.eye(2), -corner]) * (photo.size / size)[:, None]
        guesses = _peaks(*self._cells(page))
        return [guess._replace(frame=compose(to_photo, guess.frame)) for guess in guesses]

    def _look_closely(self, source: ScaledPhoto, guess: _Guess) -> _Guess:
        """Repeated from what it finds, until the ear is upright and in the middle."""
        for _ in range(_MOST_CLOSE_LOOKS):
            to_photo = compose(upright(guess.frame), _CLOSE_WINDOW)
            photo = source.at(0.8 * _CLOSE_LENGTH / length_of(guess.frame))
            seen = _close_guess(*self._cells(view := cut(photo, to_photo, _CLOSE_SIZE)))
            guess = seen._replace(
                frame=compose(to_photo, seen.frame), landmarks=project(to_photo, seen.landmarks)
            )
            ends = project(compose(_CLOSE_WINDOW, seen.frame), np.array([(0, -1), (0, 1)]))
            if np.abs(ends - [(0, -1), (0, 1)]).max() < 0.22 or guess.score < 0.05:
                break
        return guess._replace(score=0) if self._is_negative(view, guess.score) else guess

    def _is_negative(self, view: Image.Image, score: float) -> bool:
        """Negatives of different ears look alike. Inverted again, they look more like an ear."""
        doubtful = self._part.crop_threshold <= score < _PLAIN_SCORE
        return doubtful and _close_guess(*self._cells(ImageOps.invert(view))).score > score

    def _cells(self, image: Image.Image) -> tuple[Floats, Floats]:
        """What the network says of each cell, and each cell's pixel."""
        with _one_large_look if image.width * image.height > _LARGE_PIXELS else nullcontext():
            [said] = self._graph(np.asarray(image)[None])
        return said.reshape(-1, said.shape[2]), _cell_pixels(*said.shape[:2])


@lru_cache(maxsize=8)
def _cell_pixels(rows: int, columns: int) -> Floats:
    row, column = np.indices((rows, columns)).reshape(2, -1)
    return (np.column_stack([column, row]) + 0.5) * cells.STRIDE


def _largest(guesses: list[_Guess], least_score: float) -> float:
    return max((length_of(own.frame) for own in guesses if own.score > least_score), default=0)


def _filling(box: Box, share: float) -> _Guess:
    """An upright ear in the middle of the box."""
    half, x, y = share * box.height / 2, box.x + box.width / 2, box.y + box.height / 2
    return _Guess(np.array([[half, 0, x], [0, half, y]]), 0)


def _peaks(said: Floats, pixels: Floats) -> list[_Guess]:
    logits = said[:, cells.CENTRE]
    likely = np.argsort(-logits)[: np.count_nonzero(_sigmoid(logits) > _PROPOSAL)]
    guesses: list[_Guess] = []
    while len(likely) and len(guesses) < _MOST_PROPOSALS:
        guesses.append(guess := _cell_guess(said[likely[0]], pixels[likely[0]]))
        gaps = np.linalg.norm(pixels[likely[1:]] - guess.frame[:, 2], axis=1)
        likely = likely[1:][gaps > max(0.5 * length_of(guess.frame), 1.5 * cells.STRIDE)]
    return guesses


def _cell_guess(said: Floats, pixel: Floats) -> _Guess:
    half = cells.TYPICAL_LENGTH * np.exp(said[cells.LENGTH].clip(-3, 2)) / 2
    across, down = half * said[cells.DOWN] / (np.hypot(*said[cells.DOWN]) + 1e-6) + (0, 1e-3)
    x, y = pixel + said[cells.OFFSET] * half / 2
    turn = float(said[cells.TURN])
    width = np.sign(said[cells.RIGHT] + 1e-9) * np.interp(turn, [0.3, 1], [1, 0.45])
    frame = np.array([[down * width, across, x], [-across * width, down, y]])
    return _Guess(frame, float(_sigmoid(said[cells.CENTRE])), 90 * turn)


def _close_guess(said: Floats, pixels: Floats) -> _Guess:
    """The frame that best fits the cells' ear coordinates, held a little to the centre's guess."""
    off_centre = np.linalg.norm(pixels - np.divide(_CLOSE_SIZE, 2), axis=1) > _CLOSE_LENGTH / 3
    best = np.argmax(said[:, cells.CENTRE] - 99 * off_centre)
    guess = _cell_guess(said[best], pixels[best])
    shown, places = _sigmoid(said[:, cells.SHOWN]), said[:, cells.PLACE]
    weights = shown**2 * np.exp(-said[:, cells.DOUBT]).clip(max=3)
    frame = guess.frame
    for tolerance in (0.5, 0.15):
        errors = (pixels - project(frame, places)) / (length_of(frame) / 2)
        trusted = weights / (1 + np.square(errors).sum(1) / tolerance**2)
        frame = fit_frame(
            np.vstack([places, POINTS]),
            np.vstack([pixels, project(guess.frame, POINTS)]),
            np.append(trusted, np.full(len(POINTS), 0.1)),
        )
    # Each landmark follows the cells around it, as an ear is not quite the average one.
    across, down = np.square((POINTS.T[..., None] - places.T[:, None]) / 0.25)
    near = trusted * np.exp(-(across + down))
    bends = near @ (pixels - project(frame, places)) / (near.sum(1, keepdims=True) + 0.3)
    area = _EAR_AREA * abs(np.linalg.det(frame[:, :2])) / cells.STRIDE**2
    share = float(shown.sum() / (area + 1))
    # An eye or a fold of cloth can pass for an ear's centre, but its cells doubt their places.
    doubt = float(np.average(np.exp(said[:, cells.DOUBT] - 2), weights=shown + 1e-6))
    score = guess.score * np.exp(-np.square(max(doubt - _CLEAR_DOUBT, 0) / _DOUBT_SCALE))
    return _Guess(frame, float(score), guess.turn, share, project(frame, POINTS) + bends)


def _distinct(guesses: list[_Guess]) -> list[_Guess]:
    kept: list[_Guess] = []
    for guess in sorted(guesses, key=lambda guess: -guess.score):
        if not any(_overlap(guess, better) for better in kept):
            kept.append(guess)
    return kept


def _overlap(first: _Guess, second: _Guess) -> bool:
    longer = max(length_of(first.frame), length_of(second.frame))
    return bool(np.hypot(*(first.frame[:, 2] - second.frame[:, 2])) < 0.5 * longer)


def _detection(ear: _Guess, size: tuple[int, int]) -> Detection:
    outline = ear.landmarks[: len(OUTLINE)]
    left, top = np.floor(outline.min(0)).clip(0, np.subtract(size, 1)).astype(int).tolist()
    right, bottom = np.ceil(outline.max(0)).clip((left + 1, top + 1), size).astype(int).tolist()
    return Detection(
        Box(left, top, right - left, bottom - top),
        ear.score,
        side_of(ear.frame),
        round(ear.turn, 1),
        ear.shown >= _LEAST_SHOWN and ear.turn <= _MOST_TURN,
        dict(zip(LANDMARKS, map(tuple, ear.landmarks.round(1).tolist()), strict=True)),
        ear.frame.tolist(),
        round(min(ear.shown, 1), 2),
    )


def _sigmoid(logits: Floats) -> Floats:
    shares: Floats = 0.5 + 0.5 * np.tanh(logits / 2)
    return shares
