"""Writing a whole copy of a gallery from rows that have been verified."""

from collections.abc import Sequence
from contextlib import suppress

from earmark.errors import IntegrityError
from earmark.gallery.index import Index
from earmark.gallery.inspection import part_of
from earmark.gallery.sealing import Row, Sealer
from earmark.gallery.segments import Member
from earmark.gallery.store import CHECKPOINT, MODEL, Store
from earmark.gallery.trust import Keys
from earmark.ledger.checkpoint import claimed_origin
from earmark.ledger.events import Enroll, Policy, decode
from earmark.ledger.merkle import Frontier
from earmark.recognition.bundle import Bundle
from earmark.subjects import name_key


def rebuild(
    copy: Store, keys: Keys, tree: Frontier, rows: Sequence[Row], model: bytes, *, indexed: bool
) -> None:
    parts: dict[str, bytes | None] = {MODEL: model, CHECKPOINT: keys.sign(tree)}
    if indexed:
        policy, members = _fold(rows, keys.sealer)
        empty = Index.empty(copy, keys.sealer, policy, Bundle.unpack(model).dimensions)
        parts |= empty.changes(members, policy, tree)
    copy.replace(rows, parts)


def holds_another_gallery(copy: Store, keys: Keys) -> bool:
    """Such a copy may be somebody's only one, so it is never overwritten."""
    origin = claimed_origin(part_of(copy, CHECKPOINT))
    if origin == keys.origin or not origin.startswith("earmark/"):
        return False
    # A flipped bit in the origin does not make it another gallery.
    with suppress(IntegrityError):
        return not any(map(keys.sealer.open_row, copy.rows(0, 16)))
    return False


def _fold(rows: Sequence[Row], sealer: Sealer) -> tuple[Policy, dict[str, Member]]:
    members: dict[str, Member] = {}
    for entry in map(sealer.open_row, rows):
        if entry and entry.statement:
            match event := decode(entry.statement):
                case Enroll(subject):
                    members.setdefault(name_key(subject), Member(subject, [])).entries.append(entry)
                case Policy():
                    policy = event  # every log starts with one
    return policy, members
