"""Routine backups: when the last one was made, and a folder that keeps the newest few."""

import time
from contextlib import suppress
from pathlib import Path

from earmark.errors import InputError, IntegrityError
from earmark.gallery.log.backup import Backup, write_backup
from earmark.gallery.log.log import EventLog
from earmark.gallery.trust.files import read_record, write_record
from earmark.gallery.trust.keys import Trust
from earmark.times import timestamp

_RECORD = "backed-up"


def back_up(log: EventLog, file: Path, passphrase: str) -> None:
    write_backup(log, file, passphrase)
    _note(log.trust)


def rotate(log: EventLog, folder: Path, passphrase: str, keep: int) -> Path:
    """Other files in the folder stay, other galleries' backups among them."""
    if keep < 1:
        raise InputError("keep at least one backup")
    if not folder.is_dir():  # making it could hide that its disk is not mounted
        raise InputError(f"{folder}: no such folder")
    prefix = f"gallery-{log.trust.keys.gallery[:8]}-"
    file = folder / f"{prefix}{timestamp().replace(':', '')}.earmark"
    write_backup(log, file, passphrase)
    try:
        Backup.open(file, passphrase).audit()
    except BaseException:
        file.unlink()  # or it would later count as one that is worth keeping
        raise
    _note(log.trust)
    earlier = set(folder.glob(f"{prefix}????-??-??T??????Z.earmark")) - {file}
    for old in sorted(earlier, reverse=True)[keep - 1 :]:
        old.unlink()
    return file


def last_time(trust: Trust) -> float | None:
    with suppress(IntegrityError):
        return float(read_record(trust.folder / _RECORD))
    return None


def _note(trust: Trust) -> None:
    with suppress(OSError), trust.locked():  # a read-only disk must not fail a backup
        write_record(trust.folder / _RECORD, time.time())
