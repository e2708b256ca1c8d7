"""Setting a gallery up from a backup: a repair with one more copy, and the backup's keys."""

import os
from contextlib import suppress
from dataclasses import replace

from earmark.errors import GalleryError, IntegrityError
from earmark.gallery.log.audit import BACKUP, REPLICA, STORE, Findings, audit, holds_another_gallery
from earmark.gallery.log.backup import Backup
from earmark.gallery.log.log import EventLog
from earmark.gallery.log.repair import logger, repair
from earmark.gallery.log.rollback import roll_back_to
from earmark.gallery.storage.journal import JournalRows
from earmark.gallery.storage.store import FORMAT, Store
from earmark.gallery.trust.home import Home
from earmark.gallery.trust.keys import Keys, Settings, Trust
from earmark.ledger.merkle import Frontier


def restore(backup: Backup, store: Store, home: Home, *, roll_back: bool, move: bool) -> EventLog:
    """Changes nothing until the whole log has been verified."""
    with home.changing(store):
        _require_room(store, home, backup.keys)
        trust = home.make_room(backup.keys.gallery)
        with trust.locked(), store.locked():
            _salvage(trust, backup, store)
            former = trust.settings.places
            if not (move or set(former) & set(store.places)) and _may_be_in_use(former[0]):
                raise GalleryError(
                    f"this gallery is in use at {former[0]}, and has one location at a time. To "
                    "move it here, add --move. To test a backup, run `earmark backup --verify`"
                )
            trust.settings = replace(trust.settings, places=store.places)
            stamps, notes = [store.stamp(), trust.replica.stamp()], list[str]()
            if roll_back:
                found = backup.audit(trust.keys)
                added, notes = roll_back_to(found.history, [store, trust.replica], trust)
                _forget_newcomers(store, trust, found.history.tree.size)
                found = Findings(found.history.extended(added), found.photos)
            else:
                found = _with_later_changes(backup, store, trust)
            trust.save_keys(trust.keys)
            repair(store, trust, replace(found, stamps=stamps))
            trust.save_settings(trust.settings)
            (trust.folder / "anchored").unlink(missing_ok=True)
            trust.staging.remove()
            home.bind(trust, former)
    for note in notes:
        logger.warning("%s", note)
    return EventLog(store, trust)


def _salvage(trust: Trust, backup: Backup, store: Store) -> None:
    """Load each of the trust directory's files that is sound. The backup stands in for the rest."""
    trust.keys, trust.format, trust.tree = backup.keys, FORMAT, Frontier()
    with suppress(IntegrityError):
        trust.load_keys()
    trust.keys = trust.keys.with_encryption(*backup.keys.encryption)
    # Only for the same trust directory: another one on this machine must not share the replica.
    replica = backup.replicas.get(str(trust.home))
    replica = replica if replica and os.path.isdir(replica) else None
    with suppress(IntegrityError):
        replica = trust.load_checkpoint() or replica
    trust.settings = Settings(store.places, replica, **backup.settings)
    with suppress(IntegrityError):
        trust.load_settings()


def _forget_newcomers(store: Store, trust: Trust, size: int) -> None:
    """Their ids will be given out again, and their journal entries must not pass to others."""
    with suppress(IntegrityError):
        # Format 1's ids have the top bit set.
        JournalRows(store, trust.keys.sealer).remove(lambda note: size <= note.person < 1 << 63)


def _with_later_changes(backup: Backup, store: Store, trust: Trust) -> Findings:
    """Whatever is newer than the backup is kept, so that erased people stay erased."""
    copies = {STORE: store, REPLICA: trust.replica, BACKUP: backup.copy}
    trusted = trust.keys.checkpoint(trust.tree) if trust.tree.size else backup.checkpoint
    try:
        return audit(copies, trust.keys, [trusted], migrated=False)
    except IntegrityError as error:
        backup.audit()
        raise IntegrityError(
            f"{error}. The gallery has changed since this backup. Use a later one, or add "
            "--roll-back to give up those changes, except the erasures and revocations that can "
            "still be read"
        ) from error


def _require_room(store: Store, home: Home, keys: Keys) -> None:
    owner: Trust | None = None
    with suppress(IntegrityError):
        owner = home.find(store)
        if owner and not owner.load().tree.size:  # it lost the race to begin a gallery here
            owner = None
    if holds_another_gallery(store, keys) or (owner and owner.folder.name != keys.gallery):
        raise GalleryError(f"{store.location} is another gallery's place; restore to a new one")


def _may_be_in_use(place: str) -> bool:
    # A database's password is not kept, so it cannot be asked.
    return place.startswith("postgresql://") or os.path.exists(os.path.join(place, "events.sqlite"))
