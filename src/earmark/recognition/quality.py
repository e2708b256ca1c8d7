"""How well an ear is seen."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from earmark.recognition.detections import Detection

SHORTEST_EAR = 24  # pixels
LEAST_SHARPNESS = 0.34  # below it, most of London's ears no longer match their own sharp photo

LEAST_SHADING = 0.06  # to be enrolled; London's and EarVN1.0's ears have at least twice this
LEAST_CERTAINTY = 0.7  # to be enrolled; few of the locks of hair that pass for an ear reach it
LEAST_SHOWN = 0.35  # of an ear, to be described at all
DARKEST = 30  # a photo's mean level
MOST_FLAW, SHAKEN_FLAW, _SOFT_FLAW = 0.6, 0.3, 0.2  # for a model with no grid
# From London's blurred and shaken ears, up to the least that 98% of its clean ones reach.
_SOFT_SHARPNESS, _SOFT_STEADINESS = (0.43, 0.47), (0.3, 0.325)
_CLEAR_SCORE, _CLEAR_SHOWN, _CLEAR_CONTRAST = 0.8, 0.94, 14  # most clean photos reach these
_LEAST_STEADINESS = 0.275  # most of London's ears that are shaken beyond recognition fall below it
# Set by how much more alike London's strangers become when both are blurred, or both glare.
_FOCUS, _EXPOSURE_POWER = ((0.28, 0.35, 0.42), (0.65, 0.85, 1)), 0.3
_SHADING = (0.08, 0.13), (0.8, 1)
_SMOOTHNESS = (0.54, 0.7), (1, 0.55)  # finer detail than skin has is a mesh, grain or square pixels


class Quality:
    """Of one view of an ear, whose `sharpness` is `sharp`."""

    def __init__(self, ear: Detection, view: NDArray[np.uint8], sharp: float) -> None:
        self._ear, self._view, self._sharp, self._exposure = ear, view, sharp, _exposure(view)

    @property
    def clearness(self) -> float:
        """From 0 to 1: the flaws of a whole view, which a grid's own weights do not show."""
        shading = np.interp(self.shading, *_SHADING)
        tones = min(self._exposure**_EXPOSURE_POWER, shading)  # clipping lowers both
        return float(certainty(self._ear) * _focus(self._sharp) * tones)

    @cached_property
    def shading(self) -> float:
        """The share of all change that the smaller half of the steps between pixels make.

        Skin shades gradually. A mosaic, or a picture with few levels, changes only at its edges.
        """
        grey = _middle(self._view).astype(np.int16)
        steps = np.abs(np.diff(grey, axis=0))[:, 1:] + np.abs(np.diff(grey, axis=1))[1:]
        steps = np.sort(steps, axis=None)
        return float(steps[: len(steps) // 2].sum() / (steps.sum() + 1))

    @property
    def flaw(self) -> float:
        """From 0 for a sharp, bare and well exposed ear, to 1."""
        bare = min(self._ear.shown / _CLEAR_SHOWN, 1)
        return 1 - certainty(self._ear) * bare * _detail(self._sharp) * self._exposure


def without_blur(flaw: float, sharp: float) -> float:
    """What `Quality.flaw` would be if the same ear were neither blurred nor grainy."""
    return 1 - (1 - flaw) / _detail(sharp)


def _detail(sharp: float) -> float:
    return _focus(sharp) * float(np.interp(sharp, *_SMOOTHNESS))


def _focus(sharp: float) -> float:
    return float(np.interp(sharp, *_FOCUS))


def certainty(ear: Detection) -> float:
    """From 0 to 1. Whatever makes an ear look less like one lowers it, of any kind."""
    return min(ear.credence / _CLEAR_SCORE, 1)


def _middle(view: NDArray[np.uint8]) -> NDArray[np.uint8]:
    height, width = view.shape[:2]
    return view[height // 5 : -height // 5, width // 5 : -width // 5]


def _exposure(view: NDArray[np.uint8]) -> float:
    grey = np.atleast_3d(_middle(view)[::2, ::2]).mean(2)
    clipped = float(np.mean((grey < 8) | (grey > 235)))
    flat = max(1 - float(grey.std()) / _CLEAR_CONTRAST, 0)
    return 1 - min(max(2 * clipped - 0.04, flat / 4), 0.5)


def sharpness(ear: Image.Image) -> float:
    """The strength of fine ridges beside coarse ones, so that light and contrast cancel out.

    Even the fine ones are a twentieth of the ear's length, well above sensor noise.
    """
    fine = ear.convert("F").resize((32, 48), Image.Resampling.BILINEAR)
    fine = fine.crop((4, 4, 28, 44))  # the edge of a tight photo is sharp, however blurred the ear
    return _ridges(fine) / (_ridges(fine.reduce(2)) + 0.1)


def is_shaken(steady: float) -> bool:
    return steady < _LEAST_STEADINESS


def soft_flaw(sharp: float, steady: float) -> float:
    """The least flaw for a model with no grid, to which even slight blur makes strangers alike."""
    crisp = np.interp(sharp, _SOFT_SHARPNESS, (0, 1)), np.interp(steady, _SOFT_STEADINESS, (0, 1))
    return _SOFT_FLAW * (1 - float(min(crisp)))


def steadiness(view: NDArray[np.uint8]) -> float:
    """Low if it is blurred in one direction, while the others keep up its `sharpness`."""
    grey = np.asarray(
        Image.fromarray(view).convert("F").resize((32, 48), Image.Resampling.BILINEAR)
    )

    def ridges(step: NDArray[np.int_]) -> float:
        bends = np.roll(grey, step, (0, 1)) + np.roll(grey, -step, (0, 1)) - 2 * grey
        return float(np.abs(bends[4:-4, 4:-4]).mean())

    steps = np.array([(0, 1), (1, 0), (1, 1), (1, -1)])
    # A diagonal step is longer, which raises its ratio.
    ratios = np.divide([ridges(own) / (ridges(2 * own) + 0.1) for own in steps], (1, 1, 1.15, 1.15))
    return float(ratios.min() - np.ptp(ratios) / 2)


def _ridges(grey: Image.Image) -> float:
    values = np.asarray(grey)
    return float(np.abs(np.diff(values, 2, 0)).mean() + np.abs(np.diff(values, 2, 1)).mean())
