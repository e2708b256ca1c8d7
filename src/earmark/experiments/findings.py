"""What an experiment measured, beside what its paper claims."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from statistics import mean, stdev
from typing import Any, Self

import numpy as np

from earmark.evaluation.metrics import Floats, cmc_auc

_MEASURES = {"rank1": "Rank-1", "rank5": "Rank-5", "cmc_auc": "AUC"}
_WHOSE = ("claimed", "measured")


@dataclass(frozen=True)
class Finding:
    label: str
    claimed: dict[str, float]  # in percent, as is `measured`
    measured: dict[str, list[float]]  # one value a run
    cmc: list[float]  # the mean curve
    probes: int
    multiply_adds: int | None  # at the full input size

    @classmethod
    def of(
        cls, label: str, claim: Sequence[float], runs: list[dict[str, Any]], counted: int | None
    ) -> Self:
        claimed = dict(zip(_MEASURES, claim, strict=False))
        if not runs:
            return cls(label, claimed, {}, [], 0, None)
        curves = np.array([run["cmc"] for run in runs])
        shares = curves[:, 0], curves[:, :5][:, -1], np.array(list(map(cmc_auc, curves)))
        measured = {name: (100 * own).tolist() for name, own in zip(_MEASURES, shares, strict=True)}
        return cls(label, claimed, measured, curves.mean(0).tolist(), runs[0]["probes"], counted)

    def cells(self) -> list[str]:
        cells = [self.label]
        for name in _MEASURES:
            values = self.measured.get(name, [])
            spread = f" ± {stdev(values):.1f}" if len(values) > 1 else ""
            cells.append(f"{self.claimed[name]:.2f}" if name in self.claimed else "–")
            cells.append(f"{mean(values):.1f}{spread}" if values else "–")
        return cells + ([f"{self.multiply_adds / 1e6:,.0f}"] if self.multiply_adds else [])


@dataclass(frozen=True)
class Findings:
    experiment: str
    title: str
    dataset: str
    ran: dict[str, int]  # epochs, size and repeats
    in_full: dict[str, int]
    rows: list[Finding]

    @property
    def summary(self) -> str:
        ran = ", ".join(
            f"{name} {value}"
            + (f" (in full {full})" if (full := self.in_full[name]) != value else "")
            for name, value in self.ran.items()
        )
        return f"{self.title}. On {self.dataset}: {ran}. In percent; ± is a standard deviation."

    def table(self) -> list[list[str]]:
        headings = ["", *(f"{name}, {whose}" for name in _MEASURES.values() for whose in _WHOSE)]
        if self.rows[0].multiply_adds:
            headings.append(f"Million multiply-adds at {self.in_full['size']} pixels")
        return [headings, *(row.cells() for row in self.rows)]


def plot_cmc(curves: Mapping[str, Floats], title: str, file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    # Curves that coincide stay visible, as later ones are thinner and broken.
    styles = cycle([("-", 3), ("--", 2), ("-.", 1.5), (":", 1.5)])
    for (label, curve), (style, width) in zip(curves.items(), styles, strict=False):
        axes.plot(range(1, len(curve) + 1), 100 * curve, style, linewidth=width, label=label)
    axes.set(xlabel="Rank", ylabel="Identified (%)", ylim=(0, 101))
    axes.set_title(title, parse_math=False)
    axes.legend()
    figure.savefig(file, dpi=150)
