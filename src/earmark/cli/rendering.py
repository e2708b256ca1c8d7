"""The `render` command."""

from pathlib import Path

import click

from earmark.cli.parsing import PATH, command
from earmark.cli.terminal import Terminal, say


@command()
@click.option("--out", type=PATH, required=True, metavar="DIR", help="A new or empty folder.")
@click.option("--people", default=10, help="How many.")
@click.option("--photos", default=5, help="Of each person.")
@click.option("--clips", default=0, help="Of each person turning, as folders of frames.")
@click.option("--framing", default="close", help="crop, close or head.")
@click.option("--both-ears", is_flag=True, help="Left and right in turn.")
@click.option("--easy", is_flag=True, help="Bare ears, in good light.")
@click.option("--seed", default=0, help="The same seed gives the same people.")
def render(
    out: Path,
    people: int,
    photos: int,
    clips: int,
    framing: str,
    both_ears: bool,
    easy: bool,
    seed: int,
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
