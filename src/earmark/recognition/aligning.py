"""Cutting an ear from its photo, upright and facing right."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from earmark.anatomy import Floats, compose, project, window
from earmark.photos import Photo

REACH = (0.72, 1.14)  # a view shows ear coordinates up to these


def align(
    photo: Photo, frame: Floats, size: tuple[int, int], reach: tuple[float, float] = REACH
) -> NDArray[np.uint8]:
    """A grey view."""
    to_photo = compose(frame, window(size, reach))
    return np.asarray(_view(photo, to_photo, size, _grey, Image.Resampling.BICUBIC))


def upright(frame: Floats) -> Floats:
    """The frame with its turn, size and centre, but with no mirroring, shear or squeeze."""
    (_, across, x), (_, down, y) = frame
    return np.array([[down, across, x], [-across, down, y]])


def cut(photo: Photo, to_photo: Floats, size: tuple[int, int]) -> Image.Image:
    """The picture whose pixels the affine map places in the photo, at its full size.

    What lies outside the photo takes the mean colour of the rest.
    """
    return _view(photo, to_photo, size, shrunk, Image.Resampling.BILINEAR)


def _view(
    photo: Photo,
    to_photo: Floats,
    size: tuple[int, int],
    reduced: Callable[[Image.Image, tuple[int, int]], Image.Image],
    smooth: Image.Resampling,
) -> Image.Image:
    image = photo.image
    to_image = to_photo * np.divide(image.size, photo.size)[:, None]
    corners = project(to_image, np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * size)
    low = np.floor(corners.min(0) - 1).clip(0, np.subtract(image.size, 1))
    high = np.ceil(corners.max(0) + 1).clip(low + 1, image.size)
    part = image.crop((*low.tolist(), *high.tolist()))
    # An affine transform does not filter, so a large ear is first reduced to near the view's scale.
    shrink = np.linalg.norm(to_image[:, :2], axis=1).clip(1)
    width, height = np.ceil((high - low) / shrink).astype(int).tolist()
    part = reduced(part, (width, height))
    to_image[:, 2] -= low
    to_part = (to_image * (part.size / (high - low))[:, None]).ravel().tolist()
    fill = None if ((corners > 0) & (corners < image.size)).all() else mean_colour(part)
    return part.transform(size, Image.Transform.AFFINE, to_part, smooth, fillcolor=fill)


def shrunk(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    """Quickly, by averaging whole pixels first."""
    return image.resize(size, Image.Resampling.BILINEAR, reducing_gap=1)


def mean_colour(image: Image.Image) -> tuple[int, ...]:
    return tuple(image.resize((1, 1), Image.Resampling.BOX, reducing_gap=8).tobytes())


def _grey(image: Image.Image, size: tuple[int, int]) -> Image.Image:
    return image.convert("L").resize(size, Image.Resampling.BILINEAR, reducing_gap=2)
