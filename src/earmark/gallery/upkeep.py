"""Keeping the store, the replica and the trusted checkpoint in step. All under the lock."""

import logging
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from earmark.errors import IntegrityError
from earmark.gallery.inspection import REPLICA, STORE, Inspection, inspect, part_of
from earmark.gallery.rebuilding import holds_another_gallery, rebuild
from earmark.gallery.records import read_record, write_record
from earmark.gallery.results import Damage
from earmark.gallery.sealing import Row
from earmark.gallery.sqlite import MISSING
from earmark.gallery.store import CHECKPOINT, Store
from earmark.gallery.trust import Trust
from earmark.ledger.events import Erase, decode
from earmark.ledger.merkle import Frontier
from earmark.times import timestamp

logger = logging.getLogger("earmark")
_REPAIRS_KEPT = 100


class Upkeep:
    def __init__(self, store: Store, trust: Trust) -> None:
        self.store, self.trust = store, trust
        self.tree = Frontier()  # the latest that was verified; it may not be committed yet

    def stamps(self) -> list[str]:
        return [self.store.stamp(), self.trust.replica.stamp()]

    def load(self) -> None:
        self.trust.load()
        # An open gallery remembers, so not even the trust directory can roll it back.
        self.tree = max(self.tree, self.trust.tree, key=lambda tree: tree.size)

    def follow(self) -> None:
        """Take up a signed write that only the store has: another machine's, or one cut short."""
        keys, old = self.trust.keys, self.trust.tree
        checkpoint = keys.signed(part_of(self.store, CHECKPOINT))
        if checkpoint is None or checkpoint.size <= old.size or checkpoint.size < self.tree.size:
            return
        with suppress(IntegrityError):  # whatever does not add up is left to `mend`
            rows = self.store.rows(old.size, checkpoint.size)
            entries = list(filter(None, map(keys.sealer.open_row, rows)))
            tree = old.extended([entry.leaf for entry in entries])
            events = [decode(entry.statement) for entry in entries if entry.statement]
            erased = {at for event in events if isinstance(event, Erase) for at in event.positions}
            expected = [(at, at in erased) for at in range(old.size, checkpoint.size)]
            found = [(entry.position, not entry.statement) for entry in entries]
            if tree.root == checkpoint.root and found == expected and len(rows) == len(entries):
                self.tree = tree
                earlier = self.trust.replica.rows_at([at for at in erased if at < old.size])
                if all(map(keys.sealer.open_row, earlier)):
                    self.finish([*map(keys.sealer.tombstone, earlier), *rows], tree)

    def finish(self, rows: list[Row], tree: Frontier) -> None:
        """Copy a write that the store has taken to the replica, then trust it."""
        trust, note = self.trust, self.trust.keys.sign(tree)
        untouched = trust.replica.stamp() in trust.stamps
        if part_of(trust.replica, CHECKPOINT) != note:
            trust.replica.write(rows, {CHECKPOINT: note}, after=trust.keys.sign(trust.tree))
        trust.commit(tree, self.stamps() if untouched else [])

    def inspect(self, *, keep_rows: bool = False) -> Inspection:
        copies = {STORE: self.store, REPLICA: self.trust.replica}
        try:
            return inspect(copies, self.trust.keys, self.tree, keep_rows=keep_rows)
        except IntegrityError as error:
            raise IntegrityError(
                f"{error}, so the gallery at {self.store.location} cannot repair itself. "
                "Put back an intact copy of it, or run `earmark restore` on a backup"
            ) from error

    def mend(self, *, announce: bool = True, record: bool = True) -> Inspection:
        """Rewrite each damaged copy from what is sound in both, and finish any rekey."""
        trust, keys, stamps = self.trust, self.trust.keys, self.stamps()
        found = self.inspect(keep_rows=True)
        self.tree, rows, damage = found.log.tree, found.log.rows, list(found.damage)
        if rekeying := len(keys.encryption) > 1:
            rows[:] = map(keys.sealer.resealed, rows)
        for place, (name, copy) in enumerate({STORE: self.store, REPLICA: trust.replica}.items()):
            if rekeying or any(fault.copy == name for fault in found.damage):
                if holds_another_gallery(copy, keys):
                    moved = f"another gallery was there, and is now in {copy.set_aside()}"
                    damage = [
                        *(d for d in damage if d.copy != name),
                        Damage(name, "database", moved),
                    ]
                rebuild(copy, keys, self.tree, rows, found.model, indexed=name == STORE)
                stamps[place] = copy.stamp()
        if rekeying:
            trust.save_keys(replace(keys, encryption=keys.encryption[:1]))
        trust.commit(self.tree, stamps)
        if damage and record:
            self._record(damage)
            if announce:
                self._announce(damage)
        return found

    def repairs(self) -> list[dict[str, Any]]:
        with suppress(IntegrityError):
            return list(read_record(self.trust.folder / "repairs"))
        return []

    def _announce(self, damage: list[Damage]) -> None:
        logger.warning("Repaired the gallery. %s.", ". ".join(map(str, damage)))
        if damage[0] == Damage(STORE, "database", MISSING):
            logger.warning("To begin anew, delete the gallery and run `earmark init --start-over`.")

    def _record(self, damage: list[Damage]) -> None:
        repairs = [{"time": timestamp(), "damage": list(map(asdict, damage))}, *self.repairs()]
        write_record(self.trust.folder / "repairs", repairs[:_REPAIRS_KEPT])
