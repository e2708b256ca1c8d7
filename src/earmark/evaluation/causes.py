"""The likely reason that a member's photo was not recognised. The limits are rules of thumb."""

from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import NamedTuple

from earmark.anatomy import Side
from earmark.errors import NoEarError
from earmark.recognition.model import Ear
from earmark.recognition.quality import LEAST_SHARPNESS, SHORTEST_EAR

_SMALL = 2 * SHORTEST_EAR
_DARK = 50  # the ear's mean level
_TURN = 25  # degrees from the nearest enrolled photo
_OBSCURED = 0.25


class Cause(StrEnum):
    NO_EAR = "no ear"
    NOT_ENROLLED = "not enrolled"
    OTHER_EAR = "other ear"
    SMALL = "small"
    DARK = "dark"
    TURNED = "turned"
    BLURRED = "blurred"
    COVERED = "covered"
    POOR_ENROLMENT = "poor enrolment"
    UNCLEAR = "unclear"
    LOOK_ALIKE = "look-alike"


ADVICE = {
    Cause.NO_EAR: "aim the camera at the side of the head",
    Cause.NOT_ENROLLED: "enrol a photo in which the ear is found",
    Cause.OTHER_EAR: "enrol both ears",
    Cause.SMALL: "move the camera closer, or raise its resolution",
    Cause.DARK: "add light",
    Cause.TURNED: "enrol from the angle that this camera sees",
    Cause.BLURRED: "focus the camera, or shorten its exposure",
    Cause.COVERED: "uncover the ear, and light it evenly",
    Cause.POOR_ENROLMENT: "enrol a larger, brighter and sharper photo",
    Cause.UNCLEAR: "enrol more photos from this camera",
    Cause.LOOK_ALIKE: "check that they are two people, or choose a stricter rate",
}


class Look(NamedTuple):
    """What can be told of a photo by itself."""

    faults: tuple[Cause, ...] = ()
    turn: float | None = None


def look_of(ear: Ear | NoEarError) -> Look:
    if isinstance(ear, NoEarError):
        return Look(
            (Cause.NO_EAR,) if ear.reason == "absent" else (Cause(ear.reason), Cause.NO_EAR)
        )
    faults = {
        Cause.SMALL: max(ear.box.width, ear.box.height) < _SMALL,
        Cause.DARK: ear.brightness < _DARK,
        Cause.BLURRED: ear.sharpness < LEAST_SHARPNESS,
        Cause.COVERED: ear.obscured > _OBSCURED,
    }
    return Look(tuple(cause for cause, found in faults.items() if found), ear.turn)


def likely_cause(
    look: Look, side: Side | None, sides: Collection[Side | None], enrolled: Sequence[Look]
) -> Cause:
    """`sides` are those of the person's templates. Without `enrolled`, profiles are assumed."""
    if Cause.NO_EAR in look.faults:
        return look.faults[0]
    turns = [own.turn for own in enrolled if own.turn is not None] or [0]
    found = dict.fromkeys(look.faults, True) | {
        Cause.NOT_ENROLLED: not sides,
        Cause.OTHER_EAR: side is not None and side not in sides and None not in sides,
        Cause.TURNED: look.turn is not None and min(abs(look.turn - own) for own in turns) > _TURN,
        Cause.POOR_ENROLMENT: bool(enrolled) and all(own.faults for own in enrolled),
        Cause.UNCLEAR: True,
    }
    return next(cause for cause in Cause if found.get(cause))
