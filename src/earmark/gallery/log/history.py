"""A log whose leaves have been verified, streamed from whichever copies hold its rows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import NamedTuple

from earmark.errors import IntegrityError
from earmark.gallery.log.copies import (
    DETAILS_AT_ONCE,
    genuine_detail,
    genuine_rows,
    readable_details,
    readable_rows,
)
from earmark.gallery.log.state import details_of, erased_by, is_kept
from earmark.gallery.storage.sealing import Detail, Entry, Row, Sealer
from earmark.gallery.storage.store import Batch, Store
from earmark.ledger.events import Policy
from earmark.ledger.merkle import Frontier


class Extension(NamedTuple):
    """Events that are in no copy yet. They are logged by writing both copies anew."""

    entries: Sequence[Entry]
    policy: Policy  # as it is after them
    model: bytes | None = None  # if it changes
    contents: Callable[[Sequence[Detail]], Mapping[Detail, bytes]] = lambda details: {}


@dataclass(frozen=True)
class History:
    """Each row and detail is authenticated again as it is read."""

    copies: Sequence[Store]
    sealer: Sealer
    leaves: Sequence[bytes]
    tree: Frontier
    erased: set[int]
    policy: Policy
    model: bytes = field(repr=False)
    reseal: bool  # whether rows may be under an earlier key
    extension: Extension | None = None

    def extended(self, extension: Extension) -> History:
        return replace(
            self,
            tree=self.tree.extended([entry.leaf for entry in extension.entries]),
            erased=self.erased | erased_by(extension.entries),
            policy=extension.policy,
            model=extension.model or self.model,
            extension=extension,
        )

    def written_to(self, copy: Store) -> History:
        """The same log, once that copy holds it whole."""
        added = [entry.leaf for entry in self.extension.entries] if self.extension else []
        leaves = [*self.leaves, *added]
        return replace(self, copies=[copy], leaves=leaves, reseal=False, extension=None)

    def entries(self) -> Iterator[Entry]:
        return (entry for page in self._pages() for _, entry in page)

    def batches(self) -> Iterator[tuple[Batch, list[Entry]]]:
        """All that a copy must hold, in order."""
        for page in self._pages():
            entries = [entry for _, entry in page]
            named = (detail for entry in entries for detail in details_of(entry))
            details = [detail for detail in named if is_kept(detail, self.policy)]
            yield Batch([row for row, _ in page], self._sealed(details)), entries

    def _pages(self) -> Iterator[list[tuple[Row, Entry]]]:
        for start in range(0, len(self.leaves), DETAILS_AT_ONCE):
            stop = min(start + DETAILS_AT_ONCE, len(self.leaves))
            held = [readable_rows(copy, start, stop) for copy in self.copies]
            yield [self._row(position, held) for position in range(start, stop)]
        added = self.extension.entries if self.extension else []
        for start in range(0, len(added), DETAILS_AT_ONCE):
            yield [(self.sealer.seal_entry(own), own) for own in added[start:][:DETAILS_AT_ONCE]]

    def _row(self, position: int, held: Sequence[Mapping[int, Row]]) -> tuple[Row, Entry]:
        sealer, leaf, is_erased = self.sealer, self.leaves[position], position in self.erased
        offers = (
            (rows[position], sealer.open_row(rows[position])) for rows in held if position in rows
        )
        for row, entry in chain(offers, genuine_rows(self.copies, position, sealer)):
            if entry and entry.leaf == leaf and is_erased != bool(entry.statement):
                return sealer.seal_entry(entry) if self.reseal else row, entry
            if is_erased:
                break
        if not is_erased:
            raise IntegrityError(f"no copy has event {position} intact")
        tombstone = Entry(position, leaf, b"", b"")
        return sealer.seal_entry(tombstone), tombstone

    def _sealed(self, details: Sequence[Detail]) -> dict[int, bytes]:
        seal = self.sealer.seal_detail
        if not details:
            return {}
        if self.extension and details[0].position >= len(self.leaves):
            contents = self.extension.contents(details)
            return {detail.number: seal(detail, contents[detail]) for detail in details}
        found = readable_details(self.copies[0], details)
        for detail in details:
            sealed = found.get(detail.number, b"")
            if not (content := self.sealer.open_detail(detail, sealed)):
                sealed, content = genuine_detail(self.copies, detail, self.sealer)
            found[detail.number] = seal(detail, content) if self.reseal else sealed
        return {detail.number: found[detail.number] for detail in details}
