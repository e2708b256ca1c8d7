"""What watching gives."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from earmark.anatomy import Side
from earmark.recognition.detections import Box

State = Literal["unclear", "turn", "checking", "unknown", "named"]


@dataclass(frozen=True)
class Visit:
    """One person's stay before the camera. Times are seconds from the source's start."""

    start: float
    end: float  # when they were last seen, as far as is known yet
    subject: str | None  # None for a stranger, or if not live
    live: bool | None  # None if it was not checked
    decided: float | None = None  # when they were named

    def __bool__(self) -> bool:
        return self.subject is not None

    def to_json(self) -> dict[str, Any]:
        times = {"start": round(self.start, 2), "end": round(self.end, 2)}
        return times | {"subject": self.subject, "live": self.live}

    def __str__(self) -> str:
        nobody = "not live (a photo, or no turn of the head)" if self.live is False else "no match"
        return f"{self.start:.1f} s to {self.end:.1f} s: {self.subject or nobody}"


class InView(NamedTuple):
    """An ear in the latest frame, and how its visit stands."""

    box: Box
    side: Side | None
    state: State
    subject: str | None


class Seen(NamedTuple):
    """What one frame brought."""

    ears: list[InView]  # nearest first
    named: list[Visit]
    ended: list[Visit]  # named earlier, or not

    @property
    def decided(self) -> list[Visit]:
        """Each visit comes here once: when it is named, or else when it ends."""
        return [visit for visit in self.ended if not visit] + self.named
