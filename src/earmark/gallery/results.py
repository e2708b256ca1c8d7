"""What a gallery answers. A result's truth value is its decision."""

import io
import json
import zipfile
from base64 import b64encode
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from datetime import date
from typing import Any, NamedTuple

from earmark.anatomy import Side
from earmark.recognition.calibration import evidence
from earmark.recognition.detections import Box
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
    side: Side | None = None  # which of their ears was seen, if the model tells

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
    side: Side | None = None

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
    side: Side | None = None
    id: int | None = None  # the photo's, if it was added

    def __bool__(self) -> bool:
        return self.added


@dataclass(frozen=True)
class Fields:
    """Changes to a record. None leaves a field as it is, and "" clears it or one detail."""

    name: str | None = None
    consent: str | None = None
    expires: str | date | None = None
    details: Mapping[str, str | None] | None = None


@dataclass(frozen=True)
class Photo:
    id: int  # the number of the event that enrolled it
    added: str
    side: Side | None
    crop: bool  # whether its ear crop is kept
    usable: bool  # False if an upgrade could not move it to the present model


@dataclass(frozen=True)
class Record:
    subject: str
    name: str | None
    consent: str | None
    expires: str | None  # the last day on which the person is recognised
    details: dict[str, str]
    photos: list[Photo]
    expired: bool

    @property
    def advice(self) -> str | None:
        """Which photo to add, so that the person is recognised more surely."""
        sides = [photo.side for photo in self.photos if photo.usable]
        if not sides:
            return "Enrol a photo: without one, they cannot be recognised."
        for seen, other in [("left", "right"), ("right", "left")]:
            if set(sides) == {seen}:
                return f"Only the {seen} ear is enrolled. Add a photo of the {other} one."
        return "Add a second photo, from a slightly different angle." if len(sides) == 1 else None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


class Summary(NamedTuple):
    subject: str
    name: str | None
    templates: int
    expires: str | None
    expired: bool


@dataclass(frozen=True)
class JournalEntry:
    number: int
    time: str
    subject: str
    name: str | None
    action: str  # identify, verify or watch
    key: str | None  # the name of the API key; None for a command or a library call
    live: bool | None  # None for a still photo


_ABOUT_AN_EXPORT = """This is all that the gallery holds about one person.

record.json   The record, each photo's template, and the history of both. A template is the
              numbers that photos are compared by; it means something only to the model named.
              If a journal is kept, it also lists each time that the person was recognised.
ears/         The ear as it was cut from each photo, if kept. The photos themselves never are.
receipt.json  Proof that this history is in the gallery's log, for `earmark check-proof`.
"""


@dataclass(frozen=True)
class Export:
    """All that is held about a person."""

    record: dict[str, Any]
    crops: dict[int, bytes] = field(repr=False)  # JPEG files, by photo id
    receipt: str = field(repr=False)

    def to_json(self) -> dict[str, Any]:
        ears = {f"{id_}.jpg": b64encode(crop).decode() for id_, crop in self.crops.items()}
        return self.record | {"ears": ears, "receipt": json.loads(self.receipt)}

    def to_zip(self) -> bytes:
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("README.txt", _ABOUT_AN_EXPORT)
            archive.writestr("record.json", json.dumps(self.record, indent=1, ensure_ascii=False))
            archive.writestr("receipt.json", self.receipt)
            for id_, crop in self.crops.items():
                archive.writestr(f"ears/{id_}.jpg", crop)
        return content.getvalue()


@dataclass(frozen=True)
class Upgrade:
    model_sha256: str
    changed: bool  # False if the gallery had this model already
    people: int = 0
    photos: int = 0
    photos_left: int = 0  # kept in their records, but no longer matched
    left_behind: list[str] = field(default_factory=list)  # people with no photo that was moved


@dataclass(frozen=True)
class Health:
    """True if the gallery can be written to. One that cannot be read raises instead."""

    fault: str | None

    def __bool__(self) -> bool:
        return self.fault is None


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
    part: str  # database, checkpoint, events, details, index or model
    detail: str

    def __str__(self) -> str:
        return f"The {self.copy}'s {self.part}: {self.detail}"


@dataclass(frozen=True)
class Audit:
    """True if the gallery is sound and writable now. Damage beyond repair raises instead."""

    damage: list[Damage]
    repaired: bool
    templates: int
    events: int
    root: str
    model_sha256: str
    public_key: str
    chain: str | None  # "agrees", or why the chain could not be asked; None without one
    fault: str | None = None  # why writes would fail

    @property
    def intact(self) -> bool:
        return self.repaired or not self.damage

    def __bool__(self) -> bool:
        return self.intact and self.fault is None

    def to_json(self) -> dict[str, Any]:
        return {"intact": self.intact} | asdict(self)
