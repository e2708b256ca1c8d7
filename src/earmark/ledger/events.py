"""What the log records, and the statement that each leaf commits to.

A statement can be shown in a receipt, so it holds only the hashes of templates, crops and details.
"""

import json
import os
import struct
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from typing import Any, NamedTuple

from earmark.errors import LaterFormatError
from earmark.times import timestamp

SALT_BYTES = 16
_LENGTH = struct.Struct(">I")


class Description(NamedTuple):
    """What one model made of a photo. The grid and crop are stored apart, and named by SHA-256."""

    vector: bytes  # int8
    side: str = ""
    grid: bytes = b""
    crop: bytes = b""


class Enroll(NamedTuple):
    """A photo, whose id is this event's position. A person's first one starts their record."""

    person: int
    subject: str
    consent: str  # renews the person's, unless empty
    description: Description


class Redescribe(NamedTuple):
    """A photo's template under a later model."""

    person: int
    photo: int
    description: Description


class Update(NamedTuple):
    """A person's whole record, as it is from now on."""

    person: int
    subject: str
    name: str
    consent: str
    expires: str
    details: Mapping[str, str]


class Merge(NamedTuple):
    """The photos and history of `source` become those of `person`."""

    person: int
    subject: str
    source: int
    source_subject: str


class Erase(NamedTuple):
    """Names the events that it blanks by position only, as it outlives the person's name."""

    positions: tuple[int, ...]


class RollBack(NamedTuple):
    """The log was put back to this size. Any other history from here on was given up."""


@dataclass(frozen=True)
class Policy:
    model_sha256: str
    search_rate: float  # the share of strangers' searches that may name somebody
    verify_rate: float  # the share of false claims that may verify
    key_number: int = 1  # of the encryption key, so that a rekey is part of the history
    api_keys: list[dict[str, str]] = field(default_factory=list)  # name, role and sha256
    model_since: int = 0  # templates from before this position are an earlier model's
    crops: bool = False  # whether new photos' crops are kept
    crops_since: int = 0  # the crops from before this position were deleted


Event = Enroll | Redescribe | Update | Merge | Erase | RollBack | Policy


def pack(fields: Iterable[bytes]) -> bytes:
    return b"".join([_LENGTH.pack(len(part)) + part for part in fields])


def unpack(packed: bytes) -> list[bytes]:
    fields, offset, size, read = [], 0, len(packed), _LENGTH.unpack_from
    while offset < size:
        start = offset + 4
        offset = start + read(packed, offset)[0]
        fields.append(packed[start:offset])
    return fields


def encode(event: Event, unix_time: int) -> tuple[bytes, bytes]:
    """A statement, and the private payload whose hash ends it, if any.

    Salts keep a published leaf hash, or a receipt, from confirming a guess.
    """
    payload = b""
    match event:
        case Enroll(person, subject, consent, (payload, side, grid, crop)):
            about = person.to_bytes(8), subject.encode(), consent.encode()
            body = [b"enroll/2", *about, side.encode(), grid, crop]
        case Redescribe(person, photo, (payload, side, grid, crop)):
            body = [b"redescribe", person.to_bytes(8), photo.to_bytes(8), side.encode(), grid, crop]
        case Update(person, subject, name, consent, expires, details):
            payload = os.urandom(SALT_BYTES) + json.dumps(dict(details)).encode()
            texts = map(str.encode, (subject, name, consent, expires))
            body = [b"update", person.to_bytes(8), *texts]
        case Merge(person, subject, source, former):
            body = [b"merge", person.to_bytes(8), subject.encode()]
            body += [source.to_bytes(8), former.encode()]
        case Erase(positions):
            body = [b"erase", struct.pack(f">{len(positions)}Q", *positions)]
        case RollBack():
            body = [b"roll-back"]
        case Policy():
            body = [b"policy/2", json.dumps(asdict(event)).encode()]
    if payload:
        body.append(sha256(payload).digest())
    return pack([os.urandom(SALT_BYTES), unix_time.to_bytes(8), *body]), payload


def decode(statement: bytes, payload: bytes = b"") -> Event:
    """Only for statements that have been authenticated."""
    number = int.from_bytes
    match unpack(statement)[2:]:
        case [b"enroll/2", person, subject, consent, side, grid, crop, _]:
            description = Description(payload, side.decode(), grid, crop)
            return Enroll(number(person), subject.decode(), consent.decode(), description)
        case [b"enroll", subject, consent, _]:
            name = subject.decode()
            return Enroll(_format_1_person(name), name, consent.decode(), Description(payload))
        case [b"redescribe", person, photo, side, grid, crop, _]:
            description = Description(payload, side.decode(), grid, crop)
            return Redescribe(number(person), number(photo), description)
        case [b"update", person, subject, name_, consent, expires, _]:
            texts = subject.decode(), name_.decode(), consent.decode(), expires.decode()
            return Update(number(person), *texts, json.loads(payload[SALT_BYTES:] or "{}"))
        case [b"merge", person, subject, source, former]:
            return Merge(number(person), subject.decode(), number(source), former.decode())
        case [b"erase", positions]:
            return Erase(struct.unpack(f">{len(positions) // 8}Q", positions))
        case [b"roll-back"]:
            return RollBack()
        case [b"policy/2" | b"policy", settings]:
            return Policy(**json.loads(settings))
    raise later_format("an event")


def later_format(what: str) -> LaterFormatError:
    return LaterFormatError(f"{what} is from a later release; upgrade Earmark")


def salt_of(statement: bytes) -> bytes:
    return statement[_LENGTH.size : _LENGTH.size + SALT_BYTES]


def time_of(statement: bytes) -> str:
    return timestamp(int.from_bytes(unpack(statement)[1]))


def describe(position: int, statement: bytes) -> dict[str, Any]:
    """An event as JSON. An empty statement is one that was erased."""
    if not statement:
        return {"event": position, "time": None, "kind": "erased"}
    record = {"event": position, "time": time_of(statement)}
    match event := decode(statement):
        case Enroll(_, subject, consent):
            return record | {"kind": "enroll", "subject": subject, "consent": consent or None}
        case Redescribe(_, photo):
            return record | {"kind": "redescribe", "photo": photo}
        case Update(_, subject, name, consent, expires):
            fields = {"name": name or None, "consent": consent or None, "expires": expires or None}
            return record | {"kind": "update", "subject": subject} | fields
        case Merge(_, subject, _, former):
            return record | {"kind": "merge", "subject": subject, "from": former}
        case Erase(positions):
            return record | {"kind": "erase", "erased": list(positions)}
        case RollBack():
            return record | {"kind": "roll-back"}
        case Policy():
            return record | {"kind": "policy"} | asdict(event)


def _format_1_person(subject: str) -> int:
    """Format 1 knew a person by name alone. The top bit keeps these ids apart from positions."""
    digest = sha256(unicodedata.normalize("NFKC", subject).encode()).digest()
    return int.from_bytes(digest[:8]) | 1 << 63
