"""Finding a gallery from its location, starting a new one, and following one that has moved."""

import os
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from earmark.errors import GalleryError, IntegrityError
from earmark.gallery.log.audit import holds_another_gallery
from earmark.gallery.log.history import Extension, History
from earmark.gallery.log.log import EventLog, moved_error
from earmark.gallery.log.repair import write_copy
from earmark.gallery.storage.sealing import new_entries
from earmark.gallery.storage.sqlite import SqliteStore
from earmark.gallery.storage.store import CHECKPOINT, Store
from earmark.gallery.trust.home import Home, Location
from earmark.gallery.trust.keys import Keys, Settings, Trust
from earmark.ledger.checkpoint import claimed_origin
from earmark.ledger.events import Policy
from earmark.ledger.merkle import Frontier
from earmark.recognition.calibration import SEARCH_RATE, VERIFY_RATE
from earmark.recognition.model import Model

_START_OVER = "To begin an empty gallery there, run `earmark init --start-over` on it"


def locate(path: Location, home: Location) -> tuple[Store, Home]:
    """The store and the trust directory, from arguments, environment or defaults."""
    trusted = Home(home)
    path = os.fspath(path or os.environ.get("EARMARK_GALLERY") or trusted.path / "gallery")
    if path.startswith(("postgresql://", "postgres://")):
        from earmark.gallery.storage.postgres import PostgresStore

        return PostgresStore(path), trusted
    if scheme := re.match(r"([\w+]{2,})://", path):
        raise GalleryError(f"a gallery is a folder or a postgresql:// address, not {scheme[1]}://")
    return SqliteStore.in_folder(Path(path).expanduser()), trusted


def open_log(store: Store, home: Home, *, create: bool) -> EventLog:
    trust = home.find(store)
    if trust is None and (create or store.exists()):
        with home.changing(store):  # another process may be creating it
            trust = home.find(store)
            if trust is None and store.exists():
                raise moved_error(store, _owner(store, home))
            trust = trust or _register(store, home, None)
    if trust is None or not (trust.load().tree.size or create or store.exists()):
        raise GalleryError(
            f"there is no gallery at {store.location}; the first enrolment creates one"
        )
    log = EventLog(store, trust)
    if trust.tree.size == 0:
        _begin(log, Model.load(), crops=True)
    return log


def start_log(
    store: Store, home: Home, model: Model, replica: Location, *, start_over: bool, crops: bool
) -> EventLog:
    with home.changing(store):
        if store.exists():
            raise GalleryError(
                f"{store.location} holds a gallery already; choose another place, or move it away"
            )
        former = home.find(store)
        if former and not start_over and former.load().tree.size:
            raise GalleryError(f"there has been a gallery at {store.location}. {_START_OVER}")
        log = EventLog(store, _register(store, home, _replica_folder(replica, store)))
    _begin(log, model, crops=crops)
    if former:
        store.delete_journal()
        # The people go, as their owner asked. The keys stay, in case the folder was only moved.
        with suppress(IntegrityError):
            former.load().replica.remove()
            former.staging.remove()
    return log


def attach_log(store: Store, home: Home, replica: Location) -> EventLog:
    """Make `store` the one location of the gallery that it holds."""
    with home.changing(store):
        trust = _owner(store, home) if store.exists() else home.find(store)
        if trust is None:
            raise GalleryError(f"there is no gallery at {store.location}")
        displaced = home.find(store)
        if displaced and displaced.folder != trust.folder:
            raise GalleryError(f"{store.location} is another gallery's place; use a new folder")
        log = EventLog(store, trust)
        with trust.locked(), store.locked():
            trust.load()
            log.replication.recall()
            before, old_replica, old_staging = trust.settings, trust.replica, trust.staging
            folder = _replica_folder(replica, store) or before.replica
            # From the old replica, in case this copy is stale. If it is being replaced, its disk
            # may be gone.
            with suppress(*(GalleryError, OSError) if replica else ()):
                log.replication.repair()
            trust.save_settings(replace(before, places=store.places, replica=folder))
            home.bind(trust, before.places)
            if old_replica.file.resolve() != trust.replica.file.resolve():
                log.replication.repair(record=False)
                with suppress(OSError):
                    old_replica.remove()
                    old_staging.remove()
    return log


def _owner(store: Store, home: Home) -> Trust:
    claim = re.fullmatch("earmark/([0-9a-f]{32})", claimed_origin(store.part_or_empty(CHECKPOINT)))
    if claim and (trust := home.trust(claim[1])).folder.exists():
        return trust.load()
    raise GalleryError(
        f"{home.path} has no keys for the gallery at {store.location}. Set EARMARK_HOME to the "
        "trust directory that it was made with, or run `earmark restore` on a backup of it"
    )


def _replica_folder(replica: Location, store: Store) -> str | None:
    if replica is None:
        return None
    folder = Path(replica).expanduser().resolve()
    if folder.is_relative_to(store.places[-1]):
        raise GalleryError("the replica must be outside the gallery, and is best on another disk")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return str(folder)


def _register(store: Store, home: Home, replica: str | None) -> Trust:
    keys = Keys.generate()
    trust = home.make_room(keys.gallery)
    trust.save_keys(keys)
    trust.save_settings(Settings(store.places, replica))
    trust.commit(Frontier(), [])
    home.bind(trust)
    return trust


def _begin(log: EventLog, model: Model, *, crops: bool) -> None:
    """Write the first event. Safe to repeat after a crash, and beside another process."""
    with log.locked() as replication:
        if replication.tree.size:
            return
        if not log.store.exists():
            keys, policy = (
                log.trust.keys,
                Policy(model.sha256, SEARCH_RATE, VERIFY_RATE, crops=crops),
            )
            empty = History([], keys.sealer, [], Frontier(), set(), policy, model.content, False)
            first = empty.extended(Extension(new_entries([policy], 0), policy))
            write_copy(log.store, first, keys, indexed=True)
        elif holds_another_gallery(log.store, log.trust.keys):  # another machine was quicker
            raise moved_error(log.store, _owner(log.store, Home(log.trust.home)))
        replication.repair(record=False)  # fills the replica, and commits
