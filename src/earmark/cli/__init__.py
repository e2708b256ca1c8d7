"""The `earmark` command. Each subcommand wraps one library call."""

import io
import logging
import sys
import traceback
import warnings
from typing import Annotated

import typer

import earmark
from earmark.cli import (
    anchor,
    demo,
    enrolment,
    management,
    protection,
    recognition,
    reproduce,
    research,
    service,
)
from earmark.cli.terminal import Notices, Status, complain
from earmark.errors import EarmarkError, IntegrityError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they can print local variables, such as keys
    context_settings={"help_option_names": ["-h", "--help"]},
)

app.command()(demo.demo)
app.command()(management.init)
app.command()(enrolment.enroll)
app.command()(recognition.identify)
app.command()(recognition.verify)
app.command()(recognition.compare)
app.command()(recognition.detect)
app.command("list")(management.list_subjects)
app.command()(management.erase)
app.command()(management.rates)
app.command()(protection.log)
app.command()(protection.audit)
app.command()(protection.prove)
app.command()(protection.check_proof)
app.add_typer(anchor.app, name="anchor")
app.command()(protection.backup)
app.command()(protection.restore)
app.command()(protection.rekey)
app.command()(management.attach)
app.command()(service.serve)
app.add_typer(service.keys, name="keys")
app.command()(research.train)
app.command()(research.train_detector)
app.command()(research.evaluate)
app.command()(research.explain)
app.add_typer(reproduce.app, name="reproduce")


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"earmark {earmark.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Recognise enrolled, consenting people by their ears.

    Exit status: 0 done or matched, 1 no match, 2 bad input, 3 integrity failure.
    """


def main() -> None:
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
