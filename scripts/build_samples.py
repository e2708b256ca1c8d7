"""Renders the demo's people, and the ears that the tests use."""

import io
import zipfile
from pathlib import Path

from earmark.rendering.people import Framing, Person
from earmark.samples import SAMPLES

NAMES = ["Ada", "Bao", "Chidi", "Dana", "Emre", "Farah", "Goran", "Hana", "Imani", "Jun", "Kofi"]
DEMO_SEED, TEST_SEED = 1, 2

for number, name in enumerate(NAMES):
    person = Person(DEMO_SEED, number, Framing.CROP, easy=True)
    (SAMPLES / name).mkdir(parents=True, exist_ok=True)
    for photo in range(4):
        person.photo(photo, "right").image.save(SAMPLES / name / f"{photo}.jpg", quality=85)

with zipfile.ZipFile(Path(__file__).parents[1] / "tests/data/rendered.zip", "w") as archive:
    for framing, people, photos in [(Framing.CROP, 40, 6), (Framing.CLOSE, 12, 4)]:
        for number in range(people):
            person = Person(TEST_SEED, number, framing, easy=True)
            for photo in range(photos):
                person.photo(photo, "right").image.save(file := io.BytesIO(), "JPEG", quality=80)
                archive.writestr(
                    zipfile.ZipInfo(f"{framing}/{number}/{photo}.jpg"), file.getvalue()
                )
