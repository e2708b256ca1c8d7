"""Commands that create and move a gallery, and list and erase its people."""

from pathlib import Path
from typing import Annotated

import typer

from earmark.cli import anchor
from earmark.cli.options import AsJson, GalleryFolder, ModelFile, Subject, rate_of
from earmark.cli.protection import STALE_COPIES, deliver, require_new
from earmark.cli.terminal import Terminal, count, say, warn
from earmark.errors import EarmarkError
from earmark.gallery.gallery import Gallery
from earmark.recognition.model import Model

Replica = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Keep the second copy here, best on another disk."),
]


def init(
    model: ModelFile = None,
    replica: Replica = None,
    rpc: Annotated[
        str | None, typer.Option(metavar="URL", help="Also deploy a contract through this node.")
    ] = None,
    key_file: anchor.KeyFile = None,
    start_over: Annotated[
        bool, typer.Option("--start-over", help="Reuse the place of a gallery that you deleted.")
    ] = False,
    folder: GalleryFolder = None,
) -> None:
    """Create an empty gallery. Needed only to choose its model, replica or chain."""
    key, chosen = anchor.chain_key(key_file), Model.load(model)
    with Gallery.create(folder, model=chosen, replica=replica, start_over=start_over) as gallery:
        say(f"Created the gallery {gallery.location} with model {chosen.sha256[:12]}.")
        if rpc:
            try:
                anchor.show(gallery.chain.deploy(rpc, key=key), as_json=False)
            except EarmarkError:
                warn("It has no chain yet. To try again, run: earmark anchor deploy")
                raise


def attach(replica: Replica = None, folder: GalleryFolder = None) -> None:
    """Use a gallery where it has been moved or copied to, or move its replica."""
    with Gallery.attach(folder, replica=replica) as gallery:
        say(f"The gallery is at {gallery.location}, and its replica at {gallery.replica}.")
    warn(STALE_COPIES)


def rates(
    identify: Annotated[
        float | None,
        typer.Option(metavar="RATE", parser=rate_of, help="The share of strangers to be named."),
    ] = None,
    verify: Annotated[
        float | None,
        typer.Option(metavar="RATE", parser=rate_of, help="The share of false claims to pass."),
    ] = None,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Show or change the highest false-match rates that the gallery's decisions may have."""
    with Gallery.open(folder) as gallery:
        gallery.set_rates(identify=identify, verify=verify)
        now = gallery.rates
    text = (
        f"At most {100 * now.identify:g}% of strangers are to be named, "
        f"and {100 * now.verify:g}% of false claims verified."
    )
    Terminal(as_json).result(now._asdict(), text)


def list_subjects(folder: GalleryFolder = None, as_json: AsJson = False) -> None:
    """List the enrolled people."""
    terminal = Terminal(as_json)
    with Gallery.open(folder) as gallery:
        subjects = gallery.subjects()
    for subject, templates in subjects.items():
        # The name goes last, as scripts differ in width and direction.
        line = f"{count(templates, 'photo ', 'photos'):>11}  {subject}"
        terminal.result({"subject": subject, "templates": templates}, line)
    if not as_json:
        warn(f"{count(len(subjects), 'person', 'people')} enrolled.")


def erase(
    subject: Subject,
    receipt: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a receipt that names the person.")
    ] = None,
    folder: GalleryFolder = None,
    as_json: AsJson = False,
) -> None:
    """Remove a person's name and templates for good."""
    require_new(receipt)
    with Gallery.open(folder) as gallery:
        gone = gallery.erase(subject)
        text = (
            f"Erased {gone.subject} and {count(gone.templates, 'template')}, in event {gone.event}."
        )
        Terminal(as_json).result(gone.to_json(), text)
        if receipt:
            deliver(gallery.prove(gone), receipt, gallery)
