"""Rendered people to time things on. Their photos are kept between runs, as rendering is slow."""

from functools import lru_cache
from pathlib import Path

from PIL import Image
from platformdirs import user_cache_path

from earmark.rendering.people import Framing, Person

_SEED = 3
_person = lru_cache(maxsize=1)(Person)


def photo_file(person: int, photo: int, framing: Framing, *, easy: bool = True) -> Path:
    name = f"{framing}-{'easy' if easy else 'any'}-{person}-{photo}.jpg"
    file = user_cache_path("earmark-benchmarks", ensure_exists=True) / name
    if not file.exists():
        image = _person(_SEED, person, framing, easy=easy).photo(photo, "right").image
        image.save(draft := file.with_suffix(".part"), "JPEG", quality=90)
        draft.replace(file)
    return file


def crop(person: int, photo: int = 0) -> Image.Image:
    return Image.open(photo_file(person, photo, Framing.CROP)).convert("RGB")


def portrait(person: int, photo: int = 0) -> Image.Image:
    """640×480."""
    return Image.open(photo_file(person, photo, Framing.CLOSE)).convert("RGB")
