"""Commands that audit a gallery, prove its events, and keep its keys."""

import os
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from earmark.cli.options import (
    gallery_option,
    json_option,
    receipt_option,
    rpc_option,
)
from earmark.cli.parsing import PATH, command
from earmark.cli.terminal import Status, Terminal, complain, count, say, warn
from earmark.errors import InputError, IntegrityError
from earmark.files import replace_file
from earmark.gallery.gallery import Gallery
from earmark.ledger import receipts

STALE_COPIES = "Delete any copy left in another folder: erasures will not reach it."
backup_file_argument = click.argument("file", type=PATH, help="The backup's file.")


@command()
@click.option("--repair", is_flag=True, help="Also mend what is damaged.")
@gallery_option
@json_option
def audit(repair: bool, folder: str | None, as_json: bool) -> None:
    """Check both copies in full against the signed checkpoint. Changes nothing by itself."""
    terminal = Terminal(as_json)
    try:
        with Gallery.open(folder) as gallery:
            found = gallery.audit(repair=repair)
    except IntegrityError as error:
        terminal.result({"intact": False, "error": str(error)}, None)
        raise
    terminal.result(found.to_json(), None)
    if not as_json:
        for damage in found.damage:
            say(f"{damage}.", "yellow")
        verdict = "Repaired" if found.repaired else "Intact" if found.intact else "Damaged"
        holdings = f"{count(found.templates, 'template')}, {count(found.events, 'signed event')}"
        say(f"{verdict}: {holdings}.", "green" if found else "red")
        say(f"Root        {found.root}")
        say(f"Model       {found.model_sha256}")
        say(f"Public key  {found.public_key}")
        if found.chain == "agrees":
            say("Chain       agrees")
    if found.chain not in (None, "agrees"):
        complain(f"not checked against the chain: {found.chain}")
        terminal.status = Status.BAD_INPUT
    if found.fault:
        complain(f"the gallery cannot be kept up to date: {found.fault}")
        terminal.status = Status.BAD_INPUT
    if not found.intact:
        then = "Put that right, then" if found.fault else "To mend it,"
        warn(f"Nothing is lost. {then} run: earmark audit --repair")
        terminal.status = Status.INTEGRITY_FAILURE
    raise click.exceptions.Exit(terminal.status)


@command()
@gallery_option
@json_option
def log(folder: str | None, as_json: bool) -> None:
    """List the gallery's events, oldest first."""
    terminal = Terminal(as_json)
    with Gallery.open(folder) as gallery:
        for event in gallery.events():
            terminal.result(event, _event_line(event))


@command()
@click.argument("subject", required=False, help="Prove this person's enrolments.")
@click.option("--event", type=int, help="Prove one event, such as an erasure.")
@receipt_option
@gallery_option
def prove(subject: str | None, event: int | None, out: Path | None, folder: str | None) -> None:
    """Write a receipt that anyone can check with no access to the gallery."""
    about = event if subject is None else subject if event is None else None
    if about is None:
        raise InputError("give either SUBJECT or --event NUMBER")
    require_new(out)
    with Gallery.open(folder) as gallery:
        deliver(gallery.prove(about), out, gallery)


@command()
@click.argument("receipt", type=PATH, help="A file from prove.")
@click.option("--key", metavar="PUBLIC_KEY", help="The gallery's, as audit prints it.")
@click.option("--contract", metavar="ADDRESS", help="The gallery's contract.")
@rpc_option
@json_option
def check_proof(
    receipt: Path, key: str | None, contract: str | None, rpc: str | None, as_json: bool
) -> None:
    """Check a receipt against the gallery's public key or its contract."""
    with receipt.open("rb") as file:
        content = file.read(receipts.MAX_RECEIPT_BYTES + 1)
    terminal = Terminal(as_json)
    try:
        proven = receipts.check_proof(content, key=key, contract=contract, rpc=rpc)
    except IntegrityError as error:
        terminal.result({"valid": False, "error": str(error)}, None)
        raise
    how = "Signed and anchored" if proven.anchored else "Signed"
    heading = f"Valid. {how} when {proven.gallery} had {count(proven.size, 'event')}:"
    terminal.result({"valid": True} | asdict(proven), heading, "green")
    for event in () if as_json else proven.events:
        say(_event_line(event))


@command()
@backup_file_argument
@click.option(
    "--verify", is_flag=True, help="Read the backup in full. If FILE exists, do only that."
)
@click.option(
    "--keep",
    type=click.IntRange(1),
    metavar="N",
    help="FILE is a folder: add a verified backup, and keep the newest.",
)
@gallery_option
def backup(file: Path, verify: bool, keep: int | None, folder: str | None) -> None:
    """Write the gallery and its keys to one file, under a passphrase."""
    if keep:
        with Gallery.open(folder) as gallery:
            written = gallery.rotate_backups(file, _passphrase(confirm=True), keep)
        say(f"Wrote and verified {written}.", "green")
        return
    if file.is_dir():
        raise InputError(f"{file} is a folder; name a file, or add --keep and a number of backups")
    if verify and file.exists():
        passphrase = _passphrase(confirm=False)
    else:
        require_new(file)
        with Gallery.open(folder) as gallery:
            gallery.backup(file, passphrase := _passphrase(confirm=True))
        say(f"Wrote {file}. It cannot be opened without the passphrase.")
    if verify:
        found = Gallery.verify_backup(file, passphrase)
        for damage in found.damage:
            warn(f"{damage}.")
        holdings = f"{count(found.templates, 'template')}, {count(found.events, 'signed event')}"
        say(f"{file} can be restored: {holdings}.", "green")


@command()
@backup_file_argument
@click.option(
    "--roll-back", is_flag=True, help="Give up later changes, but for erasures and revocations."
)
@click.option("--move", is_flag=True, help="Take the gallery from where it is in use now.")
@gallery_option
def restore(file: Path, roll_back: bool, move: bool, folder: str | None) -> None:
    """Set up a backup's gallery and keys here. The gallery then lives at this location."""
    passphrase = _passphrase(confirm=False)
    with Gallery.restore(file, passphrase, folder, roll_back=roll_back, move=move) as gallery:
        say(f"Restored {count(gallery.people, 'person', 'people')} to {gallery.location}.")
    warn(STALE_COPIES)


@command()
@gallery_option
def rekey(folder: str | None) -> None:
    """Encrypt the gallery under a new key, so that older copies of it are unreadable."""
    with Gallery.open(folder) as gallery:
        gallery.rekey()
    say("The gallery has a new key, and the old one is gone.")
    warn("Older backups hold their own keys. Make a new backup, then delete those.")


def require_new(file: Path | None) -> None:
    if file and os.path.lexists(file):
        raise InputError(f"{file} exists already; choose another name")
    if file and not os.access(file.parent, os.W_OK):
        raise InputError(f"{file.parent}: no such folder, or it cannot be written to")


def deliver(receipt: str, file: Path | None, gallery: Gallery) -> None:
    if file is None:
        sys.stdout.write(receipt)
        return
    replace_file(file, receipt.encode(), mode=0o600)
    warn(f"Wrote {file}. It is checked against the public key {gallery.public_key}")


def _passphrase(*, confirm: bool) -> str:
    if passphrase := os.environ.get("EARMARK_PASSPHRASE"):
        return passphrase
    if not sys.stdin.isatty():
        if passphrase := sys.stdin.readline().rstrip("\r\n"):
            return passphrase
        raise InputError("give the passphrase in EARMARK_PASSPHRASE, or on standard input")
    return str(click.prompt("Passphrase", hide_input=True, confirmation_prompt=confirm, err=True))


def _event_line(event: dict[str, Any]) -> str:
    match event["kind"]:
        case "enroll":
            what = f"enrolled {event['subject']}"
            what += f" (consent: {event['consent']})" if event["consent"] else ""
        case "update":
            fields = (
                f"{key}: {event[key]}" for key in ("name", "consent", "expires") if event[key]
            )
            what = "; ".join([f"recorded {event['subject']}", *fields])
        case "merge":
            what = f"merged {event['from']} into {event['subject']}"
        case "redescribe":
            what = f"moved photo {event['photo']} to the new model"
        case "roll-back":
            what = "rolled back to here"
        case "erase":
            what = f"erased {'event' if len(event['erased']) == 1 else 'events'} "
            what += ", ".join(map(str, event["erased"]))
        case "policy":
            what = f"policy: model {event['model_sha256'][:12]}, key {event['key_number']}"
            what += f", {count(len(event['api_keys']), 'API key')}" if event["api_keys"] else ""
        case _:
            what = "(an event that was erased)"
    return f"{event['event']:>7}  {event['time'] or '':<20}  {what}"
