"""Commands that create and move a gallery, and change its settings and its model."""

from dataclasses import asdict
from pathlib import Path

import click

from earmark.cli import anchor
from earmark.cli.anchor import key_file_option
from earmark.cli.enrolment import read_source
from earmark.cli.options import (
    cropped_option,
    gallery_option,
    json_option,
    model_option,
    rate_of,
    subject_column_option,
)
from earmark.cli.parsing import PATH, command
from earmark.cli.protection import STALE_COPIES
from earmark.cli.terminal import Terminal, count, say, warn
from earmark.errors import EarmarkError, PhotoError, UpgradeError
from earmark.gallery.gallery import Gallery
from earmark.recognition.model import Model

replica_option = click.option(
    "--replica", type=PATH, metavar="DIR", help="Keep the second copy here, best on another disk."
)


@command()
@model_option
@replica_option
@click.option("--rpc", metavar="URL", help="Also deploy a contract through this node.")
@key_file_option
@click.option("--start-over", is_flag=True, help="Reuse the place of a gallery that you deleted.")
@click.option(
    "--no-crops", is_flag=True, help="Keep no ear crops. An upgrade then needs the photos."
)
@gallery_option
def init(
    model: str | None,
    replica: Path | None,
    rpc: str | None,
    key_file: Path | None,
    start_over: bool,
    no_crops: bool,
    folder: str | None,
) -> None:
    """Create an empty gallery. Needed only to choose its model, replica, chain or crops."""
    key, chosen = anchor.chain_key(key_file), Model.load(model)
    with Gallery.create(
        folder, model=chosen, replica=replica, start_over=start_over, crops=not no_crops
    ) as gallery:
        say(f"Created the gallery {gallery.location} with model {chosen.sha256[:12]}.")
        if rpc:
            try:
                anchor.show(gallery.chain.deploy(rpc, key=key), as_json=False)
            except EarmarkError:
                warn("It has no chain yet. To try again, run: earmark anchor deploy")
                raise


@command()
@replica_option
@gallery_option
def attach(replica: Path | None, folder: str | None) -> None:
    """Use a gallery where it has been moved or copied to, or move its replica."""
    with Gallery.attach(folder, replica=replica) as gallery:
        say(f"The gallery is at {gallery.location}, and its replica at {gallery.replica}.")
    warn(STALE_COPIES)


@command()
@click.option(
    "--identify", type=rate_of, metavar="RATE", help="The share of strangers to be named."
)
@click.option("--verify", type=rate_of, metavar="RATE", help="The share of false claims to pass.")
@gallery_option
@json_option
def rates(identify: float | None, verify: float | None, folder: str | None, as_json: bool) -> None:
    """Show or change the highest false-match rates that the gallery's decisions may have."""
    with Gallery.open(folder) as gallery:
        gallery.set_rates(identify=identify, verify=verify)
        now = gallery.rates
    text = (
        f"At most {100 * now.identify:g}% of strangers are to be named, "
        f"and {100 * now.verify:g}% of false claims verified."
    )
    Terminal(as_json).result(now._asdict(), text)


@command()
@click.option(
    "--keep/--delete", default=None, help="Keep them from now on, or delete all and keep none."
)
@gallery_option
@json_option
def crops(keep: bool | None, folder: str | None, as_json: bool) -> None:
    """Show or change whether the gallery keeps a crop of each ear, which upgrade works from."""
    with Gallery.open(folder) as gallery:
        if keep is not None:
            gallery.set_crops(keep)
        kept = gallery.keeps_crops
    text = "An encrypted crop of each new ear is kept." if kept else "No crops are kept."
    Terminal(as_json).result({"keeps_crops": kept}, text)


@command()
@model_option
@click.option(
    "--from",
    "source",
    type=PATH,
    metavar="FOLDER_OR_CSV",
    help="The original photos, as for enroll.",
)
@subject_column_option
@click.option("--leave-behind", is_flag=True, help="Go on without those who cannot be moved.")
@gallery_option
@cropped_option
@json_option
def upgrade(
    model: str | None,
    source: Path | None,
    subject_column: str,
    leave_behind: bool,
    folder: str | None,
    cropped: bool,
    as_json: bool,
) -> None:
    """Move the gallery to another model, from its ear crops or from the original photos."""
    chosen = Model.load(model)
    entries = read_source(source, subject_column, nested=True).photos if source else []
    terminal = Terminal(as_json)
    for entry in entries:
        if isinstance(entry, PhotoError):
            warn(f"Skipped {entry}")
    originals = [entry for entry in entries if isinstance(entry, tuple)]
    with Gallery.open(folder) as gallery:
        try:
            done = gallery.upgrade(
                chosen,
                originals=originals,
                cropped=cropped,
                leave_behind=leave_behind,
                progress=terminal,
            )
        except UpgradeError as error:
            terminal.result({"error": str(error), "subjects": error.subjects}, None)
            for subject in error.subjects:
                warn(f"Cannot be moved: {subject}")
            raise
    moved = f"{count(done.photos, 'photo')} of {count(done.people, 'person', 'people')}"
    text = f"Moved {moved} to model" if done.changed else "The gallery already has model"
    terminal.result(asdict(done), f"{text} {done.model_sha256[:12]}.")
    if done.photos_left:
        warn(f"{count(done.photos_left, 'photo')} could not be moved, and will not be used.")
    for subject in done.left_behind:
        warn(f"Not recognised until enrolled again: {subject}")
