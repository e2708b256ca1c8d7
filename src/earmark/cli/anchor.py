"""The `anchor` commands. A chain key comes from a file or the environment, never an argument."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from earmark.cli.options import AsJson, GalleryFolder, Rpc
from earmark.cli.terminal import Terminal, count, say
from earmark.errors import ChainError, InputError
from earmark.gallery.gallery import Gallery

if TYPE_CHECKING:
    from earmark.gallery.anchor.anchoring import AnchorStatus

app = typer.Typer(no_args_is_help=True, help="Anchor the gallery's root on an EVM chain.")

KeyFile = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Holds a private key in hex. Default: EARMARK_CHAIN_KEY."),
]
Address = Annotated[str, typer.Argument(help="An account's address.")]


@app.command()
def deploy(
    rpc: Rpc = None,
    key_file: KeyFile = None,
    owner: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Manages writers. Default: the key's.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Leave the gallery's present contract behind.")
    ] = False,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Create the gallery's contract. From then on, writes anchor themselves."""
    with Gallery.open(folder) as gallery:
        key = chain_key(key_file)
        show(gallery.chain.deploy(rpc or "", key=key, owner=owner, replace=replace), as_json)


@app.command()
def push(
    wait: Annotated[float, typer.Option(min=0, help="Seconds to wait for a block.")] = 120,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Anchor every event now."""
    with Gallery.open(folder) as gallery:
        found = gallery.chain.push(wait)
    show(found, as_json)
    if wait and found.mined < found.local:
        raise ChainError("not everything has been mined yet; run this again later")


@app.command()
def status(folder: GalleryFolder = None, as_json: AsJson = False) -> None:
    """Show how many events are local, mined and finalised."""
    with Gallery.open(folder) as gallery:
        show(gallery.chain.status(), as_json)


@app.command()
def connect(
    rpc: Rpc = None, key_file: KeyFile = None, folder: GalleryFolder = None, as_json: AsJson = False
) -> None:
    """Reach the contract through another node, or write to it with another key."""
    with Gallery.open(folder) as gallery:
        show(gallery.chain.connect(rpc, key=chain_key(key_file)), as_json)


@app.command()
def disconnect(folder: GalleryFolder = None) -> None:
    """Stop using the chain."""
    with Gallery.open(folder) as gallery:
        gallery.chain.disconnect()
    say("The gallery no longer uses a chain.")


@app.command()
def writer(
    address: Address,
    remove: Annotated[bool, typer.Option("--remove", help="Take the right away.")] = False,
    key_file: KeyFile = None,
    folder: GalleryFolder = None,
) -> None:
    """Let an account anchor this gallery. Needs the owner's key."""
    with Gallery.open(folder) as gallery:
        gallery.chain.set_writer(address, not remove, key=chain_key(key_file))
    say(f"{address} is {'no longer ' * remove}a writer.")


@app.command()
def owner(address: Address, key_file: KeyFile = None, folder: GalleryFolder = None) -> None:
    """Hand the management of writers to another account. Needs the owner's key."""
    with Gallery.open(folder) as gallery:
        gallery.chain.set_owner(address, key=chain_key(key_file))
    say(f"{address} is the owner.")


def chain_key(file: Path | None) -> str | None:
    if file is None:
        return os.environ.get("EARMARK_CHAIN_KEY")
    try:
        return file.read_text(encoding="utf-8-sig") or " "
    except (OSError, ValueError):  # the name is not repeated, in case it is the key itself
        raise InputError("--key-file must name a UTF-8 file that holds the key") from None


def show(found: "AnchorStatus", as_json: bool) -> None:
    Terminal(as_json).result(asdict(found), None)
    if not as_json:
        say(f"Contract   {found.contract} on chain {found.chain_id}")
        say(f"Writer     {found.writer}")
        say(f"Local      {count(found.local, 'event')}")
        if found.transaction:
            say(f"Sent       {found.sent:,}, waiting in {found.transaction}")
        say(f"Mined      {found.mined:,}")
        say(f"Finalised  {'not reported' if found.finalised is None else f'{found.finalised:,}'}")
