"""A full reading of a gallery's copies: what they should hold, and where they differ from it."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import sha256

from earmark.errors import IntegrityError, ModelError
from earmark.gallery.index.index import Index, OutdatedIndex
from earmark.gallery.log.copies import readable_leaves
from earmark.gallery.log.history import History
from earmark.gallery.log.scan import Scan, scan
from earmark.gallery.results import Damage
from earmark.gallery.storage.store import CHECKPOINT, FORMAT, MODEL, Store
from earmark.gallery.trust.checkpoints import Offer, is_in, latest, parting, require_all
from earmark.gallery.trust.keys import Keys
from earmark.ledger.checkpoint import Checkpoint, claimed_origin
from earmark.ledger.events import later_format
from earmark.recognition.model import Model

STORE, REPLICA, BACKUP = "store", "replica", "backup"


@dataclass
class Findings:
    history: History
    photos: int
    damage: list[Damage] = field(default_factory=list)
    # Copies that are sound but must be rewritten: a lagging replica, or an earlier format.
    outdated: set[str] = field(default_factory=set)
    # Copies that may be somebody's only one, and so are never overwritten, with what each holds.
    foreign: dict[str, str] = field(default_factory=dict)
    stamps: Sequence[str] = ("", "")  # of the store and the replica, from before they were read
    repaired: list[Damage] = field(default_factory=list)

    @property
    def to_rewrite(self) -> set[str]:
        return self.outdated | {damage.copy for damage in self.damage}


def audit(
    copies: Mapping[str, Store], keys: Keys, trusted: Sequence[Checkpoint], *, migrated: bool
) -> Findings:
    """Raises `IntegrityError` unless the copies, between them, hold all that was ever signed.

    The first of `trusted` is the trust directory's. Once `migrated`, an earlier format is damage.
    """
    if all(copy.claims_later_format() for copy in copies.values()):
        raise later_format("the gallery")
    stored = {name: keys.signed(copy.part_or_empty(CHECKPOINT)) for name, copy in copies.items()}
    # A copy is ahead after another machine's write, a crash, or a restore of the trust directory.
    offers = (
        Offer(checkpoint, readable_leaves(copies[name], 0, checkpoint.size))
        for name, checkpoint in stored.items()
        if checkpoint and checkpoint not in trusted
    )
    winner = latest(trusted, offers)
    log = scan(copies, winner, keys.sealer)
    require_all(set(trusted) - {winner}, log.leaves)
    if log.policy is None:
        raise IntegrityError("no copy holds a signed checkpoint")
    model = _pinned(copies.values(), log.policy.model_sha256)
    sources = list(copies.values())
    history = History(
        sources, keys.sealer, log.leaves, log.tree, log.erased, log.policy, model, keys.rekeying
    )
    found = Findings(history, log.photos)
    for name, copy in copies.items():
        checkpoint, fault = stored[name], ""
        if checkpoint is None:
            fault = "it is not signed by this gallery"
            if holds_another_gallery(copy, keys):
                found.foreign[name] = "another gallery"
            elif copy.claims_later_format():
                found.foreign[name] = "a file that says it is from a later release"
        elif checkpoint != winner and not is_in(checkpoint, log.leaves):
            fault = "it is from another history of this gallery"
            if parting(log.leaves, readable_leaves(copy, 0, winner.size)) not in log.roll_backs:
                _keep_fork(name, copy, found)
        elif checkpoint != winner:
            if name == REPLICA and checkpoint.size >= trusted[0].size:
                found.outdated.add(name)
                continue
            fault = f"rolled back to {checkpoint.size} events of {winner.size}"
        faults = _faults(name, copy, log, found, fault, migrated=migrated)
        found.damage += [Damage(name, part, detail) for part, detail in faults.items() if detail]
    return found


def holds_another_gallery(copy: Store, keys: Keys) -> bool:
    origin = claimed_origin(copy.part_or_empty(CHECKPOINT))
    if origin == keys.origin or not origin.startswith("earmark/"):
        return False
    # A flipped bit in the origin does not make it another gallery.
    with suppress(IntegrityError):
        return not any(map(keys.sealer.open_row, copy.rows(0, 16)))
    return False


def _keep_fork(name: str, copy: Store, found: Findings) -> None:
    """No roll-back gave it up, so it may hold writes that were acknowledged."""
    if copy.shared:
        raise IntegrityError("the database has another history than this machine's")
    found.foreign[name] = "another history of this gallery"


def _pinned(copies: Iterable[Store], pinned_sha256: str) -> bytes:
    for copy in copies:
        if sha256(content := copy.part_or_empty(MODEL)).hexdigest() == pinned_sha256:
            return content
    with suppress(ModelError):
        if (bundled := Model.load()).sha256 == pinned_sha256:
            return bundled.content
    raise IntegrityError("no copy has the model that the log pins")


def _faults(
    name: str, copy: Store, log: Scan, found: Findings, of_checkpoint: str, *, migrated: bool
) -> dict[str, str]:
    """By part; empty for one that is sound."""
    try:
        extra_rows = copy.has_rows_outside(log.tree.size)
    except IntegrityError as error:
        return {"database": str(error)}
    wrong_model = copy.part_or_empty(MODEL) != found.history.model
    faults = {
        "checkpoint": of_checkpoint,
        "events": _wrong(log.bad_rows[name], extra=extra_rows),
        "details": _wrong(log.bad_details[name], extra=False),
        "model": "it is not the model that the log pins" if wrong_model else "",
    }
    part, expected = "database", {CHECKPOINT, MODEL}
    try:
        if copy.check() < FORMAT:
            if migrated and name != BACKUP:
                raise IntegrityError("the tables were altered")
            found.outdated.add(name)
        elif copy.count_details() > log.details:
            faults["details"] = _wrong(log.bad_details[name], extra=True)
        if name == STORE:
            part = "index"
            index = Index.open(copy, found.history.sealer, log.tree)
            expected |= index.part_names
            for _ in index.scan():
                pass
        if name != BACKUP and copy.part_names() - expected:
            faults["database"] = "parts were added"
    except OutdatedIndex:
        found.outdated.add(name)
    except IntegrityError as error:
        faults[part] = str(error)
    return faults


def _wrong(positions: Iterable[int], *, extra: bool) -> str:
    bad = sorted(set(positions))
    more = f" and {len(bad) - 10:,} more" if len(bad) > 10 else ""
    wrong = f"altered, missing or put back: {', '.join(map(str, bad[:10]))}{more}" if bad else ""
    added = "rows were added that are not in the log" if extra else ""
    return "; ".join(filter(None, (wrong, added)))
