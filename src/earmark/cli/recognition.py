"""Commands that answer who a photo shows."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import count
from pathlib import Path

import click

import earmark
from earmark.cli.options import (
    cropped_option,
    gallery_option,
    json_option,
    model_option,
    rate_option,
    subject_argument,
)
from earmark.cli.parsing import PATH, command
from earmark.cli.terminal import Terminal
from earmark.errors import PhotoError
from earmark.gallery.gallery import Gallery
from earmark.gallery.results import Identification, Verification
from earmark.photos import describe, load_photo
from earmark.recognition.detections import Detection
from earmark.recognition.model import Model


@command()
@click.argument("photos", nargs=-1, required=True, help="Photos, each of one ear.")
@click.option("--top", type=click.IntRange(1), default=5, help="How many candidates --json lists.")
@click.option("--fuse", is_flag=True, help="The photos show one person: give one answer.")
@rate_option
@gallery_option
@cropped_option
@json_option
def identify(
    photos: Sequence[str],
    top: int,
    fuse: bool,
    rate: float | None,
    folder: str | None,
    cropped: bool,
    as_json: bool,
) -> None:
    """Name the enrolled person in each photo, or nobody."""
    with Terminal(as_json).command() as terminal, Gallery.open(folder) as gallery:
        results = (
            [gallery.identify(photos, top=top, cropped=cropped, false_match_rate=rate)]
            if fuse
            else gallery.identify_many(photos, top=top, cropped=cropped, false_match_rate=rate)
        )
        for result in results:
            if isinstance(result, PhotoError):
                terminal.bad_photo(result)
            else:
                label = _label(photos) if fuse else str(result.photo)
                terminal.decision(bool(result), result.to_json(), _line(label, result))


@command()
@subject_argument
@click.argument("photos", nargs=-1, required=True, help="One photo, or several to fuse.")
@rate_option
@gallery_option
@cropped_option
@json_option
def verify(
    subject: str,
    photos: Sequence[str],
    rate: float | None,
    folder: str | None,
    cropped: bool,
    as_json: bool,
) -> None:
    """Check that a photo shows the person it is claimed to."""
    with Terminal(as_json).command() as terminal, Gallery.open(folder) as gallery:
        result = gallery.verify(subject, photos, cropped=cropped, false_match_rate=rate)
        terminal.decision(result.match, asdict(result), _line(_label(photos), result))


@command()
@click.argument("a", help="A photo of an ear.")
@click.argument("b", help="Another.")
@rate_option
@model_option
@cropped_option
@json_option
def compare(
    a: str, b: str, rate: float | None, model: str | None, cropped: bool, as_json: bool
) -> None:
    """Check whether two photos show the same person, with no gallery."""
    with Terminal(as_json).command() as terminal:
        loaded = Model.load(model)
        result = earmark.compare(a, b, model=loaded, cropped=cropped, false_match_rate=rate)
        a, b = describe(a), describe(b)
        record = {"photos": [a, b]} | asdict(result)
        terminal.decision(result.match, record, f"{a} and {b}: {result}")


@command()
@click.argument("photos", nargs=-1, required=True, help="Any photos.")
@click.option("--save", type=PATH, metavar="DIR", help="Save each photo here with its ears boxed.")
@model_option
@json_option
def detect(photos: Sequence[str], save: Path | None, model: str | None, as_json: bool) -> None:
    """Find the ears in each photo."""
    loaded = Model.load(model)
    with Terminal(as_json).command() as terminal:
        for photo in photos:
            try:
                ears = loaded.detect(photo)
            except PhotoError as error:
                terminal.bad_photo(error)
                continue
            boxes = (
                "{2}×{3} at {0},{1}".format(*ear.box) + f" (score {ear.score:.2f})" for ear in ears
            )
            name = describe(photo)
            record = {"photo": name, "ears": list(map(asdict, ears))}
            terminal.decision(bool(ears), record, f"{name}: {'; '.join(boxes) or 'no ear'}")
            if save:
                _save_boxed(photo, ears, save)


def _label(photos: Sequence[str]) -> str:
    return " + ".join(map(describe, photos))


def _line(label: str, result: Identification | Verification) -> str:
    return f"{label}: {result}" + (f", {result.side} ear" if result.side else "")


def _save_boxed(photo: str, ears: list[Detection], folder: Path) -> None:
    from PIL import ImageDraw

    loaded = load_photo(photo)
    image, scale = loaded.image, loaded.image.width / loaded.size[0]
    for ear in ears:
        corners = [scale * corner for corner in ear.box.corners]
        ImageDraw.Draw(image).rectangle(corners, None, "lime", max(image.size) // 300 + 1)
    folder.mkdir(parents=True, exist_ok=True)
    stem = Path(loaded.name).stem.strip("<>")
    names = (folder / f"{stem}-ears{f'-{n}' * (n > 1)}.jpg" for n in count(1))
    image.save(next(name for name in names if not name.exists()), quality=90)
