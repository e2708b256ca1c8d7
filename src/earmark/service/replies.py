"""The shapes of replies, for the OpenAPI description. They are the command line's."""

from typing import Any

from pydantic import BaseModel

from earmark.gallery.results import Damage
from earmark.recognition.people import Candidate

Box = tuple[int, int, int, int]


class Failure(BaseModel):
    code: str
    error: str
    photo: str | None = None
    reason: str | None = None


class Identified(BaseModel):
    photo: str
    subject: str | None
    box: Box
    candidates: list[Candidate]
    false_match_rate: float | None = None


class Decision(BaseModel):
    match: bool
    score: float | None = None
    threshold: float | None = None
    false_match_rate: float | None = None


class Verified(Decision):
    photo: str
    subject: str
    box: Box | None = None


class Compared(Decision):
    photos: list[str]


class Ear(BaseModel):
    box: Box
    score: float


class Detected(BaseModel):
    photo: str
    ears: list[Ear]


class Enrolled(BaseModel):
    photo: str
    subject: str
    added: bool
    box: Box


class Erased(BaseModel):
    subject: str
    erased: int
    event: int
    receipt: dict[str, Any] | None = None


class Subject(BaseModel):
    subject: str
    templates: int


class Subjects(BaseModel):
    subjects: list[Subject]
    next: str | None


class Repair(BaseModel):
    time: str
    damage: list[Damage]


class Integrity(BaseModel):
    people: int
    events: int
    root: str
    public_key: str
    last_audit: dict[str, Any] | None
    repairs: list[Repair]


FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Failure, "description": "The request was refused."},
    503: {"model": Failure, "description": "The gallery or its chain cannot be used."},
}
