"""Encryption of rows and index parts, each bound to its gallery and its place there."""

import os
import time
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from earmark.ledger.events import SALT_BYTES, Enroll, Event, state
from earmark.ledger.merkle import leaf_hash

NONCE_BYTES = 12
_OVERHEAD = NONCE_BYTES + 16

Row = tuple[int, bytes, bytes]  # position, leaf hash, sealed content


class Entry(NamedTuple):
    """A row's content. That of an erased enrolment, a tombstone, is empty."""

    position: int
    leaf: bytes
    statement: bytes
    template: bytes


def new_entries(events: Sequence[Event], first_position: int) -> list[Entry]:
    entries, now = [], int(time.time())
    for position, event in enumerate(events, first_position):
        statement = state(event, os.urandom(SALT_BYTES), now)
        template = event.template if isinstance(event, Enroll) else b""
        entries.append(Entry(position, leaf_hash(statement), statement, template))
    return entries


class Sealer:
    """Seals with the first key. There are more only while a rekey is under way."""

    def __init__(self, origin: str, keys: Sequence[bytes]) -> None:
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
            except (InvalidTag, ValueError):
                continue
        return None

    def seal_entry(self, entry: Entry) -> Row:
        position, leaf, statement, template = entry
        content = len(statement).to_bytes(4) + statement + template
        return position, leaf, self.seal(content, _place(position, leaf))

    def tombstone(self, row: Row) -> Row:
        """As long as the row, so SQLite overwrites it in place and moves no neighbour around."""
        position, leaf, sealed = row
        return position, leaf, self.seal(bytes(len(sealed) - _OVERHEAD), _place(position, leaf))

    def resealed(self, row: Row) -> Row:
        entry = self.open_row(row)
        return self.seal_entry(entry) if entry and entry.statement else self.tombstone(row)

    def open_row(self, row: Row) -> Entry | None:
        """The entry, if this gallery sealed it for this position and it has this leaf hash."""
        position, leaf, sealed = row
        if (content := self.unseal(sealed, _place(position, leaf))) is None:
            return None
        end = 4 + int.from_bytes(content[:4])
        if end == 4:
            return Entry(position, leaf, b"", b"")
        statement, template = content[4:end], content[end:]
        committed = not template or statement.endswith(sha256(template).digest())
        if committed and leaf_hash(statement) == leaf:
            return Entry(position, leaf, statement, template)
        return None


def _place(position: int, leaf: bytes) -> bytes:
    return b"event/%d/%b" % (position, leaf)
