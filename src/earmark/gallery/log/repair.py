"""Writing whole copies from a verified history.

Repair, migration, rekeying, restoring and upgrading all end in these steps.
"""

import logging
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from earmark.errors import GalleryError, IntegrityError
from earmark.gallery.index.index import Index
from earmark.gallery.log.audit import REPLICA, STORE, Findings
from earmark.gallery.log.history import History
from earmark.gallery.log.state import State, apply
from earmark.gallery.results import Damage
from earmark.gallery.storage.journal import JournalRows
from earmark.gallery.storage.sqlite import MISSING
from earmark.gallery.storage.store import CHECKPOINT, FORMAT, MODEL, Batch, Parts, Store
from earmark.gallery.trust.files import read_record, write_record
from earmark.gallery.trust.keys import Keys, Trust
from earmark.recognition.bundle import Bundle
from earmark.times import timestamp

logger = logging.getLogger("earmark")
_REPAIRS_KEPT = 100


def write_copy(
    copy: Store, history: History, keys: Keys, *, indexed: bool, more: Parts | None = None
) -> str:
    """Returns its stamp."""
    state = State(history.policy)

    def batches() -> Iterator[Batch]:
        for batch, entries in history.batches():
            for entry in entries if indexed else ():
                apply(state, entry)
            yield batch

    def parts() -> Parts:
        own: dict[str, bytes | None] = {MODEL: history.model, CHECKPOINT: keys.sign(history.tree)}
        if indexed:
            members, dimensions = state.members(), Bundle.unpack(history.model).dimensions
            state.people.clear()
            empty = Index.empty(copy, keys.sealer, state.policy, dimensions)
            own |= empty.changes((), members, state.policy, history.tree)
        return {**own, **(more or {})}

    return copy.replace(batches(), parts)


def repair(store: Store, trust: Trust, found: Findings, *, store_first: bool = False) -> None:
    """Rewrite each copy that needs it, finish any rekey, and trust the result.

    With `store_first`, the store's write is the commit point of a longer history. Otherwise a copy
    that cannot be written does not hold back the other.
    """
    copies, history, keys = {STORE: store, REPLICA: trust.replica}, found.history, trust.keys
    sound = dict(zip(copies, found.stamps, strict=True)) | dict.fromkeys(
        found.to_rewrite, "unsound"
    )
    wanted = copies.keys() if keys.rekeying or history.extension else found.to_rewrite
    # The replica leads, so that a database whose tables are made anew has a whole copy to read.
    order = [STORE, REPLICA] if store_first else [REPLICA, STORE]
    failure: Exception | None = None
    for name in sorted(filter(wanted.__contains__, order), key=found.foreign.__contains__):
        damage = [own for own in found.damage if own.copy == name]
        try:
            if name in found.foreign:
                moved = f"{found.foreign[name]} was there, and is now in {copies[name].set_aside()}"
                damage = [Damage(name, "database", moved)]
            sound[name] = write_copy(copies[name], history, keys, indexed=name == STORE)
            history = history.written_to(copies[name])
            found.repaired += damage
        except (GalleryError, OSError) as error:
            if found.history.extension:
                raise
            failure = failure or error
    if failure is None and keys.rekeying:
        with suppress(IntegrityError):  # a damaged journal must not keep the old key alive
            JournalRows(store, keys.sealer).reseal()
    if failure is None and (keys.rekeying or trust.format < FORMAT):
        trust.save_keys(keys.newest)
    if failure is None or history.tree == trust.tree:
        trust.commit(history.tree, [sound[STORE], sound[REPLICA]])
    if failure:
        raise failure


def record_repair(trust: Trust, damage: list[Damage], *, announce: bool) -> None:
    if announce:
        logger.warning("Repaired the gallery. %s.", ". ".join(map(str, damage)))
        if Damage(STORE, "database", MISSING) in damage:
            logger.warning("To begin anew, delete the gallery and run `earmark init --start-over`.")
    repairs = [{"time": timestamp(), "damage": list(map(asdict, damage))}, *past_repairs(trust)]
    write_record(trust.folder / "repairs", repairs[:_REPAIRS_KEPT])


def past_repairs(trust: Trust) -> list[dict[str, Any]]:
    with suppress(IntegrityError):
        return list(read_record(trust.folder / "repairs"))
    return []
