"""The `earmark` command. Each subcommand wraps one library call."""

import atexit
import gc
import io
import logging
import sys
import traceback
import warnings
from collections import Counter
from collections.abc import Collection
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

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


class _Command(TyperCommand):
    """Refuses a repeated option, of which the parser would silently keep only the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                ctx.fail(f"{option.opts[0]} takes one value, but was given {times} times")
        return super().parse_args(ctx, args)


def build_app(wanted: Collection[str] = ()) -> typer.Typer:
    """With only the wanted commands, if any are known: building them all slows every start."""
    app = typer.Typer(
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,  # they can print local variables, such as keys
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    for name in [name for name in wanted if name in _COMMANDS] or _COMMANDS:
        command = resolve_name(f"earmark.cli.{_COMMANDS[name]}")
        if isinstance(command, typer.Typer):
            for inner in command.registered_commands:
                inner.cls = _Command
            app.add_typer(command, name=name)
        else:
            app.command(name, cls=_Command)(command)
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"earmark {earmark.__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Recognise enrolled, consenting people by their ears.

    Exit status: 0 done or matched, 1 no match, 2 bad input, 3 integrity failure.
    """


def main() -> None:
    # Python would keep searching all that it has imported for garbage, and again on leaving.
    gc.freeze()
    atexit.register(gc.freeze)
    # A bad photo gets one line from Earmark, and none from Pillow.
    warnings.filterwarnings("ignore", module="PIL")
    logging.getLogger("PIL").setLevel(logging.CRITICAL)
    logging.getLogger("earmark").addHandler(Notices())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name the terminal cannot show
    try:
        build_app(sys.argv[1:2])(prog_name="earmark")
    except IntegrityError as error:
        complain(f"integrity failure: {error}")
        sys.exit(Status.INTEGRITY_FAILURE)
    except (EarmarkError, OSError) as error:
        complain(error)
        sys.exit(Status.BAD_INPUT)
    except Exception:
        traceback.print_exc()
        sys.exit(Status.BAD_INPUT)  # Python's own status 1 would read as "no match"
