"""Backups: one more copy of the gallery, with its keys inside under a passphrase."""

import json
import os
import unicodedata
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from earmark.errors import InputError, IntegrityError
from earmark.gallery.log.audit import BACKUP, Findings, audit
from earmark.gallery.log.log import EventLog
from earmark.gallery.log.repair import write_copy
from earmark.gallery.storage.sealing import Sealer
from earmark.gallery.storage.sqlite import SqliteStore
from earmark.gallery.storage.store import CHECKPOINT
from earmark.gallery.trust.keys import Keys
from earmark.ledger.checkpoint import Checkpoint
from earmark.ledger.events import later_format
from earmark.ledger.merkle import Frontier

MIN_PASSPHRASE = 8
SCRYPT_COST = 2**17
_KEYS = "keys"
_SALT_BYTES = 16


def write_backup(log: EventLog, file: Path, passphrase: str) -> None:
    """It writes nothing else, so it works while either copy is damaged, full or read-only."""
    if len(passphrase) < MIN_PASSPHRASE:
        raise InputError(f"the passphrase needs at least {MIN_PASSPHRASE} characters")
    if os.path.lexists(file):
        raise InputError(f"{file} exists already, and a backup never replaces a file")
    salt = os.urandom(_SALT_BYTES)
    wrapper = _wrapper(passphrase, salt)
    with log.locked(reading=True) as replication:
        history, trust = replication.audit().history, log.trust
        secret = {
            "keys": asdict(trust.keys.newest),
            "chain": trust.settings.chain,
            "journal_days": trust.settings.journal_days,
            "webhooks": trust.settings.webhooks,
            "replicas": {str(trust.home): trust.settings.replica},
        }
        wrapped = salt + wrapper.seal(json.dumps(secret).encode(), b"")
        write_copy(SqliteStore(file), history, trust.keys, indexed=False, more={_KEYS: wrapped})


@dataclass(frozen=True)
class Backup:
    copy: SqliteStore
    keys: Keys
    settings: dict[str, Any]  # those that hold on any machine
    replicas: dict[str, str | None]  # the chosen folder, by the trust directory that it served

    @classmethod
    def open(cls, file: Path, passphrase: str) -> Self:
        copy = SqliteStore(file)
        if copy.claims_later_format():
            raise later_format(str(copy.file))
        if not (wrapped := copy.part_or_empty(_KEYS)):
            raise InputError(f"{copy.file} is missing, damaged or not an Earmark backup")
        salt, sealed = wrapped[:_SALT_BYTES], wrapped[_SALT_BYTES:]
        if (secret := _wrapper(passphrase, salt).unseal(sealed, b"")) is None:
            raise InputError("the passphrase is wrong, or the backup's keys are damaged")
        saved = json.loads(secret)
        keys, replicas = Keys(**saved.pop("keys")), saved.pop("replicas", {})
        return cls(copy, keys, saved, replicas)

    @property
    def checkpoint(self) -> Checkpoint:
        """That of the empty log, if its own is damaged."""
        note = self.copy.part_or_empty(CHECKPOINT)
        return self.keys.signed(note) or self.keys.checkpoint(Frontier())

    def audit(self, keys: Keys | None = None) -> Findings:
        """Raises `IntegrityError` unless a gallery can be restored from it alone."""
        try:
            return audit({BACKUP: self.copy}, keys or self.keys, [self.checkpoint], migrated=False)
        except IntegrityError as error:
            raise IntegrityError(f"{error}. The backup is damaged") from error


def _wrapper(passphrase: str, salt: bytes) -> Sealer:
    # Systems differ in how they spell accents, and a backup travels between them.
    typed = unicodedata.normalize("NFKC", passphrase).encode(errors="surrogateescape")
    return Sealer("earmark/backup", [Scrypt(salt, 32, n=SCRYPT_COST, r=8, p=1).derive(typed)])
