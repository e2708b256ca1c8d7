"""The half of `Gallery` that keeps it: opening, auditing, proving, backing up and rekeying."""

import os
import secrets
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Self

from earmark.errors import ChainError
from earmark.gallery import history
from earmark.gallery.api_keys import ApiKeys
from earmark.gallery.backup import restore_backup, write_backup
from earmark.gallery.chain import Chain
from earmark.gallery.changes import policy_change
from earmark.gallery.home import Location
from earmark.gallery.index import Index
from earmark.gallery.log import Answer, Change, EventLog
from earmark.gallery.opening import attach_log, locate, open_log, start_log
from earmark.gallery.results import Audit, Erasure
from earmark.ledger.checkpoint import Checkpoint
from earmark.recognition.model import Model


class ProtectedGallery:
    def __init__(self, log: EventLog) -> None:
        self._log = log
        self.chain = Chain(log)
        self.api_keys = ApiKeys(self._read, self._write)

    @classmethod
    def open(cls, path: Location = None, *, create: bool = False, home: Location = None) -> Self:
        """With `create`, a missing gallery is made with the bundled model.

        `path` defaults to EARMARK_GALLERY, and the trust directory `home` to EARMARK_HOME.
        Opening reads only the keys. Each use then verifies what it reads.
        """
        return cls(open_log(*locate(path, home), create=create))

    @classmethod
    def create(
        cls,
        path: Location = None,
        *,
        model: Model | None = None,
        replica: Location = None,
        home: Location = None,
        start_over: bool = False,
    ) -> Self:
        """Make a gallery of your own choices. `start_over` reuses the place of a deleted one."""
        model = model or Model.load()
        return cls(start_log(*locate(path, home), model, replica, start_over=start_over))

    @classmethod
    def attach(
        cls, path: Location = None, *, replica: Location = None, home: Location = None
    ) -> Self:
        """Open a gallery that was moved or copied, and make this its location from now on."""
        return cls(attach_log(*locate(path, home), replica))

    @classmethod
    def restore(
        cls,
        backup: str | os.PathLike[str],
        passphrase: str,
        path: Location = None,
        *,
        home: Location = None,
        roll_back: bool = False,
    ) -> Self:
        """Set up a backup's gallery and keys at `path`. Later changes stay, unless `roll_back`."""
        return cls(
            restore_backup(Path(backup), passphrase, *locate(path, home), roll_back=roll_back)
        )

    def close(self) -> None:
        """Send what is not anchored yet, and drop the decrypted templates. Writes are on disk."""
        self.chain.finish()
        self._log.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def location(self) -> str:
        """The folder, or the database's address without its password."""
        return self._log.store.location

    @property
    def home(self) -> Path:
        """The trust directory that holds this gallery's keys."""
        return self._log.trust.home

    @property
    def replica(self) -> Path:
        return self._log.trust.replica.file.parent

    @property
    def public_key(self) -> str:
        """Publish it, so that people can check their receipts."""
        return self._log.trust.keys.public

    @property
    def checkpoint(self) -> Checkpoint:
        """The log's signed size and root."""
        tree = self._read(lambda index: index.tree)
        return Checkpoint(self._log.trust.keys.origin, tree.size, tree.root)

    def audit(self, *, repair: bool = False) -> Audit:
        """Read both copies in full, and ask the chain. Changes nothing unless `repair`."""
        anchoring = self.chain.anchoring() if self.chain.configured else None
        try:
            head = anchoring.contract.latest() if anchoring else None
            verdict = "agrees" if head else None
        except ChainError as error:
            head, verdict = None, str(error)
        with self._log.locked() as upkeep:
            upkeep.follow()
            found = upkeep.inspect()
            if anchoring and head:
                anchoring.standing_of(found.log.leaves, found.log.tree, head)
            if repair and found.damage:
                upkeep.mend(announce=False)
        return Audit(
            damage=found.damage,
            repaired=repair and bool(found.damage),
            templates=found.log.templates,
            events=found.log.tree.size,
            root=found.log.tree.root.hex(),
            model_sha256=found.log.policies[0].model_sha256,
            public_key=self.public_key,
            chain=verdict,
        )

    def repairs(self) -> list[dict[str, Any]]:
        """The time and damage of the last hundred repairs, newest first."""
        return self._log.upkeep.repairs()

    def events(self) -> Iterator[dict[str, Any]]:
        """The whole log, oldest first, without templates."""
        self.chain.guard()
        return history.events(self._log)

    def prove(self, about: str | int | Erasure) -> str:
        """A receipt, as JSON text, for a person's enrolments, one event's number or an erasure."""
        self.chain.guard()
        return history.receipt(self._log, self.chain, about)

    def backup(self, file: str | os.PathLike[str], passphrase: str) -> None:
        """Write the gallery and its keys to one new file."""
        self.chain.guard()
        write_backup(self._log, Path(file), passphrase)

    def rekey(self) -> None:
        """Encrypt everything anew and forget the old key, so that older copies are unreadable."""
        self.chain.guard()
        with self._log.locked() as upkeep:
            self._log.keep_up()
            trust = self._log.trust
            number = trust.keys.encryption[0][0] + 1
            trust.save_keys(trust.keys.with_encryption([number, secrets.token_hex(32)]))
            self._log.append(partial(policy_change, key_number=number))
            upkeep.mend()
        self.chain.written()

    def _read(self, action: Callable[[Index], Answer]) -> Answer:
        self.chain.guard()
        return self._log.read(action, from_memory=True)

    def _write(self, plan: Callable[[Index], tuple[Change, Answer]]) -> Answer:
        # A shared database could hide another machine's write, and building on that would fork.
        self.chain.guard(now=self._log.store.shared)
        answer = self._log.write(plan)
        self.chain.written()
        return answer
