"""Reading the log as a record: its events, and receipts for them."""

from collections.abc import Iterator
from typing import Any

from earmark.errors import ChainError, InputError, IntegrityError, UnknownSubjectError
from earmark.gallery.chain import Chain
from earmark.gallery.index import Index
from earmark.gallery.log import EventLog, leaves_after
from earmark.gallery.results import Erasure
from earmark.gallery.upkeep import logger
from earmark.ledger.events import describe
from earmark.ledger.merkle import Frontier
from earmark.ledger.receipts import make_receipt
from earmark.subjects import clean_name

_ANCHOR_SECONDS = 60


def events(log: EventLog) -> Iterator[dict[str, Any]]:
    with log.locked() as upkeep:
        upkeep.follow()
        rows, sealer = upkeep.mend().log.rows, log.trust.keys.sealer
    for entry in filter(None, map(sealer.open_row, rows)):
        yield describe(entry.position, entry.statement)


def receipt(log: EventLog, chain: Chain, about: str | int | Erasure) -> str:
    statements = log.read(lambda index: _statements(index, about))
    head = anchor = None
    if chain.configured:
        try:
            chain.push(_ANCHOR_SECONDS)
            contract = chain.anchoring().contract
            if (head := contract.latest()).size <= max(statements):
                raise ChainError("the event has not been mined yet")
            anchor = {
                "chain_id": contract.chain_id,
                "contract": contract.address,
                "block": head.block,
            }
        except ChainError as error:
            logger.warning("This receipt can be checked against the public key only: %s.", error)
    leaves, tree = log.read(lambda index: (leaves_after(index, Frontier()), index.tree))
    # With a chain, prove against the mined root: the log may have grown past it meanwhile.
    if head and anchor and head.size < tree.size:
        leaves = leaves[: head.size]
        tree = Frontier().extended(leaves)
    return make_receipt(log.trust.keys.sign(tree), leaves, statements, anchor)


def _statements(index: Index, about: str | int | Erasure) -> dict[int, bytes]:
    if isinstance(about, Erasure):
        return about.statements
    if isinstance(about, int):
        return {about: _statement_at(index, about)}
    try:
        member = index.member(clean_name(about))
    except UnknownSubjectError as error:
        raise UnknownSubjectError(
            f"{error}. An erasure keeps no name: prove it by its event number, from `earmark log`"
        ) from None
    return {entry.position: entry.statement for entry in member.entries}


def _statement_at(index: Index, position: int) -> bytes:
    if not 0 <= position < index.tree.size:
        raise InputError(f"the log has events 0 to {index.tree.size - 1}")
    leaf = leaves_after(index, Frontier())[position]
    for entry in map(index.sealer.open_row, index.store.rows_at([position])):
        if entry and entry[:2] == (position, leaf):
            if not entry.statement:
                raise InputError(f"event {position} was erased; prove the event that erased it")
            return entry.statement
    raise IntegrityError(f"event {position} is damaged")
