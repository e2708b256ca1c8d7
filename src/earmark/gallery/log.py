"""The event log in use: reads and writes that repair the damage they meet."""

import shlex
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from earmark.errors import GalleryError, IntegrityError
from earmark.gallery.index import Index
from earmark.gallery.sealing import Entry, Row
from earmark.gallery.segments import Member
from earmark.gallery.store import CHECKPOINT, Store
from earmark.gallery.trust import Trust
from earmark.gallery.upkeep import Upkeep, logger
from earmark.ledger.events import Policy
from earmark.ledger.merkle import HASH_BYTES, Frontier

Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Change:
    entries: Sequence[Entry]  # to append
    members: Mapping[str, Member] = field(default_factory=dict)  # as they are afterwards
    erased: Sequence[Entry] = ()
    policy: Policy | None = None


class EventLog:
    """Threads may share one. An action may run twice, so it must change nothing itself."""

    def __init__(self, store: Store, trust: Trust) -> None:
        self.store, self.trust, self.upkeep = store, trust, Upkeep(store, trust)
        self._turn = threading.RLock()
        self._index: Index | None = None
        self._seen: list[Any] | None = None  # how the files looked when `_index` was current

    def close(self) -> None:
        with self._turn:
            self._index = self._seen = None
            self.store.close()

    @contextmanager
    def locked(self) -> Iterator[Upkeep]:
        with self._turn, self.trust.locked(), self.store.locked():
            self.upkeep.load()
            if not set(self.store.places) & set(self.trust.settings.places):
                raise moved_error(self.store, self.trust)
            yield self.upkeep

    def read(self, action: Callable[[Index], Answer], *, from_memory: bool = False) -> Answer:
        """With `from_memory`, the action needs only segments, and so often no lock."""
        with self._turn:
            if from_memory and self._index and self._index.resident and self._look() == self._seen:
                return action(self._index)
            with self.locked():
                self._seen = None
                try:
                    self.keep_up()
                except (GalleryError, OSError) as error:
                    # A full or absent disk must not stop searches that can be verified without it.
                    answer = self._mending(action)
                    logger.warning("The gallery's copies could not be brought in step: %s", error)
                    return answer
                answer = self._mending(action)
                self._seen = self._look()
                return answer

    def write(self, plan: Callable[[Index], tuple[Change, Answer]]) -> Answer:
        with self.locked():
            self.keep_up()
            return self.append(plan)

    def append(self, plan: Callable[[Index], tuple[Change, Answer]]) -> Answer:
        """Under the lock. The store's transaction is the commit point."""

        def store_change(index: Index) -> tuple[list[Row], Answer]:
            change, answer = plan(index)
            return self._store(index, change) if change.entries else [], answer

        self._seen = None
        rows, answer = self._mending(store_change)
        if rows:
            try:
                self.upkeep.finish(rows, self.upkeep.tree)
            except IntegrityError:
                self.upkeep.mend()
            except (GalleryError, OSError) as error:
                raise GalleryError(
                    f"the change is stored, but not yet in the replica: {error}"
                ) from error
        return answer

    def _store(self, index: Index, change: Change) -> list[Row]:
        keys, sealer = self.trust.keys, index.sealer
        # The new root comes from entries made here, never from rows read back from the store.
        tree = index.tree.extended([entry.leaf for entry in change.entries])
        rows = [sealer.tombstone(sealer.seal_entry(entry)) for entry in change.erased]
        rows += map(sealer.seal_entry, change.entries)
        parts = index.changes(change.members, change.policy or index.policy, tree)
        self.store.write(rows, parts | {CHECKPOINT: keys.sign(tree)}, after=keys.sign(index.tree))
        self.upkeep.tree = tree
        return rows

    def keep_up(self) -> None:
        """Under the lock. A copy that anything but Earmark has touched is checked in full."""
        upkeep, trust = self.upkeep, self.trust
        if upkeep.stamps() != trust.stamps or upkeep.tree != trust.tree:
            upkeep.follow()
        unfinished = upkeep.tree != trust.tree or len(trust.keys.encryption) > 1
        if unfinished or upkeep.stamps() != trust.stamps:
            upkeep.mend()

    def _mending(self, action: Callable[[Index], Answer]) -> Answer:
        try:
            return action(self._current_index())
        except IntegrityError:
            self.upkeep.mend()
            return action(self._current_index())

    def _current_index(self) -> Index:
        index = Index.open(self.store, self.trust.keys.sealer, self.upkeep.tree)
        if self._index:
            index.inherit(self._index)
        self._index = index
        return index

    def _look(self) -> list[Any]:
        return [*self.trust.snapshot(), *self.upkeep.stamps()]


def leaves_after(index: Index, known: Frontier) -> list[bytes]:
    """The leaves that follow an earlier state of this log."""
    leaves = index.store.leaves(known.size, index.tree.size)
    if known.extended(leaves) != index.tree or {len(leaf) for leaf in leaves} - {HASH_BYTES}:
        raise IntegrityError("the stored leaves do not have the signed root")
    return leaves


def moved_error(store: Store, trust: Trust) -> GalleryError:
    return GalleryError(
        f"this gallery was moved or copied from {trust.settings.places[0]}. To use it here "
        f"instead, run: earmark attach --gallery {shlex.quote(store.location)}"
    )
