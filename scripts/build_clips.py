"""Renders the turning heads that the tests use. They are people of tests/data/rendered.zip."""

import io
import zipfile
from pathlib import Path

from earmark.anatomy import Side
from earmark.rendering.people import FRAMES_A_SECOND, Framing, Person

TEST_SEED, FRAMES = 2, 8
CLIPS: list[tuple[int, Side]] = [(0, "right"), (1, "right"), (8, "right"), (8, "left")]

with zipfile.ZipFile(Path(__file__).parents[1] / "tests/data/clips.zip", "w") as archive:
    for number, side in CLIPS:
        person = Person(TEST_SEED, number, Framing.CLOSE, easy=True, scale=0.5)
        for frame, picture in enumerate(person.clip(0, side, FRAMES / FRAMES_A_SECOND)):
            picture.image.save(file := io.BytesIO(), "JPEG", quality=85)
            archive.writestr(zipfile.ZipInfo(f"{number}/{side}/{frame}.jpg"), file.getvalue())
