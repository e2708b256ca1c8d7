"""Choosing a few clear and varied frames of a clip, to enrol."""

import io
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from earmark.errors import InputError, NoEarError, PhotoError
from earmark.photos import NamedBytes
from earmark.recognition.detections import main_ear
from earmark.recognition.model import Model
from earmark.recognition.scaling import ScaledPhoto
from earmark.video.sources import in_file
from earmark.video.tracking import Tracker
from earmark.video.views import View, is_among, view_of

_FRAMES_AN_EAR = 3
_STEP_SECONDS = 0.12
_POSE_DEGREES, _LEAST_QUALITY = 6, 0.75  # the second as a share of the best frame's


class _Shot(NamedTuple):
    view: View
    jpeg: bytes


def pick_frames(clip: Path, model: Model) -> list[NamedBytes]:
    """Up to three of each ear, named by their times."""
    try:
        shots = _best_of_each_pose(clip, model)
    except PhotoError:
        raise
    except InputError as error:
        raise PhotoError(str(clip), str(error).removeprefix(f"{clip}: ")) from error
    if not shots:
        advice = "film one person from the side, with the ear uncovered"
        raise NoEarError(str(clip), f"no frame shows one clear ear; {advice}")
    sides = {shot.view.ear.side for shot in shots}
    picked = [
        shot
        for side in sides
        for shot in _varied([own for own in shots if own.view.ear.side == side])
    ]
    picked.sort(key=lambda shot: shot.view.time)
    return [NamedBytes(jpeg, f"{clip} at {view.time:.1f} s") for view, jpeg in picked]


def _best_of_each_pose(clip: Path, model: Model) -> list[_Shot]:
    tracker, due = Tracker(model.describer.locator), 0.0
    best: dict[tuple[str | None, int], _Shot] = {}
    for now, photo in in_file(clip):
        if now < due or not isinstance(photo, Image.Image):
            continue
        frame, due = ScaledPhoto(photo), now + _STEP_SECONDS
        if not (ears := tracker.see(frame, now)):
            continue
        ear, alone = main_ear(sorted(ears.values(), key=lambda ear: -ear.score))
        if not alone or not (view := view_of(model, frame, ear, now)):
            continue
        known = [own.view for own in best.values() if own.view.ear.side == view.ear.side]
        if known and not is_among(view, known, model.matcher):
            if view.is_clear and any(own.is_clear for own in known):
                cause = f"somebody else seems to appear at {now:.1f} s; cut it to one person"
                raise PhotoError(str(clip), cause)
            if not view.is_clear:
                continue
        pose = view.ear.side, round(view.turn / _POSE_DEGREES)
        if pose not in best or view.quality > best[pose].view.quality:
            photo.save(file := io.BytesIO(), "JPEG", quality=95)
            best[pose] = _Shot(view, file.getvalue())
    return list(best.values())


def _varied(shots: list[_Shot]) -> list[_Shot]:
    """The best, then those that are turned furthest from all that are picked."""
    picked = [max(shots, key=lambda shot: shot.view.quality)]
    good = [own for own in shots if own.view.quality >= _LEAST_QUALITY * picked[0].view.quality]

    def novelty(shot: _Shot) -> float:
        return min(abs(shot.view.turn - own.view.turn) for own in picked)

    while (
        len(picked) < _FRAMES_AN_EAR and novelty(shot := max(good, key=novelty)) > _POSE_DEGREES / 2
    ):
        picked.append(shot)
    return picked
