"""Whether two views of one ear show depth.

However a print is moved, tilted or bent, one view of it is a smooth warp of another. A real ear's
rim slides against its hollow, so part of the optical flow is left over, and has the ear's shape.
"""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from earmark.anatomy import OUTLINE, Floats
from earmark.recognition.aligning import REACH
from earmark.video.opencv import cv2

Grey = NDArray[np.uint8]

SHORTEST_LIVE_EAR = 48  # pixels
VIEW_SIZE = (96, 152)
_CELLS = (24, 38)
_HALF_LENGTH = VIEW_SIZE[1] / 2 / REACH[1]  # of the ear, in a view's pixels
_DEGREE = 3  # of the polynomials that stand for any bend of a sheet
_PIXELS = np.dstack(np.meshgrid(*map(np.arange, VIEW_SIZE))).astype(np.float32)
_PEAK = 3  # how far a frequency may stand above its neighbours before it is taken for moiré

# Chosen on rendered people and on London's.
_LEAST_SLIDE, _LEAST_SHAPED_SLIDE, _LEAST_CHANGE, _ABOVE_NOISE = 0.0045, 0.0011, 0.01, 1.7
_WIDE_TURN, _WIDE_SLIDE, _WIDE_CHANGE = 15, 0.009, 0.1
_MOST_RIPPLE, _MOST_TORN = 0.5, 0.02


class Parallax(NamedTuple):
    slide: float  # the typical flow that no bend explains, in half lengths of the ear
    shape: float  # its correlation with the average ear's depth
    change: float  # what no flow explains, from 0 to 1: a turn also uncovers and shades
    ripple: float  # the share of that flow's power that waves along one line explain
    torn: float  # the share of the ear that matches nothing in the other view
    least_change: float  # as `change`, in the quarter of the ear that changes least

    def shows_depth(self, turn: float, noise: float) -> bool:
        """`turn` is the degrees between the views, and `noise` the slide of two adjacent ones.

        After a wide turn the folds hide each other, and the flow no longer follows the average
        ear. There must then be far more of it than a print ever leaves.
        """
        if self.slide < max(_LEAST_SLIDE, _ABOVE_NOISE * noise) or self.change < _LEAST_CHANGE:
            return False
        # A turn changes the whole ear a little. A finger before a print changes one part wholly.
        everywhere = min(self.change, 2 * self.least_change)
        if self.ripple > _MOST_RIPPLE or self.torn > _MOST_TORN + everywhere:
            return False
        wide = turn >= _WIDE_TURN and self.slide >= _WIDE_SLIDE and self.change >= _WIDE_CHANGE
        return wide or self.shape * self.slide >= _LEAST_SHAPED_SLIDE


def texture(view: Grey) -> Grey:
    """An aligned view's folds, without its light or a screen's moiré."""
    levels = view.astype(np.float32)
    spectrum = np.fft.fft2(levels - _blurred(levels, 6))
    strength = np.abs(np.fft.fftshift(spectrum)).astype(np.float32) + 1e-3
    kept = np.minimum(1, _PEAK * cv2.medianBlur(strength, 5) / strength)
    folds = _blurred(np.fft.ifft2(spectrum * np.fft.ifftshift(kept)).real.astype(np.float32), 1)
    even = folds / np.sqrt(_blurred(folds * folds, 6) + 9)
    return np.asarray((128 + 50 * even).clip(0, 255), np.uint8)


def parallax(first: Grey, second: Grey) -> Parallax:
    """Between two textures."""
    on_ear, all_terms, depth = _layout()
    terms = all_terms[on_ear]
    # Flow is most exact where it is small, so most of the bend is undone before it is measured.
    flow, agreement, edges = _flow(first, second)
    trust = (edges + 0.05 * np.eye(2)) * agreement.clip(0.05)[:, None, None] ** 2
    quadratic = all_terms[..., :6]
    bend = quadratic @ _robust_fit(quadratic[on_ear], flow, trust)[0]
    flow, agreement, edges = _flow(first, _warped(second, np.asarray(cv2.resize(bend, VIEW_SIZE))))

    matched = ((agreement - 0.5) / 0.4).clip(0.01, 1)
    trust = edges * matched[:, None, None]
    _, errors, inliers = _robust_fit(terms, flow, trust)
    weights = np.trace(trust, axis1=1, axis2=2) + 1e-9
    # A quantile, so that a finger or a shadow on part of a print does not count.
    slide = np.quantile(np.sqrt(errors / weights), 0.6, weights=weights, method="inverted_cdf")
    trust = trust * np.sqrt(inliers)[:, None, None]
    flat, deep = (_fit(own, flow, trust)[1].sum() for own in (terms, np.c_[terms, depth]))
    shape = np.sqrt(np.maximum(flat - deep, 0) / (flat + 1e-9))
    slide, (change, least_change) = slide / _HALF_LENGTH, 1 - np.quantile(agreement, [0.5, 0.75])
    # The slowest part, so it is left out where the slide is too small to matter.
    waves = _waves() if slide >= _LEAST_SLIDE else []
    waved = min((_fit(np.c_[terms, own], flow, trust)[1].sum() for own in waves), default=flat)
    ripple, torn = 1 - waved / (flat + 1e-9), np.mean(agreement < 0.4)
    return Parallax(*map(float, (slide, shape, change, ripple, torn, least_change)))


def _flow(first: Grey, second: Grey) -> tuple[Floats, Floats, Floats]:
    """For each cell of the ear: its flow, how alike the views then are, and its edges' tensor.

    An edge shows only the flow across it, which the 2×2 tensor picks out.
    """
    finder = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    finder.setVariationalRefinementIterations(3)
    finder.setGradientDescentIterations(16)
    flow = finder.calc(first, second, None)  # type: ignore[call-overload]
    a, b = (own.astype(np.float32) - 128 for own in (first, _warped(second, flow)))
    across, down = cv2.Sobel(a, cv2.CV_32F, 1, 0), cv2.Sobel(a, cv2.CV_32F, 0, 1)
    products = a * b, a * a, b * b, across * across, across * down, down * down
    on_ear = _layout()[0]
    ab, aa, bb, xx, xy, yy = (cv2.blur(_in_cells(own), (3, 3))[on_ear] for own in products)
    edges = np.stack([xx, xy, xy, yy], 1) / (xx + yy + 2000)[:, None]
    return _in_cells(flow)[on_ear], ab / np.sqrt(aa * bb + 1), edges.reshape(-1, 2, 2)


def _fit(terms: Floats, flow: Floats, trust: Floats) -> tuple[Floats, Floats]:
    """Least squares with a 2×2 weight for each cell. Also gives each cell's weighted error."""
    normal = np.block([[(terms.T * trust[:, a, b]) @ terms for b in (0, 1)] for a in (0, 1)])
    pull = (terms.T @ np.einsum("nab,nb->na", trust, flow)).T.ravel()
    fitted = np.linalg.solve(normal + 1e-4 * np.eye(len(normal)), pull).reshape(2, -1).T
    left = flow - terms @ fitted
    return fitted, np.einsum("na,nab,nb->n", left, trust, left).clip(0)


def _robust_fit(terms: Floats, flow: Floats, trust: Floats) -> tuple[Floats, Floats, Floats]:
    """Also gives how far each cell is an inlier, from 0 to 1."""
    inliers: Floats = np.ones(len(flow))
    for _ in range(3):
        fitted, errors = _fit(terms, flow, trust * inliers[:, None, None])
        errors = errors / inliers
        inliers = 1 / (1 + errors / (4 * np.median(errors) + 1e-6))
    return fitted, errors, inliers


@cache
def _layout() -> tuple[NDArray[np.bool_], Floats, Floats]:
    """The cells on the ear, each cell's monomials by rising degree, and the ear's depth."""
    sides = zip(REACH, _CELLS, strict=True)
    u, v = np.meshgrid(*(reach * ((2 * np.arange(n) + 1) / n - 1) for reach, n in sides))
    outline = ((OUTLINE / REACH + 1) / 2 * VIEW_SIZE).astype(np.int32)
    ear = _in_cells(cv2.fillPoly(np.zeros(VIEW_SIZE[::-1], np.float32), [outline], (1,))) > 0.3
    # The cheek joins the ear, so no print's edge can lie between them. Behind the ear one could.
    on_ear = ear | ((u > 0) & (u < 0.62) & (np.abs(v) < 0.8))
    terms = [u**power * v ** (n - power) for n in range(_DEGREE + 1) for power in range(n + 1)]
    picture = np.fromfile(Path(__file__).with_name("relief.png"), np.uint8)
    relief = np.asarray(cv2.imdecode(picture, cv2.IMREAD_GRAYSCALE), np.float32) / 64
    return on_ear, np.dstack(terms), _blurred(_in_cells(relief), 1.2)[on_ear]  # as flow blurs it


@cache
def _waves() -> list[Floats]:
    """Paper bends about straight lines. For each direction, a basis of any profile along it."""
    on_ear, terms, _ = _layout()
    v, u = terms[on_ear][:, 1:3].T
    lines = (u * np.cos(angle) + v * np.sin(angle) for angle in np.arange(12) * np.pi / 12)
    spans = (np.interp(line, (line.min(), line.max()), (-1, 1)) for line in lines)
    return [np.polynomial.chebyshev.chebvander(span, 8)[:, _DEGREE + 1 :] for span in spans]


def _warped(view: Grey, flow: Floats) -> Grey:
    places = (_PIXELS + flow).astype(np.float32)
    return np.asarray(
        cv2.remap(view, places[..., 0], places[..., 1], cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
    )


def _in_cells(values: NDArray[Any]) -> Floats:
    return np.asarray(cv2.resize(values, _CELLS, interpolation=cv2.INTER_AREA))


def _blurred(values: Floats, spread: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(values, (0, 0), spread))
