"""Which signed checkpoint to believe. Nothing here reads or writes.

A signature shows only that a gallery once had that history. One that was rolled back has signed
several, so a checkpoint counts only if its log extends every trusted one.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from earmark.errors import IntegrityError
from earmark.ledger.checkpoint import Checkpoint
from earmark.ledger.merkle import HASH_BYTES, Frontier, tree_root


class Offer(NamedTuple):
    """A copy's checkpoint, whose signature is valid, and the leaves that it stores, unchecked."""

    checkpoint: Checkpoint
    leaves: Sequence[bytes]


def latest(trusted: Sequence[Checkpoint], offers: Iterable[Offer]) -> Checkpoint:
    """The checkpoint that the copies must reproduce between them.

    A longer offer stands unless its own leaves show it to be a fork. If they are damaged it may
    hold acknowledged writes, so it is not passed over; `require_all` then has the last word.
    """
    best = max(trusted, key=lambda checkpoint: checkpoint.size)
    for checkpoint, leaves in offers:
        if checkpoint.size > best.size:
            fork = is_in(checkpoint, leaves) and not all(is_in(own, leaves) for own in trusted)
            best = best if fork else checkpoint
    return best


def require_all(trusted: Iterable[Checkpoint], leaves: Sequence[bytes]) -> None:
    if not all(is_in(checkpoint, leaves) for checkpoint in trusted):
        raise IntegrityError("the signed history departs from the trusted one")


def is_in(checkpoint: Checkpoint, leaves: Sequence[bytes]) -> bool:
    """Whether the log with these leaves had that checkpoint once."""
    own = leaves[: checkpoint.size]
    return len(own) == checkpoint.size and _whole(own) and tree_root(own) == checkpoint.root


def extension(known: Frontier, added: Sequence[bytes], claimed: Checkpoint) -> Frontier | None:
    """The claimed tree, if these leaves lead to it from the known one."""
    tree = known.extended(added)
    return (
        tree if _whole(added) and (tree.size, tree.root) == (claimed.size, claimed.root) else None
    )


def parting(ours: Sequence[bytes], theirs: Sequence[bytes]) -> int | None:
    """The first position at which two logs differ."""
    pairs = enumerate(zip(ours, theirs, strict=False))
    return next((position for position, (own, other) in pairs if own != other), None)


def _whole(leaves: Sequence[bytes]) -> bool:
    """Bytes moved from one leaf to its sibling would leave the root as it was."""
    return {*map(len, leaves)} <= {HASH_BYTES}
