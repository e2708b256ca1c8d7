"""The shapes of replies, for the OpenAPI description. They are the command line's."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from earmark.gallery.results import Damage, JournalEntry
from earmark.recognition.people import Candidate
from earmark.video.results import State

Box = Annotated[list[int], Field(min_length=4, max_length=4, description="x, y, width, height")]
Side = Literal["left", "right"] | None


class Failure(BaseModel):
    code: str
    error: str
    photo: str | None = None
    reason: str | None = None
    similar: list[str] | None = None


class Identified(BaseModel):
    photo: str
    subject: str | None
    box: Box
    candidates: list[Candidate]
    false_match_rate: float | None = None
    side: Side = None


class Decision(BaseModel):
    match: bool
    score: float | None = None
    threshold: float | None = None
    false_match_rate: float | None = None


class Verified(Decision):
    photo: str
    subject: str
    box: Box | None = None
    side: Side = None
    similar: list[str] | None = None


class Compared(Decision):
    photos: list[str]


class Ear(BaseModel):
    box: Box
    score: float
    side: Side = None
    turn: float | None = None
    usable: bool = True
    landmarks: dict[str, list[float]] = {}
    frame: list[list[float]] | None = None
    shown: float = 1


class Detected(BaseModel):
    photo: str
    ears: list[Ear]


class Quality(BaseModel):
    photo: str
    usable: bool
    reason: str | None = None
    advice: str | None = None
    box: Box | None = None
    side: Side = None
    turn: float | None = None
    crop: str | None = None


class InView(BaseModel):
    box: Box
    side: Side
    state: State
    subject: str | None


class Visit(BaseModel):
    start: float
    end: float
    subject: str | None
    live: bool | None


class Watched(BaseModel):
    ears: list[InView]
    visits: list[Visit]


class Enrolled(BaseModel):
    photo: str
    subject: str
    added: bool
    box: Box
    side: Side
    id: int | None


class Erased(BaseModel):
    subject: str
    erased: int
    event: int
    receipt: dict[str, Any] | None = None


class Erasures(BaseModel):
    erasures: list[Erased]
    receipt: dict[str, Any] | None = None


class Photo(BaseModel):
    id: int
    added: str
    side: Side
    crop: bool
    usable: bool


class Record(BaseModel):
    subject: str
    name: str | None
    consent: str | None
    expires: str | None
    details: dict[str, str]
    photos: list[Photo]
    expired: bool
    templates: int
    advice: str | None


class Subject(BaseModel):
    subject: str
    templates: int
    name: str | None = None
    expires: str | None = None
    expired: bool = False


class Subjects(BaseModel):
    subjects: list[Subject]
    next: str | None


class Journal(BaseModel):
    days: int | None
    entries: list[JournalEntry]
    next: int | None


class Repair(BaseModel):
    time: str
    damage: list[Damage]


class Integrity(BaseModel):
    people: int
    events: int
    root: str
    public_key: str
    fault: str | None
    write_fault: str | None
    last_audit: dict[str, Any] | None
    repairs: list[Repair]


class Anchor(BaseModel):
    chain_id: int
    contract: str
    local: int
    sent: int
    mined: int
    finalised: int | None
    transaction: str | None
    writer: str
    fault: str | None


FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Failure, "description": "The request was refused."},
    503: {"model": Failure, "description": "The gallery or its chain cannot be used."},
}
