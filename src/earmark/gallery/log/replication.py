"""Keeping the store, the replica and the trusted checkpoint in step. All under the lock."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from earmark.errors import GalleryError, IntegrityError
from earmark.files import write_fault
from earmark.gallery.log.audit import REPLICA, STORE, Findings, audit
from earmark.gallery.log.copies import ROWS_AT_ONCE, readable_leaves
from earmark.gallery.log.history import Extension
from earmark.gallery.log.repair import logger, record_repair, repair
from earmark.gallery.log.state import details_of, erased_by
from earmark.gallery.log.view import View
from earmark.gallery.storage.sealing import Entry, Row
from earmark.gallery.storage.store import CHECKPOINT, FORMAT, Batch, Store
from earmark.gallery.trust.checkpoints import extension
from earmark.gallery.trust.keys import Trust
from earmark.ledger.checkpoint import Checkpoint
from earmark.ledger.events import Policy, decode
from earmark.ledger.merkle import Frontier

RETRY_SECONDS = 60  # between attempts that each read both copies in full


class Replication:
    def __init__(self, store: Store, trust: Trust) -> None:
        self.store, self.trust = store, trust
        self.tree = Frontier()  # the latest that was verified; it may not be committed yet
        self.barred: OSError | None = None  # why the lock could not be taken
        self._next_rekey = 0.0
        self._rekey_fault: str | None = None

    def stamps(self) -> list[str]:
        return [self.store.stamp(), self.trust.replica.stamp()]

    def recall(self) -> None:
        """An open gallery remembers, so not even the trust directory can roll it back or fork."""
        keys, committed = self.trust.keys, self.trust.tree
        if not self.tree.size:
            self.tree = committed
        shorter, longer = sorted([self.tree, committed], key=lambda tree: tree.size)
        if shorter == longer or self._reached(shorter, keys.checkpoint(longer)):
            self.tree = longer
        else:
            self.audit()

    def keep_up(self) -> None:
        """A copy that anything but Earmark has touched is checked in full."""
        trust = self.trust
        if not self._in_step():
            self.follow()
        if not self._in_step():
            # Reads authenticate what they use, so an audit that can mend nothing can wait.
            if fault := trust.replica.write_fault():
                raise GalleryError(f"{fault}. Move the replica with `earmark attach --replica DIR`")
            self.repair()
            self.follow()  # a repair's commit lets other machines in
        elif trust.keys.rekeying and time.monotonic() >= self._next_rekey:
            self._next_rekey = time.monotonic() + RETRY_SECONDS
            try:
                self.repair()
            except (GalleryError, OSError) as error:
                self._rekey_fault = f"a rekey cannot finish, so the old key is still kept: {error}"
                logger.warning("The gallery works, but %s", self._rekey_fault)
            self.follow()

    def follow(self) -> None:
        """Take up signed writes that only the store has: another machine's, or one cut short."""
        trust = self.trust
        claimed = trust.keys.signed(self.store.part_or_empty(CHECKPOINT))
        if claimed and claimed.size > self.tree.size:
            self.tree = self._reached(self.tree, claimed) or self.tree
        few = 0 < self.tree.size - trust.tree.size <= ROWS_AT_ONCE
        if few and trust.format == FORMAT and not self.barred:
            with suppress(IntegrityError):  # whatever does not add up is left to `repair`
                if batch := self._missed():
                    # Only the new rows were checked. A shared store's stamp vouches for no more.
                    note = trust.keys.sign(self.tree).hex()
                    self.finish(batch, note if self.store.shared else "unchecked")

    def finish(self, batch: Batch, store_stamp: str) -> None:
        """Copy a write that the store has taken to the replica, then trust it."""
        trust, note = self.trust, self.trust.keys.sign(self.tree)
        stamp = trust.replica.stamp()
        untouched = stamp in trust.stamps
        if trust.replica.part_or_empty(CHECKPOINT) != note:
            stamp = trust.replica.write(
                batch, {CHECKPOINT: note}, after=trust.keys.sign(trust.tree)
            )
        trust.commit(self.tree, [store_stamp, stamp if untouched else "unchecked"])

    def audit(self) -> Findings:
        trust, copies = self.trust, {STORE: self.store, REPLICA: self.trust.replica}
        trusted = list(map(trust.keys.checkpoint, (trust.tree, self.tree)))
        stamps = self.stamps()
        try:
            found = audit(copies, trust.keys, trusted, migrated=trust.format == FORMAT)
        except IntegrityError as error:
            raise IntegrityError(
                f"{error}, so the gallery at {self.store.location} cannot repair itself. "
                "Put back an intact copy of it, or run `earmark restore` on a backup"
            ) from error
        self.tree, found.stamps = found.history.tree, stamps
        return found

    def repair(
        self, found: Findings | None = None, *, announce: bool = True, record: bool = True
    ) -> None:
        """Findings that are given must be from under the same lock."""
        if self.barred:
            raise self.barred
        found = found or self.audit()
        try:
            repair(self.store, self.trust, found, store_first=bool(found.history.extension))
        finally:
            if found.repaired and record:
                record_repair(self.trust, found.repaired, announce=announce)
        self.tree = found.history.tree

    def extend(self, plan: Callable[[View], Extension]) -> None:
        """Log events that change every photo, by writing both copies anew."""
        if (found := self.audit()).to_rewrite:
            self.repair(found)
            found = self.audit()
        added = plan(View(self.store, self.trust.keys.sealer, self.tree))
        self.repair(replace(found, history=found.history.extended(added)))

    def fault(self) -> str | None:
        """What somebody has to put right before every write succeeds."""
        faults = (
            self.store.write_fault(),
            self.trust.replica.write_fault(),
            write_fault(self.trust.folder / "lock"),
            str(self.barred or ""),
            self._rekey_fault if self.trust.keys.rekeying else None,
        )
        return next(filter(None, faults), None)

    def _in_step(self) -> bool:
        trust = self.trust
        return (self.stamps(), self.tree, trust.format) == (trust.stamps, trust.tree, FORMAT)

    def _reached(self, known: Frontier, claimed: Checkpoint) -> Frontier | None:
        return extension(known, readable_leaves(self.store, known.size, claimed.size), claimed)

    def _missed(self) -> Batch | None:
        """What the replica lacks, unless it has to be written anew."""
        old, sealer, replica = self.trust.tree, self.trust.keys.sealer, self.trust.replica
        rows = self.store.rows(old.size, self.tree.size)
        entries = self._opened(rows, len(rows))
        erased = erased_by(entries)
        expected = [(at, at in erased) for at in range(old.size, self.tree.size)]
        if [(entry.position, not entry.statement) for entry in entries] != expected:
            return None
        if old.extended([entry.leaf for entry in entries]) != self.tree:
            return None
        if any(map(_drops_details, entries)):
            return None
        positions = [at for at in erased if at < old.size]
        earlier = replica.rows_at(positions)
        gone = self._opened(earlier, len(positions))
        details = [detail for entry in entries for detail in details_of(entry)]
        sealed = self.store.details([detail.number for detail in details])
        if not all(sealer.open_detail(own, sealed.get(own.number, b"")) for own in details):
            return None
        removed = [detail.number for entry in gone for detail in details_of(entry)]
        return Batch([*map(sealer.tombstone, earlier), *rows], sealed, removed)

    def _opened(self, rows: list[Row], count: int) -> list[Entry]:
        entries = list(filter(None, map(self.trust.keys.sealer.open_row, rows)))
        if len(entries) != count:
            raise IntegrityError("a row is damaged")
        return entries


def _drops_details(entry: Entry) -> bool:
    """Whether the event retires every earlier grid or crop."""
    event = entry.statement and decode(entry.statement)
    return isinstance(event, Policy) and entry.position in (event.model_since, event.crops_since)
