"""Rendered people to time things on."""

from PIL import Image

from earmark.rendering.people import Framing, Person

_SEED = 3


def crop(person: int, photo: int = 0) -> Image.Image:
    return Person(_SEED, person, Framing.CROP, easy=True).photo(photo, "right").image


def portrait(person: int, photo: int = 0) -> Image.Image:
    """640×480."""
    return Person(_SEED, person, Framing.CLOSE, easy=True).photo(photo, "right").image
