"""What is trusted about one gallery: its keys, its settings and its latest checkpoint."""

import secrets
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from earmark.errors import GalleryError, IntegrityError
from earmark.gallery.records import locked, read_record, write_record
from earmark.gallery.sealing import Sealer
from earmark.gallery.sqlite import SqliteStore
from earmark.gallery.store import FORMAT
from earmark.ledger.checkpoint import Checkpoint, verifier_key
from earmark.ledger.merkle import Frontier


@dataclass(frozen=True)
class Keys:
    gallery: str
    signing: str = field(repr=False)
    encryption: list[Any] = field(repr=False)  # (number, key) pairs, newest first

    @classmethod
    def generate(cls) -> Self:
        return cls(secrets.token_hex(16), secrets.token_hex(32), [[1, secrets.token_hex(32)]])

    def with_encryption(self, *more: Any) -> Self:
        pairs = sorted({tuple(pair) for pair in (*self.encryption, *more)}, reverse=True)
        return replace(self, encryption=pairs)

    @property
    def origin(self) -> str:
        return f"earmark/{self.gallery}"

    @property
    def public(self) -> str:
        return verifier_key(self.origin, self.signer.public_key())

    @cached_property
    def signer(self) -> Ed25519PrivateKey:
        return Ed25519PrivateKey.from_private_bytes(bytes.fromhex(self.signing))

    @cached_property
    def sealer(self) -> Sealer:
        return Sealer(self.origin, [bytes.fromhex(key) for _, key in self.encryption])

    def sign(self, tree: Frontier) -> bytes:
        """Ed25519 is deterministic, so a tree has one note."""
        return Checkpoint(self.origin, tree.size, tree.root).signed(self.signer)

    def signed(self, note: bytes) -> Checkpoint | None:
        try:
            return Checkpoint.verified(note, self.origin, self.signer.public_key())
        except IntegrityError:
            return None


@dataclass(frozen=True)
class Settings:
    places: list[str]  # where the gallery is; it has one location at a time
    replica: str | None = None  # by default in the trust directory
    chain: dict[str, Any] | None = field(default=None, repr=False)


class Trust:
    """Holds what was last loaded or saved. Change it only under `locked`."""

    keys: Keys
    settings: Settings
    tree: Frontier
    stamps: list[str]  # of the store and the replica, when they were last known to be sound

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.home = folder.parents[1]

    def locked(self) -> AbstractContextManager[None]:
        return locked(self.folder / "lock")

    def snapshot(self) -> list[Any]:
        """Cheap, and differs after any change."""
        return [read_record(self.folder / name) for name in ("keys", "settings", "checkpoint")]

    def load(self) -> Self:
        keys, settings, checkpoint = self.snapshot()
        if (version := keys.pop("format")) != FORMAT:
            raise GalleryError(f"the gallery has format {version}; upgrade Earmark")
        self.keys, self.settings = Keys(**keys), Settings(**settings)
        self.tree, self.stamps = Frontier.from_json(checkpoint["tree"]), checkpoint["stamps"]
        return self

    def save_keys(self, keys: Keys) -> None:
        write_record(self.folder / "keys", {"format": FORMAT} | asdict(keys))
        self.keys = keys

    def save_settings(self, settings: Settings) -> None:
        write_record(self.folder / "settings", asdict(settings))
        self.settings = settings

    def commit(self, tree: Frontier, stamps: list[str]) -> None:
        record = {"note": self.keys.sign(tree).decode(), "tree": tree.to_json(), "stamps": stamps}
        write_record(self.folder / "checkpoint", record)
        self.tree, self.stamps = tree, stamps

    @property
    def replica(self) -> SqliteStore:
        parent = Path(self.settings.replica or self.home / "replicas")
        return SqliteStore(parent / self.folder.name / "events.sqlite")
