"""How every command parses its arguments."""

from collections import Counter
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path, readable=False)  # the library says what is wrong with a file


class Command(click.Command):
    """Refuses a repeated option, of which the parser would silently keep only the last."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if times > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                ctx.fail(f"{option.opts[0]} takes one value, but was given {times} times")
        return super().parse_args(ctx, args)

    def get_short_help_str(self, limit: int = 45) -> str:
        """The whole first sentence, wrapped rather than cut."""
        return super().get_short_help_str(limit=200)


class Group(click.Group):
    command_class = Command

    def list_commands(self, ctx: click.Context) -> list[str]:
        """In the order in which they are defined."""
        return list(self.commands)


class Values(click.Choice[Any]):
    """An enumeration's members, typed as their values and not as their names."""

    def normalize_choice(self, choice: object, ctx: click.Context | None) -> str:
        return str(choice.value if isinstance(choice, Enum) else choice)


command = partial(click.command, cls=Command)
