"""The `watch` command."""

import signal
from contextlib import closing, suppress
from typing import Annotated

import typer

from earmark.cli.options import AsJson, GalleryFolder, Rate
from earmark.cli.terminal import Status, Terminal, warn
from earmark.gallery.gallery import Gallery


def watch(
    source: Annotated[
        str,
        typer.Argument(
            envvar="EARMARK_SOURCE",
            help="A video file, a folder of frames, a camera's number, or an RTSP or MJPEG URL.",
        ),
    ],
    liveness: Annotated[
        bool, typer.Option(help="Name nobody until a turn of the head shows a real ear.")
    ] = True,
    fps: Annotated[
        float | None, typer.Option(help="The frame rate of a folder (15) or a file (its own).")
    ] = None,
    rate: Rate = None,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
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
