"""A photo that is decoded no finer than its ear needs."""

from math import ceil

import numpy as np
from PIL import Image

from earmark.errors import NoEarError
from earmark.photos import Photo, PhotoSource, load_photo

_FIRST_SIDE = 480


class ScaledPhoto:
    """`photo` is the finest decode so far."""

    def __init__(self, source: PhotoSource, shortest_side: int = _FIRST_SIDE) -> None:
        self.source, self.photo = source, load_photo(source, shortest_side=shortest_side)

    def at(self, scale: float) -> Photo:
        """With at least this share of the full size, or at the full size."""
        photo, enough = self.photo, ceil(min(self.photo.size) * scale)
        if photo.image.size != photo.size and min(photo.image.size) < enough:
            self.photo = load_photo(self.source, shortest_side=enough)
        return self.photo

    def refuse_blank(self) -> None:
        """Blank frames (a lens cap, a dead camera) would all match each other."""
        sample = np.asarray(self.photo.image.resize((48, 48), Image.Resampling.NEAREST))
        if np.ptp(sample, axis=(0, 1)).max() < 4:
            raise NoEarError(self.photo.name, "the photo is blank")
