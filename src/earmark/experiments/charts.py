"""The charts of experiments."""

from collections.abc import Mapping
from itertools import cycle
from pathlib import Path
from textwrap import fill
from typing import TYPE_CHECKING

import numpy as np

from earmark.evaluation.metrics import Floats
from earmark.experiments.findings import Findings

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_cmc(curves: Mapping[str, Floats], title: str, file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 4), layout="constrained")
    _draw_cmc(axes := figure.subplots(), curves)
    axes.set_title(title, parse_math=False)
    axes.legend()
    figure.savefig(file, dpi=150)


def plot_findings(findings: Findings, file: Path) -> None:
    """Each run's Rank-1 beside its claim, and each row's mean CMC in the same colour."""
    from matplotlib.figure import Figure

    rows = [row for row in findings.rows if row.cmc]
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    firsts, curves = figure.subplots(1, 2)
    for place, row in enumerate(rows):
        runs = row.measured["rank1"]
        firsts.plot(runs, [place] * len(runs), "o", color=f"C{place}", alpha=0.7, clip_on=False)
        if "rank1" in row.claimed:
            firsts.plot(row.claimed["rank1"], place, "kx", clip_on=False)
    firsts.set_yticks(range(len(rows)), [row.label for row in rows])
    firsts.set(xlim=(0, 100), ylim=(len(rows) - 0.5, -0.5))
    firsts.set_xlabel("Rank-1 (%): a dot for each run, and × for the claim")
    firsts.grid(axis="x", alpha=0.3)
    _draw_cmc(curves, {row.label: np.array(row.cmc) for row in rows})
    ran = ", ".join(f"{name} {value}" for name, value in findings.ran.items())
    title = fill(f"{findings.experiment} on {findings.dataset}: {ran}", 100)
    figure.suptitle(title, parse_math=False)
    figure.savefig(file, dpi=100)


def _draw_cmc(axes: Axes, curves: Mapping[str, Floats]) -> None:
    # Curves that coincide stay visible, as later ones are thinner and broken.
    styles = cycle([("-", 3), ("--", 2), ("-.", 1.5), (":", 1.5)])
    for (label, curve), (style, width) in zip(curves.items(), styles, strict=False):
        axes.plot(range(1, len(curve) + 1), 100 * curve, style, linewidth=width, label=label)
    axes.set(xlabel="Rank", ylabel="Identified (%)", ylim=(0, 101))
