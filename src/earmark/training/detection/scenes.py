"""Training pictures for the detector: ears at every size, and pictures with none.

Labelled photos have only small ears, so the rest is made from zooms and pasted crops.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from earmark.drawings import draw_ear
from earmark.recognition.detector import CROP_MARGIN

Corners = np.ndarray  # (ears, 4): left, top, right, bottom

_DRAWN_PEOPLE = range(1000, 1012)  # apart from the demo's
# Where the ear lies in a crop, as shares of it.
_INSET = CROP_MARGIN / (1 + 2 * CROP_MARGIN)
_IN_CROP = np.array([[*_INSET, *(1 - _INSET)]])


class Scene(NamedTuple):
    image: Image.Image
    ears: Corners  # in pixels


class Scenes:
    def __init__(self, photos: Sequence[Scene], crops: np.ndarray, size: int) -> None:
        self.photos, self.crops, self.size = photos, crops, size
        self.drawn = [draw_ear(person, photo) for person in _DRAWN_PEOPLE for photo in range(3)]

    def draw(self, rng: np.random.Generator) -> Scene:
        kinds = [
            self._whole,
            self._zoomed,
            self._pasted,
            self._cropped,
            self._earless,
            self._pattern,
        ]
        scene = kinds[rng.choice(len(kinds), p=[0.36, 0.18, 0.16, 0.12, 0.14, 0.04])](rng)
        if rng.random() < 0.5:
            mirrored = scene.ears[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [self.size, 0, self.size, 0]
            return Scene(scene.image.transpose(Image.Transpose.FLIP_LEFT_RIGHT), mirrored)
        return scene

    def _whole(self, rng: np.random.Generator) -> Scene:
        photo = self._photo(rng)
        size = np.array(photo.image.size)
        extent = size * np.exp(rng.uniform(-0.45, 0.2) + rng.uniform(-0.2, 0.2, 2))
        return self._view(photo, size * rng.uniform(0.4, 0.6, 2), extent, rng)

    def _zoomed(self, rng: np.random.Generator) -> Scene:
        photo = self._photo(rng)
        ear = photo.ears[rng.integers(len(photo.ears))]
        sides = ear[2:] - ear[:2]
        extent = sides * np.exp(rng.uniform(-0.05, 1.5))
        extent[0] *= np.exp(rng.uniform(0, 0.7) * min(1, extent[1] / sides[1] - 0.95))
        centre = (ear[:2] + ear[2:]) / 2 + (extent - sides) * rng.uniform(-0.4, 0.4, 2)
        return self._view(photo, centre, extent, rng)

    def _cropped(self, rng: np.random.Generator) -> Scene:
        crop = self._crop(rng)
        size = np.array(crop.size)
        extent = size * rng.uniform(0.75, 1, 2)
        centre = size / 2 + (size - extent) * rng.uniform(-0.3, 0.3, 2)
        return self._view(Scene(crop, _IN_CROP * np.tile(size, 2)), centre, extent, None)

    def _pasted(self, rng: np.random.Generator) -> Scene:
        """A sharp ear in place of a zoomed one, or on anything else."""
        image, ears = self._zoomed(rng) if rng.random() < 0.5 else self._earless(rng)
        if len(ears):
            sides = (ears[0, 2:] - ears[0, :2]) * (1 + 2 * CROP_MARGIN) * 1.1
            corner = (ears[0, :2] + ears[0, 2:] - sides) / 2
        else:
            sides = self.size * rng.uniform(0.2, 0.95) * np.array([rng.uniform(0.45, 1), 1])
            corner = (self.size - sides) * rng.random(2)
        _paste(image, self._crop(rng), corner, sides, rng)
        pasted = np.tile(corner, 2) + _IN_CROP * np.tile(sides, 2)
        return Scene(image, np.vstack([pasted.clip(0, self.size), ears[1:]]))

    def _earless(self, rng: np.random.Generator) -> Scene:
        image = self._elsewhere(rng)
        if rng.random() < 0.3:  # or a pasted patch alone would mean an ear
            sides = self.size * rng.uniform(0.2, 0.9, 2)
            _paste(image, self._elsewhere(rng), (self.size - sides) * rng.random(2), sides, rng)
        return Scene(image, np.empty((0, 4)))

    def _elsewhere(self, rng: np.random.Generator) -> Image.Image:
        """Mostly beside an ear, as eyes, noses, mouths and hair are the hard negatives."""
        for _ in range(50):
            photo = self._photo(rng)
            ear, size = photo.ears[0], np.array(photo.image.size)
            height = ear[3] - ear[1]
            extent = height * np.exp(rng.uniform(-0.3, 1.6) + rng.uniform(-0.3, 0.3, 2))
            near = ear[:2] + height * rng.normal(0.4, [1.5, 0.9])
            extent = np.minimum(extent, size)
            centre = near if rng.random() < 0.6 else size * rng.random(2)
            centre = centre.clip(extent / 2, size - extent / 2)
            low, high = centre - extent / 2, centre + extent / 2
            if not ((photo.ears[:, :2] < high) & (photo.ears[:, 2:] > low)).all(axis=1).any():
                return self._view(photo, centre, extent, None).image
        return self._pattern(rng).image

    def _pattern(self, rng: np.random.Generator) -> Scene:
        """Noise of any grain, with shapes and writing."""
        grain = int(2 ** rng.uniform(0, np.log2(self.size)))
        noise = rng.integers(0, 256, 3) + rng.normal(0, rng.uniform(0, 90), (grain, grain, 3))
        image = Image.fromarray(noise.clip(0, 255).astype(np.uint8)).resize((self.size, self.size))
        pen = ImageDraw.Draw(image)
        for _ in range(rng.integers(8)):
            box = np.sort(rng.uniform(0, self.size, (2, 2)), axis=0).ravel().tolist()
            colour = tuple(rng.integers(0, 256, 3).tolist())
            shape = pen.ellipse if rng.random() < 0.6 else pen.rectangle
            shape(box, colour if rng.random() < 0.5 else None, colour, int(rng.integers(1, 20)))
            pen.text(
                (box[0], box[1]), f"{rng.random():.5e}", colour, font_size=int(rng.integers(8, 60))
            )
        return Scene(image, np.empty((0, 4)))

    def _view(
        self, scene: Scene, centre: np.ndarray, extent: np.ndarray, tilt: np.random.Generator | None
    ) -> Scene:
        """A window of the scene, squeezed to a square, with the ears that are mostly inside it."""
        angle = tilt.normal(0, 0.15) if tilt else 0.0
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        to_source = turn * extent / self.size
        offset = centre - to_source @ np.full(2, self.size / 2)
        matrix = np.column_stack([to_source, offset]).ravel().tolist()
        square, smooth = (self.size, self.size), Image.Resampling.BILINEAR
        image = scene.image.transform(square, Image.Transform.AFFINE, matrix, smooth)
        to_view = np.linalg.inv(to_source)
        middles = ((scene.ears[:, :2] + scene.ears[:, 2:]) / 2 - offset) @ to_view.T
        # An ear is an ellipse rather than a box, so turning it widens its box less.
        radii = np.sqrt(((scene.ears[:, 2:] - scene.ears[:, :2]) / 2) ** 2 @ (to_view**2).T)
        ears = np.hstack([middles - radii, middles + radii]).clip(0, self.size)
        return Scene(image, ears[((middles > 0) & (middles < self.size)).all(axis=1)])

    def _photo(self, rng: np.random.Generator) -> Scene:
        return self.photos[int(rng.integers(len(self.photos)))]

    def _crop(self, rng: np.random.Generator) -> Image.Image:
        if rng.random() < 0.04:
            return self.drawn[rng.integers(len(self.drawn))]
        return Image.fromarray(self.crops[rng.integers(len(self.crops))])


def _paste(
    image: Image.Image,
    patch: Image.Image,
    corner: np.ndarray,
    sides: np.ndarray,
    rng: np.random.Generator,
) -> None:
    width, height = np.maximum(sides, 4).astype(int).tolist()
    mask = Image.new("L", (32, 32), 255 if rng.random() < 0.25 else 0)
    ImageDraw.Draw(mask).rounded_rectangle((2, 1, 29, 30), 10, 255)
    mask = mask.filter(ImageFilter.GaussianBlur(1.2)).resize((width, height))
    image.paste(patch.resize((width, height)), (int(corner[0]), int(corner[1])), mask)
