"""A rough first pass for many probes. It drops only scores that cannot reach their floor."""

from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from earmark.recognition.runtime import Graph
from earmark.recognition.templates import Probes, Rows, Scores

# The processor's fastest product adds pairs in 16 bits, and 2 × 255 × 64 just fits.
_SHRINK = np.float32(64 / 127)
_ROUNDING = 1e-4
_MOST_PASSING = 1 / 16  # beyond this share of the pairs, scoring them all is quicker


@cache
def _products() -> Graph:
    """weight × (row · probe), for rows that are offset by 128."""
    return Graph(Path(__file__).with_suffix(".onnx").read_bytes())


class Screen:
    def __init__(self, probes: Probes) -> None:
        shrunk = probes.rows * _SHRINK
        rounded = np.rint(shrunk)
        self._columns = rounded.T.astype(np.int8, order="C")
        self._inverses = probes.inverses / _SHRINK
        # By Cauchy-Schwarz, rounding moves no cosine further than this.
        self._slack = np.linalg.norm(shrunk - rounded, axis=1) * self._inverses + _ROUNDING

    def passing(self, rows: Rows, inverses: Scores, floor: Scores) -> NDArray[np.intp] | None:
        """Flat places in (rows, probes), or None if the floor is too low to rule out much."""
        if (bars := floor - self._slack).min() <= 0:
            return None
        products = _products()(rows.view(np.uint8) ^ 128, self._columns, self._inverses / bars)
        places = np.flatnonzero(products >= 1 / inverses[:, None])
        return places if len(places) <= _MOST_PASSING * products.size else None
