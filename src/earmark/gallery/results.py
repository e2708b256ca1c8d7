"""What a gallery answers. A result's truth value is its decision."""

from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

from earmark.recognition.calibration import evidence
from earmark.recognition.detector import Box
from earmark.recognition.people import Candidate


@dataclass(frozen=True)
class Identification:
    """`subject` is None for a stranger. A search by template has no `photo` or `box`."""

    photo: str | None
    subject: str | None
    box: Box | None
    candidates: list[Candidate]  # distinct people, best first
    threshold: float
    false_match_rate: float  # the estimated share of strangers whose best score would be as high

    def __bool__(self) -> bool:
        return self.subject is not None

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "threshold"}

    def __str__(self) -> str:
        if not self.candidates:
            return "no match (nobody is enrolled)"
        # The nearest person to a stranger is left unnamed: it would be read as an answer.
        figures = evidence(self.candidates[0].score, self.threshold, self.false_match_rate)
        return f"{self.subject or 'no match'} {figures}"


@dataclass(frozen=True)
class Verification:
    photo: str
    subject: str  # who was claimed
    match: bool
    box: Box
    score: float
    threshold: float
    false_match_rate: float  # the estimated share of false claims that would score as high

    def __bool__(self) -> bool:
        return self.match

    def __str__(self) -> str:
        answer = "verified" if self.match else "not verified"
        figures = evidence(self.score, self.threshold, self.false_match_rate)
        return f"{answer} as {self.subject} {figures}"


class Rates(NamedTuple):
    """The false-match rates that a gallery's decisions keep to."""

    identify: float
    verify: float


@dataclass(frozen=True)
class Enrolment:
    photo: str
    subject: str
    added: bool  # False if the person already had this photo
    box: Box

    def __bool__(self) -> bool:
        return self.added


@dataclass(frozen=True)
class Erasure:
    """Pass it to `Gallery.prove` for a receipt that names the person. The gallery no longer can."""

    subject: str
    templates: int
    event: int
    statements: dict[int, bytes] = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        return {"subject": self.subject, "erased": self.templates, "event": self.event}


@dataclass(frozen=True)
class Damage:
    copy: str  # store or replica
    part: str  # database, checkpoint, events, index or model
    detail: str

    def __str__(self) -> str:
        return f"The {self.copy}'s {self.part}: {self.detail}"


@dataclass(frozen=True)
class Audit:
    """True if the gallery is sound now. Damage that cannot be repaired raises instead."""

    damage: list[Damage]
    repaired: bool
    templates: int
    events: int
    root: str
    model_sha256: str
    public_key: str
    chain: str | None  # "agrees", or why the chain could not be asked; None without one

    def __bool__(self) -> bool:
        return self.repaired or not self.damage

    def to_json(self) -> dict[str, Any]:
        return {"intact": bool(self)} | asdict(self)
