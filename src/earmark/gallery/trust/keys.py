"""What is trusted about one gallery: its keys, its settings and its latest checkpoint."""

import secrets
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from earmark.errors import IntegrityError
from earmark.gallery.storage.sealing import Sealer
from earmark.gallery.storage.sqlite import SqliteStore
from earmark.gallery.storage.store import FORMAT
from earmark.gallery.trust.files import locked, read_record, write_record
from earmark.ledger.checkpoint import Checkpoint, verifier_key
from earmark.ledger.events import later_format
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
        """Of two keys with one number, its own stays first."""
        pairs = dict.fromkeys(tuple(pair) for pair in (*self.encryption, *more))
        return replace(self, encryption=sorted(pairs, key=lambda pair: -pair[0]))

    @property
    def number(self) -> int:
        """Of the key that seals."""
        return int(self.encryption[0][0])

    @property
    def rekeying(self) -> bool:
        return len(self.encryption) > 1

    @property
    def newest(self) -> Self:
        return replace(self, encryption=self.encryption[:1])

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

    def checkpoint(self, tree: Frontier) -> Checkpoint:
        return Checkpoint(self.origin, tree.size, tree.root)

    def sign(self, tree: Frontier) -> bytes:
        """Ed25519 is deterministic, so a tree has one note."""
        return self.checkpoint(tree).signed(self.signer)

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
    journal_days: int | None = None  # None while the journal is off
    webhooks: dict[str, dict[str, str]] = field(default_factory=dict, repr=False)  # by name


class Trust:
    """Holds what was last loaded or saved. Change it only under `locked`."""

    format: int  # earlier than FORMAT until both copies have been migrated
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
        self.load_keys()
        self.load_settings()
        self.load_checkpoint()
        return self

    def load_keys(self) -> None:
        keys = read_record(self.folder / "keys")
        self.format = keys.pop("format")
        if self.format > FORMAT:
            raise later_format("the gallery")
        self.keys = Keys(**keys)

    def load_settings(self) -> None:
        self.settings = Settings(**read_record(self.folder / "settings"))

    def load_checkpoint(self) -> str | None:
        """Returns the replica's folder as it was then, which outlives the loss of the settings."""
        checkpoint = read_record(self.folder / "checkpoint")
        self.tree, self.stamps = Frontier.from_json(checkpoint["tree"]), checkpoint["stamps"]
        replica: str | None = checkpoint.get("replica")
        return replica

    def save_keys(self, keys: Keys) -> None:
        write_record(self.folder / "keys", {"format": FORMAT} | asdict(keys))
        self.keys, self.format = keys, FORMAT

    def save_settings(self, settings: Settings) -> None:
        write_record(self.folder / "settings", asdict(settings))
        self.settings = settings

    def commit(self, tree: Frontier, stamps: list[str]) -> None:
        record = {"note": self.keys.sign(tree).decode(), "tree": tree.to_json(), "stamps": stamps}
        write_record(self.folder / "checkpoint", record | {"replica": self.settings.replica})
        self.tree, self.stamps = tree, stamps

    @property
    def replica(self) -> SqliteStore:
        parent = Path(self.settings.replica or self.home / "replicas")
        return SqliteStore(parent / self.folder.name / "events.sqlite")

    @property
    def staging(self) -> SqliteStore:
        """Where an upgrade keeps its work until it is complete."""
        return SqliteStore(self.replica.file.with_name("upgrade.sqlite"))
