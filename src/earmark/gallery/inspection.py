"""A full reading of a gallery's copies: what they should hold, and where they differ from it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256

from earmark.errors import IntegrityError, ModelError
from earmark.gallery.index import Index
from earmark.gallery.results import Damage
from earmark.gallery.store import CHECKPOINT, MODEL, Store
from earmark.gallery.survey import Survey, survey
from earmark.gallery.trust import Keys
from earmark.ledger.checkpoint import Checkpoint
from earmark.ledger.merkle import Frontier, tree_root
from earmark.recognition.model import Model

STORE, REPLICA = "store", "replica"


@dataclass(frozen=True)
class Inspection:
    log: Survey
    model: bytes
    damage: list[Damage]


def inspect(
    copies: Mapping[str, Store], keys: Keys, trusted: Frontier, *, keep_rows: bool = False
) -> Inspection:
    """Raises `IntegrityError` unless the copies, between them, hold all that was ever signed."""
    floor = Checkpoint(keys.origin, trusted.size, trusted.root)
    # A copy can be ahead of the trust directory, if that was restored from a backup.
    stored = [keys.signed(part_of(copy, CHECKPOINT)) for copy in copies.values()]
    latest = max([*filter(None, stored), floor], key=lambda checkpoint: checkpoint.size)
    log = survey(copies, latest, keys.sealer, keep_rows=keep_rows)
    if latest != floor and tree_root(log.leaves[: floor.size]) != floor.root:
        raise IntegrityError("a copy holds a signed history that departs from the trusted one")
    if not log.policies:
        raise IntegrityError("no copy holds a signed checkpoint")

    models = {name: part_of(copy, MODEL) for name, copy in copies.items()}
    model = _pinned(list(models.values()), log.policies[0].model_sha256)
    damage = []
    for (name, copy), checkpoint in zip(copies.items(), stored, strict=True):
        try:
            copy.has_rows_outside(latest.size)
        except IntegrityError as error:
            damage.append(Damage(name, "database", str(error)))
            continue
        faults = {
            "checkpoint": _checkpoint_fault(checkpoint, latest),
            "events": _rows_fault(copy, log.bad_rows[name][::-1], latest.size),
            "model": models[name] != model and "it is not the model that the log pins",
        } | _structure_faults(copy, keys, log.tree, indexed=name == STORE)
        damage += [Damage(name, part, fault) for part, fault in faults.items() if fault]
    return Inspection(log, model, damage)


def part_of(copy: Store, name: str) -> bytes:
    """Empty if it is absent or cannot be read."""
    with suppress(IntegrityError):
        return copy.part(name)
    return b""


def _pinned(offered: Sequence[bytes], pinned_sha256: str) -> bytes:
    for content in offered:
        if sha256(content).hexdigest() == pinned_sha256:
            return content
    with suppress(ModelError):
        if (bundled := Model.load()).sha256 == pinned_sha256:
            return bundled.content
    raise IntegrityError("no copy has the model that the log pins")


def _checkpoint_fault(stored: Checkpoint | None, latest: Checkpoint) -> str:
    if stored is None:
        return "it is not signed by this gallery"
    return "" if stored == latest else f"rolled back to {stored.size} events of {latest.size}"


def _rows_fault(copy: Store, bad: Sequence[int], size: int) -> str:
    more = f" and {len(bad) - 10:,} more" if len(bad) > 10 else ""
    wrong = f"altered, missing or put back: {', '.join(map(str, bad[:10]))}{more}" if bad else ""
    extra = "rows were added that are not in the log" if copy.has_rows_outside(size) else ""
    return "; ".join(filter(None, (wrong, extra)))


def _structure_faults(copy: Store, keys: Keys, tree: Frontier, *, indexed: bool) -> dict[str, str]:
    part, expected = "database", {CHECKPOINT, MODEL}
    try:
        copy.check()
        if indexed:
            part = "index"
            index = Index.open(copy, keys.sealer, tree)
            expected |= index.part_names
            for _ in index.scan():
                pass
        if copy.part_names() - expected:
            return {"database": "parts were added"}
    except IntegrityError as error:
        return {part: str(error)}
    return {}
