"""From pixels of any depth, mode and profile to 8-bit sRGB."""

import io
from contextlib import suppress
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

from earmark.errors import InputError
from earmark.photos.limits import check_shape

_STRIP_PIXELS = 1_000_000
_WHITES = (1, 255, 4095, 65535)  # sensors put 12-bit values in 16-bit samples
_OVERSHOOT = 0.5  # of white; sharpening and resampling leave floats outside their range
_GROUND_SHADE = 0.7


def from_array(array: NDArray[Any]) -> Image.Image:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[..., 0]
    shaped = array.ndim == 2 or (array.ndim == 3 and array.shape[2] in (3, 4))
    if not shaped or array.size == 0 or array.dtype.kind not in "uif":
        found = f"{array.dtype} of shape {array.shape}"
        raise InputError(f"an RGB array has the shape (height, width, 3); this is {found}")
    check_shape((array.shape[1], array.shape[0]))
    return Image.fromarray(array if array.dtype == np.uint8 else _to_8_bits(array, _white(array)))


def to_srgb(image: Image.Image, factor: int) -> Image.Image:
    """Reduced by a whole factor. The image itself, if that changes nothing."""
    profile = image.info.get("icc_profile")
    if image.mode not in ("RGB", "CMYK") or image.has_transparency_data:
        image = _converted(image, factor)
    elif factor > 1:
        image = image.reduce(factor)
    if image.mode == "RGBA":
        image = _on_ground(image)
    if profile:
        with suppress(ImageCms.PyCMSError):  # viewers also pass over a broken profile
            srgb = ImageCms.createProfile("sRGB")
            image = (
                ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB")
                or image
            )
    return image if image.mode == "RGB" else image.convert("RGB")


def _converted(image: Image.Image, factor: int) -> Image.Image:
    """RGB or RGBA, made a strip at a time so that no full-size copy is needed."""
    deep = image.mode.startswith(("I", "F"))  # convert() would clip these to white
    white = _white(np.asarray(_sample(image))) if deep else 255
    mode = "RGBA" if image.has_transparency_data and not deep else "RGB"
    result = Image.new(mode, (ceil(image.width / factor), ceil(image.height / factor)))
    rows = factor * ceil(_STRIP_PIXELS / image.width / factor)
    for top in range(0, image.height, rows):
        strip = image.crop((0, top, image.width, min(top + rows, image.height)))
        if deep:
            strip = Image.fromarray(_to_8_bits(np.asarray(strip), white))
        result.paste(strip.convert(mode).reduce(factor), (0, top // factor))
    return result


def _on_ground(image: Image.Image) -> Image.Image:
    """A cut-out on a shade of its own colour. Ears are seen against skin and hair, not white."""
    sample = np.asarray(_sample(image), np.float32).reshape(-1, 4)
    colour = sample[:, 3] @ sample[:, :3] / max(1, float(sample[:, 3].sum()))
    ground = Image.new("RGB", image.size, tuple(int(_GROUND_SHADE * level) for level in colour))
    ground.paste(image, mask=image)
    return ground


def _sample(image: Image.Image) -> Image.Image:
    return image.resize((256, 256), Image.Resampling.NEAREST)


def _white(array: NDArray[Any]) -> int:
    """The value that means white, which files rarely state. A few stray pixels have no say."""
    sample = array[:: ceil(len(array) / 256), :: ceil(array.shape[1] / 256)]
    low, high = np.percentile(sample.astype(np.float32), (0.1, 99.9))
    slack = _OVERSHOOT if array.dtype.kind == "f" else 0
    for white in _WHITES:
        if high <= white * (1 + slack):
            if low >= -white * slack / 2:
                return white
            break
    raise InputError("pixel values must be numbers from 0 to 1, 255 or 65535")


def _to_8_bits(array: NDArray[Any], white: int) -> NDArray[np.uint8]:
    scaled = np.nan_to_num(array * np.float32(255 / white), copy=False).clip(0, 255)
    levels: NDArray[np.uint8] = np.rint(scaled).astype(np.uint8)
    return levels
