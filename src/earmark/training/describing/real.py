"""Real photos as the describer trains on them: located and aligned once, and kept on disk."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from earmark.errors import InputError, NoEarError, PhotoError
from earmark.files import replace_file
from earmark.folders import LabelledPhoto
from earmark.progress import Progress
from earmark.recognition.crops import Finder, align_ear
from earmark.rendering.examples import VIEW_REACH, VIEW_SIZE
from earmark.training.describing.pairs import RealEars
from earmark.training.loop import distributed

_COLUMNS = ("rows", "pixels", "right")


def real_ears(
    photos: Sequence[LabelledPhoto], find: Finder, folder: Path, progress: Progress
) -> RealEars:
    """The processes of a run share the work. A photo with no ear to find is left out."""
    count = distributed.size()
    files = [folder / f"aligned-{rank}-of-{count}.safetensors" for rank in range(count)]
    if not (own := files[distributed.rank()]).exists():
        share = list(enumerate(photos))[distributed.rank() :: count]
        replace_file(own, safetensors.torch.save(_aligned(share, find, progress)))
    distributed.wait()
    parts = [safetensors.torch.load_file(file) for file in files]
    rows, pixels, right = (torch.cat([part[name] for part in parts]) for name in _COLUMNS)
    names, labels = np.unique([photos[row].subject for row in rows], return_inverse=True)
    if len(names) < 2:
        raise InputError("too few usable photos: training needs two people's ears")
    return RealEars(pixels, torch.from_numpy(labels), right)


def _aligned(
    photos: Sequence[tuple[int, LabelledPhoto]], find: Finder, progress: Progress
) -> dict[str, torch.Tensor]:
    width, height = VIEW_SIZE
    rows: list[int] = []
    sides, pixels = [], np.empty((len(photos), height, width), np.uint8)
    for row, photo in progress.track(photos, "Aligning photos"):
        try:
            crop = align_ear(photo.path, height, width, find, VIEW_REACH)
        except NoEarError:
            continue
        except PhotoError as error:
            progress.bad_photo(error)
            continue
        pixels[len(rows)] = crop.pixels
        rows.append(row)
        sides.append(crop.ear.side == "right")
    if len(rows) < len(photos):
        progress.note(f"Left out {len(photos) - len(rows):,} photos that show no ear.")
    columns = np.array(rows, int), pixels[: len(rows)], np.array(sides, bool)
    return dict(zip(_COLUMNS, map(torch.from_numpy, columns), strict=True))
