"""The `watch` command."""

import signal
from contextlib import closing, suppress

import click

from earmark.cli.options import (
    gallery_option,
    json_option,
    rate_option,
)
from earmark.cli.parsing import command
from earmark.cli.terminal import Status, Terminal, warn
from earmark.gallery.gallery import Gallery


@command()
@click.argument(
    "source",
    envvar="EARMARK_SOURCE",
    help="A video file, a folder of frames, a camera's number, or an RTSP or MJPEG URL.",
)
@click.option(
    "--liveness/--no-liveness",
    default=True,
    help="Name nobody until a turn of the head shows a real ear.",
)
@click.option("--fps", type=float, help="The frame rate of a folder (15) or a file (its own).")
@rate_option
@gallery_option
@json_option
def watch(
    source: str,
    liveness: bool,
    fps: float | None,
    rate: float | None,
    folder: str | None,
    as_json: bool,
) -> None:
    """Recognise the people in a video, once a visit. Ctrl-C ends a camera or a stream."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        Terminal(as_json).command() as terminal,
        Gallery.open(folder) as gallery,
        suppress(KeyboardInterrupt),
        closing(gallery.watch(source, liveness=liveness, fps=fps, false_match_rate=rate)) as visits,
    ):
        seen = named = False
        for visit in visits:
            terminal.result(visit.to_json(), str(visit), "green" if visit else "yellow")
            seen, named = True, named or bool(visit)
        if not seen:
            warn("No clear ear was seen.")
        terminal.status = Status.DONE if named else Status.NO_MATCH
