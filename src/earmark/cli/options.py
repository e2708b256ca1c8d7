"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from earmark.recognition.calibration import checked_rate
from earmark.subjects import clean_expiry


def rate_of(text: str) -> float:
    """From 0.001 or 0.1%."""
    number = text.strip().removesuffix("%").replace(",", ".")
    try:
        rate = float(number)
    except ValueError:
        raise typer.BadParameter("write a rate as 0.1% or 0.001") from None
    if text.strip().endswith("%"):
        return checked_rate(rate / 100)
    if rate >= 0.1:  # it could be a percentage without its sign, and would then be far too loose
        raise typer.BadParameter(f"add a sign to a rate this high: {rate:g}% or {100 * rate:g}%")
    return checked_rate(rate)


Rate = Annotated[
    float | None,
    typer.Option(
        "--false-match-rate",
        metavar="RATE",
        parser=rate_of,
        help="The share of strangers who may be matched, such as 0.1%.",
    ),
]
GalleryFolder = Annotated[
    str | None,
    typer.Option(
        "--gallery",
        metavar="DIR",
        help="A folder or postgresql:// address. Default: EARMARK_GALLERY, or one in EARMARK_HOME.",
    ),
]
ModelFile = Annotated[
    str | None,
    typer.Option(
        "--model", metavar="FILE", help="A bundle from train, or open. Default: the bundled model."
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
Subject = Annotated[str, typer.Argument(help="What the person is enrolled as.")]
DisplayName = Annotated[
    str | None, typer.Option("--name", metavar="NAME", help="A name to show beside the subject.")
]
Expires = Annotated[
    str | None,
    typer.Option(
        metavar="DATE",
        callback=lambda typed: typed and clean_expiry(typed),
        help="The last day on which they are recognised, or never.",
    ),
]
Details = Annotated[
    list[str] | None,
    typer.Option("--detail", metavar="LABEL=TEXT", help="Anything else to keep. Repeat for more."),
]
SubjectColumn = Annotated[
    str, typer.Option(metavar="HEADING", help="The list's column that identifies each person.")
]
