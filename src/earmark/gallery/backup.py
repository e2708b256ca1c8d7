"""Backups: one more copy of the gallery, with its keys inside under a passphrase."""

import json
import os
import unicodedata
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from earmark.errors import GalleryError, InputError, IntegrityError
from earmark.gallery.home import Home
from earmark.gallery.inspection import REPLICA, STORE, inspect, part_of
from earmark.gallery.log import EventLog
from earmark.gallery.rebuilding import holds_another_gallery, rebuild
from earmark.gallery.sealing import Sealer
from earmark.gallery.sqlite import SqliteStore
from earmark.gallery.store import CHECKPOINT, MODEL, Store
from earmark.gallery.trust import Keys, Settings, Trust
from earmark.ledger.merkle import Frontier

MIN_PASSPHRASE = 8
_KEYS = "keys"
_SALT_BYTES = 16


def write_backup(log: EventLog, file: Path, passphrase: str) -> None:
    if len(passphrase) < MIN_PASSPHRASE:
        raise InputError(f"the passphrase needs at least {MIN_PASSPHRASE} characters")
    if os.path.lexists(file):
        raise InputError(f"{file} exists already, and a backup never replaces a file")
    with log.locked() as upkeep:
        upkeep.follow()
        found, keys = upkeep.mend(), log.trust.keys
        secret = json.dumps({"keys": asdict(keys), "chain": log.trust.settings.chain}).encode()
    salt = os.urandom(_SALT_BYTES)
    parts = {
        _KEYS: salt + _wrapper(passphrase, salt).seal(secret, b""),
        CHECKPOINT: keys.sign(found.log.tree),
        MODEL: found.model,
    }
    SqliteStore(file).replace(found.log.rows, parts)


def restore_backup(
    file: Path, passphrase: str, store: Store, home: Home, *, roll_back: bool
) -> EventLog:
    """Changes nothing until the whole log has been verified."""
    backup = SqliteStore(file)
    saved = _unwrap(backup, passphrase)
    keys, settings = Keys(**saved["keys"]), Settings(store.places, chain=saved["chain"])
    with home.changing(store):
        _require_room(store, home, keys)
        trust = home.make_room(keys.gallery)
        with trust.locked(), store.locked():
            floor, before = Frontier(), settings
            with suppress(IntegrityError):  # a trust directory that is new, or damaged
                floor, before = trust.load().tree, trust.settings
                keys = trust.keys.with_encryption(*keys.encryption)
            trust.settings = settings = replace(before, places=store.places)
            copies = {STORE: store, REPLICA: trust.replica, "backup": backup}
            try:
                # Whatever is newer than the backup is kept, so that erased people stay erased.
                sources, floor = ({"backup": backup}, Frontier()) if roll_back else (copies, floor)
                found = inspect(sources, keys, floor, keep_rows=True)
            except IntegrityError as error:
                raise IntegrityError(f"{error}. {_way_back(backup, keys)}") from error
            # Every row is resealed, so a key that only the backup had is not needed again.
            rows = list(map(keys.sealer.resealed, found.log.rows))
            trust.save_keys(keys)
            for name in (REPLICA, STORE):
                rebuild(
                    copies[name], keys, found.log.tree, rows, found.model, indexed=name == STORE
                )
            trust.save_keys(replace(keys, encryption=keys.encryption[:1]))
            trust.save_settings(settings)
            (trust.folder / "anchored").unlink(missing_ok=True)
            trust.commit(found.log.tree, [store.stamp(), trust.replica.stamp()])
            home.bind(trust, before.places)
    return EventLog(store, trust)


def _require_room(store: Store, home: Home, keys: Keys) -> None:
    owner: Trust | None = None
    with suppress(IntegrityError):
        owner = home.find(store)
    if holds_another_gallery(store, keys) or (owner and owner.folder.name != keys.gallery):
        raise GalleryError(f"{store.location} is another gallery's place; restore to a new one")


def _way_back(backup: Store, keys: Keys) -> str:
    try:
        inspect({"backup": backup}, keys, Frontier())
    except IntegrityError:
        return "The backup is damaged"
    return (
        "The gallery has changed since this backup. Use a later one, or add --roll-back to give up "
        "those changes, which also brings back anyone who was erased since"
    )


def _unwrap(backup: SqliteStore, passphrase: str) -> Any:
    if not (wrapped := part_of(backup, _KEYS)):
        raise InputError(f"{backup.file} is missing, damaged or not an Earmark backup")
    salt, sealed = wrapped[:_SALT_BYTES], wrapped[_SALT_BYTES:]
    if (secret := _wrapper(passphrase, salt).unseal(sealed, b"")) is None:
        raise InputError("the passphrase is wrong, or the backup's keys are damaged")
    return json.loads(secret)


def _wrapper(passphrase: str, salt: bytes) -> Sealer:
    # Systems differ in how they spell accents, and a backup travels between them.
    typed = unicodedata.normalize("NFKC", passphrase).encode(errors="surrogateescape")
    return Sealer("earmark/backup", [Scrypt(salt, 32, n=2**17, r=8, p=1).derive(typed)])
