"""The journal's rows, which lie beside the log in the store. Each is sealed whole."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from earmark.gallery.storage.sealing import Sealer
from earmark.gallery.storage.store import Store

_PLACE = b"journal"
_ROWS_AT_ONCE = 1000
_BLOCK = 128  # rows are padded to this, so that their lengths do not tell people or keys apart


class Note(NamedTuple):
    """It holds a person's id, and never their name: after an erasure the id leads to nobody."""

    time: int
    person: int
    action: str
    key: str | None
    live: bool | None


class JournalRows:
    def __init__(self, store: Store, sealer: Sealer) -> None:
        self._store, self._sealer = store, sealer

    def append(self, notes: Iterable[Note]) -> None:
        self._store.change_journal(added=list(map(self._sealed, notes)))

    def pages(self, after: int = 0) -> Iterator[dict[int, Note | None]]:
        """By number, oldest first. None stands for a row that this gallery did not seal."""
        while rows := self._store.journal_rows(after, _ROWS_AT_ONCE):
            opened = ((number, self._sealer.unseal(sealed, _PLACE)) for number, sealed in rows)
            yield {number: Note(*json.loads(own)) if own else None for number, own in opened}
            after = rows[-1][0]

    def remove(self, unwanted: Callable[[Note], bool]) -> None:
        for page in self.pages():
            if numbers := [number for number, note in page.items() if note and unwanted(note)]:
                self._store.change_journal(removed=numbers)

    def remove_before(self, time: float) -> None:
        """It reads no further than the first page that has nothing to remove."""
        for page in self.pages():
            old = [number for number, note in page.items() if note and note.time < time]
            if not old and any(page.values()):
                return
            damaged = [number for number, note in page.items() if not note]
            self._store.change_journal(removed=old + [n for n in damaged if old and n < old[-1]])

    def reseal(self) -> None:
        """Under the newest key."""
        for page in self.pages():
            rows = {number: self._sealed(note) for number, note in page.items() if note}
            self._store.change_journal(replaced=rows)

    def _sealed(self, note: Note) -> bytes:
        content = json.dumps(note).encode()
        return self._sealer.seal(content + b" " * (-len(content) % _BLOCK), _PLACE)
