"""The `anchor` commands. A chain key comes from a file or the environment, never an argument."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from earmark.cli.options import (
    gallery_option,
    json_option,
    rpc_option,
)
from earmark.cli.parsing import PATH, Group
from earmark.cli.terminal import Terminal, count, say
from earmark.errors import ChainError, InputError
from earmark.gallery.gallery import Gallery

if TYPE_CHECKING:
    from earmark.gallery.anchor.anchoring import AnchorStatus

app = Group(help="Anchor the gallery's root on an EVM chain.")

key_file_option = click.option(
    "--key-file",
    type=PATH,
    metavar="FILE",
    help="Holds a private key in hex. Default: EARMARK_CHAIN_KEY.",
)
address_argument = click.argument("address", help="An account's address.")


@app.command()
@rpc_option
@key_file_option
@click.option("--owner", metavar="ADDRESS", help="Manages writers. Default: the key's.")
@click.option("--replace", is_flag=True, help="Leave the gallery's present contract behind.")
@gallery_option
@json_option
def deploy(
    rpc: str | None,
    key_file: Path | None,
    owner: str | None,
    replace: bool,
    folder: str | None,
    as_json: bool,
) -> None:
    """Create the gallery's contract. From then on, writes anchor themselves."""
    with Gallery.open(folder) as gallery:
        key = chain_key(key_file)
        show(gallery.chain.deploy(rpc or "", key=key, owner=owner, replace=replace), as_json)


@app.command()
@click.option("--wait", type=click.FloatRange(0), default=120, help="Seconds to wait for a block.")
@gallery_option
@json_option
def push(wait: float, folder: str | None, as_json: bool) -> None:
    """Anchor every event now."""
    with Gallery.open(folder) as gallery:
        found = gallery.chain.push(wait)
    show(found, as_json)
    if wait and found.mined < found.local:
        raise ChainError("not everything has been mined yet; run this again later")


@app.command()
@gallery_option
@json_option
def status(folder: str | None, as_json: bool) -> None:
    """Show how many events are local, mined and finalised."""
    with Gallery.open(folder) as gallery:
        show(gallery.chain.status(), as_json)


@app.command()
@rpc_option
@key_file_option
@gallery_option
@json_option
def connect(rpc: str | None, key_file: Path | None, folder: str | None, as_json: bool) -> None:
    """Reach the contract through another node, or write to it with another key."""
    with Gallery.open(folder) as gallery:
        show(gallery.chain.connect(rpc, key=chain_key(key_file)), as_json)


@app.command()
@gallery_option
def disconnect(folder: str | None) -> None:
    """Stop using the chain."""
    with Gallery.open(folder) as gallery:
        gallery.chain.disconnect()
    say("The gallery no longer uses a chain.")


@app.command()
@address_argument
@click.option("--remove", is_flag=True, help="Take the right away.")
@key_file_option
@gallery_option
def writer(address: str, remove: bool, key_file: Path | None, folder: str | None) -> None:
    """Let an account anchor this gallery. Needs the owner's key."""
    with Gallery.open(folder) as gallery:
        gallery.chain.set_writer(address, not remove, key=chain_key(key_file))
    say(f"{address} is {'no longer ' * remove}a writer.")


@app.command()
@address_argument
@key_file_option
@gallery_option
def owner(address: str, key_file: Path | None, folder: str | None) -> None:
    """Hand the management of writers to another account. Needs the owner's key."""
    with Gallery.open(folder) as gallery:
        gallery.chain.set_owner(address, key=chain_key(key_file))
    say(f"{address} is the owner.")


def chain_key(file: Path | None) -> str | None:
    if file is None:
        return os.environ.get("EARMARK_CHAIN_KEY")
    try:
        return file.read_text(encoding="utf-8-sig") or " "
    except OSError, ValueError:  # the name is not repeated, in case it is the key itself
        raise InputError("--key-file must name a UTF-8 file that holds the key") from None


def show(found: AnchorStatus, as_json: bool) -> None:
    Terminal(as_json).result(asdict(found), None)
    if not as_json:
        say(f"Contract   {found.contract} on chain {found.chain_id}")
        say(f"Writer     {found.writer}")
        say(f"Local      {count(found.local, 'event')}")
        if found.transaction:
            say(f"Sent       {found.sent:,}, waiting in {found.transaction}")
        say(f"Mined      {found.mined:,}")
        say(f"Finalised  {'not reported' if found.finalised is None else f'{found.finalised:,}'}")
