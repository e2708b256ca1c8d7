"""What the log records, and the statement that each leaf commits to."""

import json
import struct
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from hashlib import sha256
from typing import Any, NamedTuple

from earmark.errors import GalleryError
from earmark.times import timestamp

SALT_BYTES = 16
_LENGTH = struct.Struct(">I")


class Enroll(NamedTuple):
    subject: str
    template: bytes  # int8. A statement has only its hash, so a receipt holds no biometric data.
    consent: str = ""


class Erase(NamedTuple):
    """Names its enrolments by position only, as this event outlives the person's name."""

    positions: tuple[int, ...]


@dataclass(frozen=True)
class Policy:
    model_sha256: str
    search_rate: float  # the share of strangers' searches that may name somebody
    verify_rate: float  # the share of false claims that may verify
    key_number: int = 1  # of the encryption key, so that a rekey is part of the history
    api_keys: list[dict[str, str]] = field(default_factory=list)  # name, role and sha256


Event = Enroll | Erase | Policy


def pack(fields: Iterable[bytes]) -> bytes:
    return b"".join([_LENGTH.pack(len(part)) + part for part in fields])


def unpack(packed: bytes) -> list[bytes]:
    fields, offset = [], 0
    while offset < len(packed):
        start = offset + _LENGTH.size
        offset = start + _LENGTH.unpack_from(packed, offset)[0]
        fields.append(packed[start:offset])
    return fields


def state(event: Event, salt: bytes, unix_time: int) -> bytes:
    """The salt keeps a published leaf hash from confirming a guess."""
    match event:
        case Enroll(subject, template, consent):
            body = [b"enroll", subject.encode(), consent.encode(), sha256(template).digest()]
        case Erase(positions):
            body = [b"erase", struct.pack(f">{len(positions)}Q", *positions)]
        case Policy():
            body = [b"policy", json.dumps(asdict(event)).encode()]
    return pack([salt, unix_time.to_bytes(8), *body])


def decode(statement: bytes, template: bytes = b"") -> Event:
    """Only for statements that have been authenticated."""
    match unpack(statement)[2:]:
        case [b"enroll", subject, consent, _]:
            return Enroll(subject.decode(), template, consent.decode())
        case [b"erase", positions]:
            return Erase(struct.unpack(f">{len(positions) // 8}Q", positions))
        case [b"policy", settings]:
            return Policy(**json.loads(settings))
    raise GalleryError("this is an event from a later release; upgrade Earmark")


def describe(position: int, statement: bytes) -> dict[str, Any]:
    """An event as JSON. An empty statement is an enrolment that was erased."""
    if not statement:
        return {"event": position, "time": None, "kind": "erased"}
    time = timestamp(int.from_bytes(unpack(statement)[1]))
    record = {"event": position, "time": time}
    match event := decode(statement):
        case Enroll(subject, _, consent):
            return record | {"kind": "enroll", "subject": subject, "consent": consent or None}
        case Erase(positions):
            return record | {"kind": "erase", "erased": list(positions)}
        case Policy():
            return record | {"kind": "policy"} | asdict(event)
