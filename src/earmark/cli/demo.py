"""The `demo` command."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from earmark.cli.parsing import PATH, command
from earmark.cli.terminal import Terminal, say


@command()
@click.argument(
    "folder",
    type=PATH,
    required=False,
    help="One subfolder of photos per person. Default: rendered ones.",
)
def demo(folder: Path | None) -> None:
    """Enrol, identify, erase, tamper and repair in a scratch gallery."""
    from earmark.demo.walkthrough import walk_through

    logging.getLogger("earmark").setLevel(logging.ERROR)  # the steps tell of the repair
    with Terminal().command() as terminal, TemporaryDirectory(prefix="earmark-") as scratch:
        for step in walk_through(folder, Path(scratch), terminal):
            say(step.title, "cyan")
            for line in step.lines:
                say(f"  {line}")
        say("Next: earmark enroll --from people/, then earmark identify visitor.jpg")
