"""Draws the README's picture: a rendered visitor, and the points that match their enrolled ear."""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import ConnectionPatch
from PIL import Image

import earmark
from earmark.anatomy import compose, project, window
from earmark.recognition.aligning import REACH
from earmark.rendering.people import Framing, Person
from earmark.training.explaining.explanations import explain

PICTURE = Path(__file__).parents[1] / "docs/matching.jpg"
SEED = 1
SHOTS = {"Ada": (3, 0), "visitor": (3, 2), "Bao": (1, 0)}  # a person, and which of their photos
GREEN = "#2ee66b"


def draw(folder: Path) -> None:
    files = {name: str(folder / f"{name}.png") for name in SHOTS}
    for name, (person, photo) in SHOTS.items():
        picture = Person(SEED, person, Framing.CLOSE, easy=True).photo(photo, "right")
        picture.image.crop((170, 50, 470, 430)).save(files[name])
    with earmark.Gallery.open(folder / "gallery", create=True, home=folder / "home") as gallery:
        gallery.enroll_many((name, files[name]) for name in ("Ada", "Bao"))
        answer, model = gallery.identify(files["visitor"]), gallery.model
    assert answer.subject == "Ada", answer
    scores = {own.subject: own.score for own in answer.candidates}

    figure = Figure(figsize=(8.4, 3.7), layout="constrained")
    panels = dict(zip(SHOTS, figure.subplots(1, 3, gridspec_kw={"wspace": 0.1}), strict=True))
    to_photo = {}  # from shares of the aligned view
    for name, axes in panels.items():
        axes.imshow(Image.open(files[name]))
        axes.set_axis_off()
        named = f"A visitor, named as {answer.subject}"
        axes.set_title(f"Enrolled as {name}: score {scores[name]:.2f}" if name in scores else named)
        frame = np.array(model.detect(files[name])[0].frame)
        to_photo[name] = compose(frame, window((1, 1), REACH))
    pair = "visitor", answer.subject
    for link in explain(None, [files[own] for own in pair], pair=True, cropped=False).links:
        ends = [project(to_photo[own], at[None])[0] for own, at in zip(pair, link, strict=True)]
        spaces = (panels[own].transData for own in pair)
        figure.add_artist(ConnectionPatch(*ends, *spaces, color=GREEN, linewidth=0.9))
        for own, end in zip(pair, ends, strict=True):
            panels[own].plot(*end, "o", color=GREEN, markersize=3)
    figure.savefig(PICTURE, dpi=110, pil_kwargs={"quality": 88})


if __name__ == "__main__":
    logging.getLogger("earmark.advice").disabled = True  # a scratch gallery needs no backup
    with TemporaryDirectory() as scratch:
        draw(Path(scratch))
