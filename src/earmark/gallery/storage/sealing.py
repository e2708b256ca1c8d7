"""Encryption of rows, details and index parts, each bound to its gallery and its place there."""

import hmac
import os
import time
from collections.abc import Iterable, Sequence
from hashlib import sha256
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from earmark.ledger.events import Description, Event, encode, salt_of
from earmark.ledger.merkle import leaf_hash

NONCE_BYTES = 12
DETAILS_A_ROW = 2
_OVERHEAD = NONCE_BYTES + 16

Row = tuple[int, bytes, bytes]  # position, leaf hash, sealed content


class Entry(NamedTuple):
    """A row's content. That of an erased event, a tombstone, is empty."""

    position: int
    leaf: bytes
    statement: bytes
    payload: bytes

    def blanked(self) -> Entry:
        return Entry(self.position, self.leaf, b"", b"")


class Detail(NamedTuple):
    """Names a grid or crop, which is too large for its event's row."""

    number: int  # twice the event's position, plus one for a crop
    digest: bytes
    salt: bytes  # the event's

    @property
    def position(self) -> int:
        return self.number // DETAILS_A_ROW

    @property
    def is_crop(self) -> bool:
        return bool(self.number % DETAILS_A_ROW)


def grid_and_crop(entry: Entry, description: Description) -> tuple[Detail | None, Detail | None]:
    _, _, grid, crop = description
    number, salt = DETAILS_A_ROW * entry.position, salt_of(entry.statement)
    return (
        Detail(number, grid, salt) if grid else None,
        Detail(number + 1, crop, salt) if crop else None,
    )


def digest_of(content: bytes) -> bytes:
    """Empty for no content."""
    return content and sha256(content).digest()


def new_entries(events: Iterable[Event], first_position: int) -> list[Entry]:
    entries, now = [], int(time.time())
    for position, event in enumerate(events, first_position):
        statement, payload = encode(event, now)
        entries.append(Entry(position, leaf_hash(statement), statement, payload))
    return entries


class Sealer:
    """Seals with the first key. There are more only while a rekey is under way."""

    def __init__(self, origin: str, keys: Sequence[bytes]) -> None:
        self._origin, self._keys = origin, keys
        self._context = f"{origin}/".encode()
        self._ciphers = [AESGCM(key) for key in keys]

    def seal(self, content: bytes, place: bytes) -> bytes:
        # The nonce is random, not the position: a position is sealed again on erasure.
        nonce = os.urandom(NONCE_BYTES)
        return nonce + self._ciphers[0].encrypt(nonce, content, self._context + place)

    def unseal(self, sealed: bytes, place: bytes) -> bytes | None:
        for cipher in self._ciphers:
            try:
                return cipher.decrypt(
                    sealed[:NONCE_BYTES], memoryview(sealed)[NONCE_BYTES:], self._context + place
                )
            except InvalidTag, ValueError:
                continue
        return None

    def salted(self, salt: bytes) -> Sealer:
        """Its keys need an event's salt, so erasing the event makes stray copies unreadable."""
        return Sealer(self._origin, [hmac.digest(key, salt, "sha256") for key in self._keys])

    def seal_detail(self, detail: Detail, content: bytes) -> bytes:
        return self.salted(detail.salt).seal(content, _detail_place(detail))

    def open_detail(self, detail: Detail, sealed: bytes) -> bytes | None:
        """The content, if this gallery sealed it as the one with this hash."""
        return self.salted(detail.salt).unseal(sealed, _detail_place(detail))

    def seal_entry(self, entry: Entry) -> Row:
        position, leaf, statement, payload = entry
        content = len(statement).to_bytes(4) + statement + payload
        return position, leaf, self.seal(content, _place(position, leaf))

    def tombstone(self, row: Row) -> Row:
        """As long as the row, so SQLite overwrites it in place and moves no neighbour around."""
        position, leaf, sealed = row
        return position, leaf, self.seal(bytes(len(sealed) - _OVERHEAD), _place(position, leaf))

    def open_row(self, row: Row) -> Entry | None:
        """The entry, if this gallery sealed it for this position and it has this leaf hash."""
        position, leaf, sealed = row
        if (content := self.unseal(sealed, _place(position, leaf))) is None:
            return None
        end = 4 + int.from_bytes(content[:4])
        if end == 4:
            return Entry(position, leaf, b"", b"")
        statement, payload = content[4:end], content[end:]
        committed = not payload or statement.endswith(sha256(payload).digest())
        if committed and leaf_hash(statement) == leaf:
            return Entry(position, leaf, statement, payload)
        return None


def _place(position: int, leaf: bytes) -> bytes:
    return b"event/%d/%b" % (position, leaf)


def _detail_place(detail: Detail) -> bytes:
    return b"detail/%d/%b" % (detail.number, detail.digest)
