"""Reading the log as a record: its events, and receipts for them."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from earmark.errors import ChainError, InputError, IntegrityError, UnknownSubjectError
from earmark.gallery.anchor.chain import Chain
from earmark.gallery.log.log import EventLog
from earmark.gallery.log.repair import logger
from earmark.gallery.log.view import View
from earmark.gallery.people.records import statements
from earmark.gallery.results import Erasure
from earmark.ledger.events import describe
from earmark.ledger.merkle import Frontier
from earmark.ledger.receipts import make_receipt

_ANCHOR_SECONDS = 60

About = str | int | Erasure | list[Erasure] | tuple[Erasure, ...]


def events(log: EventLog) -> Iterator[dict[str, Any]]:
    log.read(lambda view: None)  # which repairs what it can
    with log.locked(reading=True) as replication:
        said = [entry.statement for entry in replication.audit().history.entries()]
    return (describe(position, statement) for position, statement in enumerate(said))


def receipt(log: EventLog, chain: Chain, about: About) -> str:
    shown = log.read(partial(_statements, about))
    head = anchor = None
    if chain.configured:
        try:
            chain.push(_ANCHOR_SECONDS)
            anchoring = chain.anchoring()
            if (head := anchoring.contract.latest()).size <= max(shown):
                raise ChainError("the event has not been mined yet")
            anchor = anchoring.place_of(head)
        except ChainError as error:
            logger.warning("This receipt can be checked against the public key only: %s.", error)
    leaves, tree = log.read(lambda view: (view.leaves_after(Frontier()), view.tree))
    # With a chain, prove against the mined root: the log may have grown past it meanwhile.
    if head and anchor and head.size < tree.size:
        leaves = leaves[: head.size]
        tree = Frontier().extended(leaves)
    return make_receipt(log.trust.keys.sign(tree), leaves, shown, anchor)


def _statements(about: About, view: View) -> dict[int, bytes]:
    if isinstance(about, int):
        return {about: _statement_at(view, about)}
    if isinstance(about, Erasure | list | tuple):
        if not (erasures := [about] if isinstance(about, Erasure) else about):
            raise InputError("there is no erasure to prove")
        return {at: said for erasure in erasures for at, said in erasure.statements.items()}
    try:
        return statements(view.person(about).entries)
    except UnknownSubjectError as error:
        hint = "An erasure keeps no name: prove it by its event number, from `earmark log`"
        raise error if error.similar else UnknownSubjectError(f"{error}. {hint}") from None


def _statement_at(view: View, position: int) -> bytes:
    if not 0 <= position < view.tree.size:
        raise InputError(f"the log has events 0 to {view.tree.size - 1}")
    leaf = view.leaves_after(Frontier())[position]
    for entry in map(view.sealer.open_row, view.store.rows_at([position])):
        if entry and entry[:2] == (position, leaf):
            if not entry.statement:
                raise InputError(f"event {position} was erased; prove the event that erased it")
            return entry.statement
    raise IntegrityError(f"event {position} is damaged")
