"""The `serve` command, and the `keys` that open it."""

from collections.abc import Sequence

import click

from earmark.cli.options import gallery_option, json_option
from earmark.cli.parsing import Group, Values, command
from earmark.cli.terminal import Terminal, say, warn
from earmark.gallery.api_keys import Role
from earmark.gallery.gallery import Gallery

keys = Group(help="Manage the keys of the HTTP API.")

key_name_argument = click.argument("name", help="What the key is for, such as front-desk.")


@command()
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 picks a free one.")
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option(
    "--allow-host",
    multiple=True,
    metavar="NAME[:PORT]",
    help="A name that clients reach this server by.",
)
@click.option(
    "--allow-origin",
    multiple=True,
    metavar="URL",
    help="A site whose pages may call the API from a browser.",
)
@click.option(
    "--rate",
    type=click.FloatRange(0.1),
    default=20,
    help="Requests a second for each recognition key.",
)
@click.option(
    "--admin-rate",
    type=click.FloatRange(0.1),
    default=1000,
    help="Requests a second for each admin key.",
)
@click.option(
    "--audit-every",
    type=click.FloatRange(1),
    default=3600,
    metavar="SECONDS",
    help="Time between full audits.",
)
@gallery_option
def serve(
    port: int,
    host: str,
    allow_host: Sequence[str],
    allow_origin: Sequence[str],
    rate: float,
    admin_rate: float,
    audit_every: float,
    folder: str | None,
) -> None:
    """Run the HTTP API and the web page."""
    from earmark.service.server import serve
    from earmark.service.sites import checked_host, checked_origin
    from earmark.service.state import Options

    rates = {Role.RECOGNITION: rate, Role.ADMIN: admin_rate}
    hosts = list(map(checked_host, allow_host))
    origins = list(map(checked_origin, allow_origin))
    serve(folder, host, port, Options(rates, audit_every, hosts, origins), warn)


@keys.command()
@key_name_argument
@click.option("--role", type=Values(Role), default=Role.RECOGNITION, help="What the key may do.")
@gallery_option
def add(name: str, role: Role, folder: str | None) -> None:
    """Make a key, and print it this once."""
    with Gallery.open(folder) as gallery:
        say(gallery.api_keys.add(name, role))


@keys.command("list")
@gallery_option
@json_option
def list_keys(folder: str | None, as_json: bool) -> None:
    """List the keys' names and roles."""
    with Gallery.open(folder) as gallery:
        for caller in gallery.api_keys.by_hash().values():
            Terminal(as_json).result(caller._asdict(), f"{caller.role:<12} {caller.name}")


@keys.command()
@key_name_argument
@gallery_option
def revoke(name: str, folder: str | None) -> None:
    """Stop a key from working, at once and on every server."""
    with Gallery.open(folder) as gallery:
        gallery.api_keys.revoke(name)
    say(f"Revoked {name}.")
