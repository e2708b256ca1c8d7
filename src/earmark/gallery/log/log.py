"""The event log in use: reads and writes that repair the damage they meet."""

import math
import shlex
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

from earmark.errors import GalleryError, IntegrityError, LaterFormatError
from earmark.forks import PerProcess
from earmark.gallery.log.repair import logger
from earmark.gallery.log.replication import RETRY_SECONDS, Replication
from earmark.gallery.log.state import Person, details_of, erased_by, fold
from earmark.gallery.log.view import View
from earmark.gallery.storage.sealing import Entry, new_entries
from earmark.gallery.storage.store import CHECKPOINT, Batch, Store
from earmark.gallery.trust.keys import Settings, Trust


@dataclass(frozen=True)
class Change:
    entries: Sequence[Entry]  # to append
    people: Sequence[Person] = ()  # all whom they concern, as they are before
    contents: Mapping[bytes, bytes] = field(default_factory=dict)  # grids and crops, by SHA-256


type Plan[Answer] = Callable[[View], tuple[Change, Answer]]


class Reader(Protocol):
    def __call__[Answer](self, action: Callable[[View], Answer], /) -> Answer: ...


class _Latest(NamedTuple):
    view: View
    look: list[Any]  # how the files looked just before
    good_until: float


class EventLog(PerProcess):
    """Threads may share one. An action may run twice, so it must change nothing itself."""

    def __init__(self, store: Store, trust: Trust) -> None:
        self.store, self.trust, self.replication = store, trust, Replication(store, trust)
        self.fault: str | None = None  # why the copies could not be brought in step, when last read
        self._view: View | None = None  # for the segments that it has in memory
        self._latest: _Latest | None = None
        super().__init__()

    def _start_process(self) -> None:
        self._turn = threading.RLock()

    def close(self) -> None:
        with self._turn:
            self._view = self._latest = None
            self.store.close()

    @contextmanager
    def locked(self, *, reading: bool = False) -> Iterator[Replication]:
        """When only `reading`, it does without a lock file that a read-only disk refuses."""
        with self._turn, ExitStack() as locks:
            self.replication.barred = None
            try:
                locks.enter_context(self.trust.locked())
            except OSError as error:
                if not reading:
                    raise
                self.replication.barred = error
            locks.enter_context(self.store.locked())
            self.trust.load()
            if not set(self.store.places) & set(self.trust.settings.places):
                raise moved_error(self.store, self.trust)
            self.replication.recall()
            yield self.replication

    def read[Answer](self, action: Callable[[View], Answer]) -> Answer:
        """It takes no lock, unless the files have changed or the action meets damage."""
        latest = self._latest
        if not latest or time.monotonic() > latest.good_until or self._look() != latest.look:
            latest = self._refresh()
        try:
            return action(latest.view)
        except IntegrityError:  # or a write that came in between
            with self.locked(reading=True):
                self._latest = None
                return self._reading(action)

    def write[Answer](self, plan: Plan[Answer]) -> Answer:
        with self.locked() as replication:
            replication.keep_up()
            return self.append(plan)

    def change_settings(self, changes: Callable[[Settings], dict[str, Any]]) -> None:
        """This machine's own, which are not in the log."""
        with self.locked():
            self.trust.save_settings(replace(self.trust.settings, **changes(self.trust.settings)))

    def append[Answer](self, plan: Plan[Answer]) -> Answer:
        """Under the lock. The store's transaction is the commit point."""
        self._latest, replication = None, self.replication
        try:
            written, answer = self._store(plan)
        except IntegrityError:
            replication.repair()
            replication.follow()
            written, answer = self._store(plan)
        if written:
            try:
                try:
                    replication.finish(*written)
                except IntegrityError:
                    replication.repair()
            except (GalleryError, OSError) as error:
                raise GalleryError(
                    f"the change is stored, but not yet in the replica: {error}"
                ) from error
        return answer

    def _store[Answer](self, plan: Plan[Answer]) -> tuple[tuple[Batch, str] | None, Answer]:
        view = self._current_view()
        change, answer = plan(view)
        if not change.entries:
            return None, answer
        keys, sealer, erased = self.trust.keys, view.sealer, erased_by(change.entries)
        before = sorted(entry for person in change.people for entry in person.entries)
        gone = [entry for entry in before if entry.position in erased]
        kept = [entry for entry in before if entry.position not in erased]
        state = fold([*kept, *change.entries], view.policy)
        details = (own for entry in change.entries for own in details_of(entry))
        batch = Batch(
            [sealer.tombstone(sealer.seal_entry(entry)) for entry in gone]
            + list(map(sealer.seal_entry, change.entries)),
            {
                detail.number: sealer.seal_detail(detail, change.contents[detail.digest])
                for detail in (details if change.contents else ())
            },
            [detail.number for entry in gone for detail in details_of(entry)],
        )
        # The new root comes from entries made here, never from rows read back from the store.
        tree = view.tree.extended([entry.leaf for entry in change.entries])
        subjects = [person.subject for person in change.people]
        parts = view.index.changes(subjects, state.members(), state.policy, tree)
        parts[CHECKPOINT] = keys.sign(tree)
        stamp = self.store.write(batch, parts, after=keys.sign(view.tree))
        self.replication.tree = tree
        return (batch, stamp), answer

    def _refresh(self) -> _Latest:
        with self.locked(reading=True):
            self._latest, look = None, self._look()
            view = self._reading(lambda view: view)
            good_until = time.monotonic() + RETRY_SECONDS if self.fault else math.inf
            self._latest = _Latest(view, look, good_until)
            return self._latest

    def _reading[Answer](self, action: Callable[[View], Answer]) -> Answer:
        self.fault = None
        with self._tolerating_faults():
            self.replication.keep_up()
        try:
            return action(self._current_view())
        except IntegrityError as error:
            with self._tolerating_faults():
                self.replication.repair()
                self.replication.follow()
            if self.fault and (fault := self.store.write_fault()):
                raise GalleryError(f"{error}, and {fault}; `earmark backup` still works") from error
            return action(self._current_view())

    @contextmanager
    def _tolerating_faults(self) -> Iterator[None]:
        """A full or absent disk must not stop searches that can be verified without it."""
        try:
            yield
        except LaterFormatError:
            raise
        except (GalleryError, OSError) as error:
            logger.warning("The gallery's copies could not be brought in step: %s", error)
            self.fault = str(error)

    def _current_view(self) -> View:
        view = View(self.store, self.trust.keys.sealer, self.replication.tree)
        if self._view:
            view.index.inherit(self._view.index)
        self._view = view
        return view

    def _look(self) -> list[Any]:
        return [*self.trust.snapshot(), *self.replication.stamps()]


def policy_change(view: View, **settings: Any) -> tuple[Change, None]:
    return Change(new_entries([replace(view.policy, **settings)], view.tree.size)), None


def moved_error(store: Store, trust: Trust) -> GalleryError:
    return GalleryError(
        f"this gallery was moved or copied from {trust.settings.places[0]}. To use it here "
        f"instead, run: earmark attach --gallery {shlex.quote(store.location)}"
    )
