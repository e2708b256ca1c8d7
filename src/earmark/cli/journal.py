"""The `journal` and `webhooks` commands."""

from dataclasses import asdict
from datetime import datetime
from pathlib import Path

import click

from earmark.cli.options import gallery_option, json_option
from earmark.cli.parsing import PATH, Group, command
from earmark.cli.protection import require_new
from earmark.cli.terminal import Terminal, count, say, warn
from earmark.errors import InputError
from earmark.files import drafting
from earmark.gallery.gallery import Gallery
from earmark.gallery.journal import as_csv
from earmark.gallery.results import JournalEntry

webhooks = Group(help="Tell other systems who is recognised.")

hook_name_argument = click.argument("name", help="What it is for, such as door.")


@command()
@click.argument("subject", required=False, help="Only this person's entries.")
@click.option("--since", type=datetime.fromisoformat, metavar="DATE", help="Such as 2031-12-31.")
@click.option("--csv", "--out", "out", type=PATH, metavar="FILE", help="Write a new CSV file.")
@click.option("--keep", type=int, metavar="DAYS", help="Turn it on, and keep entries this long.")
@click.option("--delete", is_flag=True, help="Turn it off, and delete every entry.")
@gallery_option
@json_option
def journal(
    subject: str | None,
    since: datetime | None,
    out: Path | None,
    keep: int | None,
    delete: bool,
    folder: str | None,
    as_json: bool,
) -> None:
    """Show who was recognised, when and by which key. It is off until --keep."""
    if (keep is not None) + delete + bool(subject is not None or since or out) > 1:
        raise InputError("--keep and --delete are about the whole journal, so each goes alone")
    require_new(out)
    terminal = Terminal(as_json)
    with Gallery.open(folder) as gallery:
        if keep is not None:
            gallery.journal.keep(keep)
        elif delete:
            gallery.journal.delete()
        if keep is not None or delete:
            terminal.result({"days": keep}, _state(keep))
            return
        entries = gallery.journal(subject, since=since)
        if out:
            with drafting(out, mode=0o600) as draft, draft.open("wb") as file:
                file.writelines(as_csv(entries))
            warn(f"Wrote {out}. It is not encrypted, and erasing a person will not reach it.")
        else:
            for entry in entries:
                terminal.result(asdict(entry), _line(entry))
        if gallery.journal.days is None:
            warn(_state(None))


def _state(days: int | None) -> str:
    if days is None:
        return "The journal is off. To turn it on, run: earmark journal --keep DAYS"
    return f"Each recognition is recorded, and kept for {count(days, 'day')}. Tell people so."


def _line(entry: JournalEntry) -> str:
    who = entry.subject + f" ({entry.name})" * bool(entry.name)
    return f"{entry.time}  {entry.action:<8}  {entry.key or '-':<16}  {who}"


@webhooks.command()
@hook_name_argument
@click.argument("url", help="An http:// or https:// address.")
@gallery_option
def add(name: str, url: str, folder: str | None) -> None:
    """Post each recognition to an address, and print the secret that signs them, this once."""
    with Gallery.open(folder) as gallery:
        say(gallery.webhooks.add(name, url))


@webhooks.command("list")
@gallery_option
@json_option
def list_webhooks(folder: str | None, as_json: bool) -> None:
    """List the webhooks' names and hosts."""
    with Gallery.open(folder) as gallery:
        for name, host in gallery.webhooks.hosts().items():
            Terminal(as_json).result({"name": name, "host": host}, f"{host}  {name}")


@webhooks.command()
@hook_name_argument
@gallery_option
def remove(name: str, folder: str | None) -> None:
    """Stop a webhook, and drop its waiting messages."""
    with Gallery.open(folder) as gallery:
        gallery.webhooks.remove(name)
    say(f"Removed {name}.")
