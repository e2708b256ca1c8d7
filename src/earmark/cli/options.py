"""Options that several commands share."""

import click

from earmark.cli.parsing import PATH
from earmark.recognition.calibration import checked_rate
from earmark.subjects import clean_expiry


def rate_of(text: str) -> float:
    """From 0.001 or 0.1%."""
    number = text.strip().removesuffix("%").replace(",", ".")
    try:
        rate = float(number)
    except ValueError:
        raise click.BadParameter("write a rate as 0.1% or 0.001") from None
    if text.strip().endswith("%"):
        return checked_rate(rate / 100)
    if rate >= 0.1:  # it could be a percentage without its sign, and would then be far too loose
        raise click.BadParameter(f"add a sign to a rate this high: {rate:g}% or {100 * rate:g}%")
    return checked_rate(rate)


rate_option = click.option(
    "--false-match-rate",
    "rate",
    type=rate_of,
    metavar="RATE",
    help="The share of strangers who may be matched, such as 0.1%.",
)
gallery_option = click.option(
    "--gallery",
    "folder",
    metavar="DIR",
    help="A folder or postgresql:// address. Default: EARMARK_GALLERY, or one in EARMARK_HOME.",
)
model_option = click.option(
    "--model", metavar="FILE", help="A bundle from train, or open. Default: the bundled model."
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line.")
cropped_option = click.option(
    "--cropped", is_flag=True, help="The photos are ear crops already, so seek no ear in them."
)
receipt_option = click.option("--out", type=PATH, metavar="FILE", help="Default: standard output.")
rpc_option = click.option(
    "--rpc", metavar="URL", envvar="EARMARK_RPC", help="A node's JSON-RPC address."
)
subject_argument = click.argument("subject", help="What the person is enrolled as.")
display_name_option = click.option(
    "--name", metavar="NAME", help="A name to show beside the subject."
)
expires_option = click.option(
    "--expires",
    type=clean_expiry,
    metavar="DATE",
    help="The last day on which they are recognised, or never.",
)
details_option = click.option(
    "--detail",
    "details",
    multiple=True,
    metavar="LABEL=TEXT",
    help="Anything else to keep. Repeat for more.",
)
subject_column_option = click.option(
    "--subject-column",
    default="subject",
    metavar="HEADING",
    help="The list's column that identifies each person.",
)
