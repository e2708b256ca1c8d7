"""The `render` command."""

from pathlib import Path
from typing import Annotated

import typer

from earmark.cli.terminal import Terminal, say


def render(
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new or empty folder.")],
    people: Annotated[int, typer.Option(help="How many.")] = 10,
    photos: Annotated[int, typer.Option(help="Of each person.")] = 5,
    clips: Annotated[int, typer.Option(help="Of each person turning, as folders of frames.")] = 0,
    framing: Annotated[str, typer.Option(help="crop, close or head.")] = "close",
    both_ears: Annotated[bool, typer.Option("--both-ears", help="Left and right in turn.")] = False,
    easy: Annotated[bool, typer.Option("--easy", help="Bare ears, in good light.")] = False,
    seed: Annotated[int, typer.Option(help="The same seed gives the same people.")] = 0,
) -> None:
    """Render people who do not exist, with landmarks, masks and poses."""
    from earmark.rendering.folder import render

    with Terminal().command() as terminal:
        render(
            out,
            people=people,
            photos=photos,
            clips=clips,
            framing=framing,
            both_ears=both_ears,
            easy=easy,
            seed=seed,
            progress=terminal,
        )
        say(f"Wrote {out}")
