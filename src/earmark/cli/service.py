"""The `serve` command, and the `keys` that open it."""

from typing import Annotated

import typer

from earmark.cli.options import AsJson, GalleryFolder
from earmark.cli.terminal import Terminal, say, warn
from earmark.gallery.api_keys import Role
from earmark.gallery.gallery import Gallery

keys = typer.Typer(no_args_is_help=True, help="Manage the keys of the HTTP API.")

KeyName = Annotated[str, typer.Argument(help="What the key is for, such as front-desk.")]


def serve(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME[:PORT]", help="A name that clients reach this server by."),
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="A site whose pages may call the API from a browser."),
    ] = None,
    rate: Annotated[
        float, typer.Option(min=0.1, help="Requests a second for each recognition key.")
    ] = 20,
    admin_rate: Annotated[
        float, typer.Option(min=0.1, help="Requests a second for each admin key.")
    ] = 1000,
    audit_every: Annotated[
        float, typer.Option(min=1, metavar="SECONDS", help="Time between full audits.")
    ] = 3600,
    folder: GalleryFolder = None,
) -> None:
    """Run the HTTP API and the web page."""
    from earmark.service.server import serve
    from earmark.service.sites import checked_host, checked_origin
    from earmark.service.state import Options

    rates = {Role.RECOGNITION: rate, Role.ADMIN: admin_rate}
    hosts = list(map(checked_host, allow_host or ()))
    origins = list(map(checked_origin, allow_origin or ()))
    serve(folder, host, port, Options(rates, audit_every, hosts, origins), warn)


@keys.command()
def add(
    name: KeyName,
    role: Annotated[Role, typer.Option(help="What the key may do.")] = Role.RECOGNITION,
    folder: GalleryFolder = None,
) -> None:
    """Make a key, and print it this once."""
    with Gallery.open(folder) as gallery:
        say(gallery.api_keys.add(name, role))


@keys.command("list")
def list_keys(folder: GalleryFolder = None, as_json: AsJson = False) -> None:
    """List the keys' names and roles."""
    with Gallery.open(folder) as gallery:
        for caller in gallery.api_keys.by_hash().values():
            Terminal(as_json).result(caller._asdict(), f"{caller.role:<12} {caller.name}")


@keys.command()
def revoke(name: KeyName, folder: GalleryFolder = None) -> None:
    """Stop a key from working, at once and on every server."""
    with Gallery.open(folder) as gallery:
        gallery.api_keys.revoke(name)
    say(f"Revoked {name}.")
