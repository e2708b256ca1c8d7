"""Commands that answer who a photo shows."""

from dataclasses import asdict
from typing import Annotated

import typer

import earmark
from earmark.cli.options import AsJson, Cropped, GalleryFolder, ModelFile, Subject
from earmark.cli.terminal import Terminal
from earmark.errors import PhotoError
from earmark.gallery.gallery import Gallery
from earmark.recognition.model import Model

Photo = Annotated[str, typer.Argument(help="A photo of an ear.")]


def identify(
    photos: Annotated[list[str], typer.Argument(help="Photos, each of one ear.")],
    top: Annotated[int, typer.Option(min=1, help="How many candidates --json lists.")] = 5,
    folder: GalleryFolder = None,
    cropped: Cropped = False,
    as_json: AsJson = False,
) -> None:
    """Name the enrolled person in each photo, or nobody."""
    with Terminal(as_json).command() as terminal, Gallery.open(folder) as gallery:
        for result in gallery.identify_many(photos, top=top):
            if isinstance(result, PhotoError):
                terminal.bad_photo(result)
            else:
                record = asdict(result)
                del record["threshold"]  # the JSON shape is fixed
                terminal.decision(bool(result), record, f"{result.photo}: {result}")


def verify(
    subject: Subject,
    photo: Photo,
    folder: GalleryFolder = None,
    cropped: Cropped = False,
    as_json: AsJson = False,
) -> None:
    """Check that a photo shows the person it is claimed to."""
    with Terminal(as_json).command() as terminal, Gallery.open(folder) as gallery:
        result = gallery.verify(subject, photo)
        terminal.decision(result.match, asdict(result), f"{photo}: {result}")


def compare(
    a: Photo, b: Photo, model: ModelFile = None, cropped: Cropped = False, as_json: AsJson = False
) -> None:
    """Check whether two photos show the same person, with no gallery."""
    with Terminal(as_json).command() as terminal:
        result = earmark.compare(a, b, model=Model.load(model))
        record = {"photos": [a, b]} | asdict(result)
        terminal.decision(result.match, record, f"{a} and {b}: {result}")
