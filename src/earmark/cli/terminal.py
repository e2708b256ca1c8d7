"""All that the CLI prints. Results go to stdout; progress, warnings and errors to stderr."""

import json
import logging
import sys
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import IntEnum
from typing import Any, Self

import click

from earmark.errors import PhotoError, RefusedError
from earmark.progress import Progress
from earmark.tables import markdown


class Status(IntEnum):
    DONE = 0
    NO_MATCH = 1
    BAD_INPUT = 2
    INTEGRITY_FAILURE = 3


def plain(text: object) -> str:
    """Users' text with control characters spelled out, so a file name cannot drive the terminal."""
    return "".join(
        ascii(letter)[1:-1] if unicodedata.category(letter) in ("Cc", "Cs") else letter
        for letter in str(text)
    )


def say(text: str, colour: str | None = None) -> None:
    click.secho(plain(text), fg=colour)


def show_table(rows: Sequence[Sequence[str]]) -> None:
    click.echo(f"\n{markdown([list(map(plain, row)) for row in rows])}")


def warn(text: str) -> None:
    click.secho(plain(text), file=sys.stderr)


def complain(error: object) -> None:
    click.secho(f"error: {plain(error)}", fg="red", file=sys.stderr)


def count(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


class Notices(logging.Handler):
    """Shows what the library logs, such as a repair."""

    def emit(self, record: logging.LogRecord) -> None:
        colour = "yellow" if record.levelno > logging.INFO else None
        click.secho(plain(record.getMessage()), fg=colour, file=sys.stderr)


class Terminal(Progress):
    """One command's output, and the highest exit status that it has met."""

    def __init__(self, as_json: bool = False) -> None:
        self.as_json = as_json
        self.status = Status.DONE

    def result(self, record: dict[str, Any], text: str | None, colour: str | None = None) -> None:
        if self.as_json:
            print(json.dumps(record), flush=True)
        elif text:
            say(text, colour)

    def decision(self, match: bool, record: dict[str, Any], text: str) -> None:
        self.status = max(self.status, Status.DONE if match else Status.NO_MATCH)
        self.result(record, text, "green" if match else "yellow")

    @contextmanager
    def command(self) -> Iterator[Self]:
        """Report a bad photo that ends the command, then exit with the highest status met."""
        try:
            yield self
        except PhotoError as error:
            self.bad_photo(error)
        raise click.exceptions.Exit(self.status)

    def note(self, message: str) -> None:
        warn(message)

    def bad_photo(self, error: PhotoError) -> None:
        self.status = max(self.status, Status.BAD_INPUT)
        reason = {"reason": error.reason} if isinstance(error, RefusedError) else {}
        self.result({"photo": error.photo, "error": error.cause} | reason, None)
        complain(error)

    def track[Item](self, items: Sequence[Item], label: str) -> Iterable[Item]:
        if not sys.stderr.isatty():
            yield from items
            return
        from rich.console import Console
        from rich.progress import Progress as Bar

        # The bar lifts other output above itself, but piped results must stay on stdout.
        with Bar(
            console=Console(stderr=True), transient=True, redirect_stdout=sys.stdout.isatty()
        ) as bar:
            yield from bar.track(items, description=label)
