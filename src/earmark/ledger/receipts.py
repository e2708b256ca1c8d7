"""Proofs of enrolments and erasures that can be checked with no access to the gallery."""

import json
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from earmark.errors import InputError, IntegrityError
from earmark.ledger.checkpoint import Checkpoint, claimed_origin, parse_verifier_key
from earmark.ledger.events import describe
from earmark.ledger.merkle import Tree, leaf_hash, verify_inclusion

FORMAT = 1
MAX_RECEIPT_BYTES = 20_000_000
_MOST_EVENTS = 5900
_MOST_BRACKETS = 2 * _MOST_EVENTS + 200  # two for each event; the limit bounds nesting too


class _Anchor(NamedTuple):
    """Where to look for the root on the chain. It is a hint, and is not trusted."""

    transaction: str
    block: int


@dataclass(frozen=True)
class Proven:
    """What a receipt shows of a log as it was at `size` events."""

    gallery: str
    size: int
    root: str
    anchored: bool  # whether a contract vouched for it, besides the signature
    events: list[dict[str, Any]]


def make_receipt(
    note: bytes, leaves: Sequence[bytes], statements: Mapping[int, bytes], anchor: Any
) -> str:
    if len(statements) > _MOST_EVENTS:
        raise InputError(f"a receipt is limited to {_MOST_EVENTS:,} events; prove fewer at once")
    proofs = map(Tree(leaves).proof, statements)
    events = [
        {
            "event": at,
            "statement": b64encode(said).decode(),
            "proof": [node.hex() for node in proof],
        }
        for (at, said), proof in zip(statements.items(), proofs, strict=True)
    ]
    receipt = {"format": FORMAT, "checkpoint": note.decode(), "anchor": anchor, "events": events}
    return json.dumps(receipt, indent=1) + "\n"


def check_proof(
    receipt: str | bytes,
    *,
    key: str | None = None,
    contract: str | None = None,
    rpc: str | None = None,
) -> Proven:
    """Check a receipt against the gallery's public `key`, its `contract` at `rpc`, or both.

    Get these from the gallery's owner: a forger would name their own. Failure raises.
    """
    if not key and not contract:
        raise InputError("give the gallery's public key or its contract, as its owner published it")
    note, anchor, events = _parse(receipt)
    if key:
        checkpoint = Checkpoint.verified(note, *parse_verifier_key(key))
    if contract:
        checkpoint = _anchored(note, anchor, contract, rpc or "")
    for position, statement, proof in events:
        verify_inclusion(leaf_hash(statement), position, checkpoint.size, proof, checkpoint.root)
    described = [describe(position, statement) for position, statement, _ in events]
    return Proven(
        checkpoint.origin, checkpoint.size, checkpoint.root.hex(), bool(contract), described
    )


def _anchored(note: bytes, anchor: _Anchor | None, address: str, rpc: str) -> Checkpoint:
    from earmark.ledger.contract import Contract
    from earmark.ledger.node import Node

    contract = Contract(Node(rpc), address)
    contract.latest()
    # A root that is on chain but not signed may be the work of a stolen writer's key.
    signer = Ed25519PublicKey.from_public_bytes(contract.signer())
    checkpoint = Checkpoint.verified(note, claimed_origin(note), signer)
    root = contract.root_at(checkpoint.size, *(anchor or (None, 0)))
    if root is None and anchor is None:
        raise InputError(
            "the receipt is signed, but was made before its root was anchored; check it with "
            "--key, or get a new one with `earmark prove --event NUMBER`"
        )
    if root != checkpoint.root:
        raise IntegrityError("the receipt is signed, but the contract never anchored its root")
    return checkpoint


def _parse(
    receipt: str | bytes,
) -> tuple[bytes, _Anchor | None, list[tuple[int, bytes, list[bytes]]]]:
    if len(receipt) > MAX_RECEIPT_BYTES:
        raise InputError(f"the receipt is over the limit of {MAX_RECEIPT_BYTES // 10**6} MB")
    content = receipt.encode(errors="replace") if isinstance(receipt, str) else receipt
    if content.count(b"[") + content.count(b"{") > _MOST_BRACKETS:
        raise InputError("this is not an Earmark receipt: it has too many parts")
    try:
        saved = json.loads(content)
        version, note = saved["format"], saved["checkpoint"].encode()
        if anchor := saved["anchor"] or None:
            anchor = _Anchor(str(anchor.get("transaction") or ""), max(int(anchor["block"]), 0))
        events = [
            (
                int(str(event["event"])),
                b64decode(event["statement"], validate=True),
                [bytes.fromhex(node) for node in event["proof"]],
            )
            for event in saved["events"]
        ]
    except ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError:
        raise InputError("this is not an Earmark receipt, or it was cut short or edited") from None
    if version != FORMAT:
        raise InputError("the receipt has a later format; upgrade Earmark")
    if not events:
        raise IntegrityError("the receipt holds no event")
    return note, anchor, events
