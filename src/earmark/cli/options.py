"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

GalleryFolder = Annotated[
    str | None,
    typer.Option(
        "--gallery",
        metavar="DIR",
        help="A folder or postgresql:// address. Default: EARMARK_GALLERY, or one in EARMARK_HOME.",
    ),
]
ModelFile = Annotated[
    Path | None,
    typer.Option(
        "--model", metavar="FILE", help="A bundle from train. Default: the bundled model."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]
Cropped = Annotated[
    bool,
    typer.Option("--cropped", help="The photos are ear crops already, so seek no ear in them."),
]
ReceiptFile = Annotated[
    Path | None, typer.Option("--out", metavar="FILE", help="Default: standard output.")
]
Rpc = Annotated[
    str | None, typer.Option(metavar="URL", envvar="EARMARK_RPC", help="A node's JSON-RPC address.")
]
Subject = Annotated[str, typer.Argument(help="The person's name.")]
