"""The `earmark` command. Each subcommand wraps one library call."""

import atexit
import gc
import io
import logging
import sys
import traceback
import warnings
from pkgutil import resolve_name
from typing import Any

import click

import earmark
from earmark.cli.terminal import Notices, Status, complain
from earmark.errors import EarmarkError, IntegrityError

# Each command's module and name there, in the order of the help.
_COMMANDS = {
    "demo": "demo.demo",
    "init": "management.init",
    "enroll": "enrolment.enroll",
    "identify": "recognition.identify",
    "verify": "recognition.verify",
    "watch": "video.watch",
    "compare": "recognition.compare",
    "detect": "recognition.detect",
    "list": "records.list_subjects",
    "show": "records.show",
    "update": "records.update",
    "rename": "records.rename",
    "merge": "records.merge",
    "export": "records.export",
    "erase": "records.erase",
    "journal": "journal.journal",
    "webhooks": "journal.webhooks",
    "crops": "management.crops",
    "upgrade": "management.upgrade",
    "rates": "management.rates",
    "log": "protection.log",
    "audit": "protection.audit",
    "prove": "protection.prove",
    "check-proof": "protection.check_proof",
    "anchor": "anchor.app",
    "backup": "protection.backup",
    "restore": "protection.restore",
    "rekey": "protection.rekey",
    "attach": "management.attach",
    "serve": "service.serve",
    "keys": "service.keys",
    "render": "rendering.render",
    "train": "research.train",
    "train-detector": "research.train_detector",
    "evaluate": "evaluation.evaluate",
    "embed": "evaluation.embed",
    "import-model": "research.import_model",
    "explain": "research.explain",
    "reproduce": "reproduce.app",
}


class _Commands(click.Group):
    """Imports only the command that is run, as importing them all would slow every start."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            raise click.NoSuchCommand(cmd_name, possibilities=_COMMANDS, ctx=ctx)
        command: click.Command = resolve_name(f"earmark.cli.{_COMMANDS[cmd_name]}")
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except KeyboardInterrupt, click.Abort:
            ctx.exit(130)  # Click's own status 1 would read as "no match"


@click.group(
    cls=_Commands,
    context_settings={
        "help_option_names": ["-h", "--help"],
        "show_default": True,
        "max_content_width": 100,
    },
)
@click.version_option(earmark.__version__, message="earmark %(version)s")
def app() -> None:
    """Recognise enrolled, consenting people by their ears.

    Exit status: 0 done or matched, 1 no match, 2 bad input, 3 integrity failure.
    """


def _skip_last_collection() -> None:
    if "torch" not in sys.modules:  # its bindings would report each uncollected object as a leak
        gc.freeze()


def main() -> None:
    # Python would keep searching all that it has imported for garbage, and again on leaving.
    gc.freeze()
    atexit.register(_skip_last_collection)
    # A bad photo gets one line from Earmark, and none from Pillow.
    warnings.filterwarnings("ignore", module="PIL")
    logging.getLogger("PIL").setLevel(logging.CRITICAL)
    logging.getLogger("earmark").addHandler(Notices())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name the terminal cannot show
    try:
        app(prog_name="earmark")
    except IntegrityError as error:
        complain(f"integrity failure: {error}")
        sys.exit(Status.INTEGRITY_FAILURE)
    except (EarmarkError, OSError) as error:
        complain(error)
        sys.exit(Status.BAD_INPUT)
    except Exception:
        traceback.print_exc()
        sys.exit(Status.BAD_INPUT)  # Python's own status 1 would read as "no match"
