"""The CMC, DET and score plots of one evaluation, or of several overlaid."""

from collections.abc import Callable, Mapping
from statistics import NormalDist

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from earmark.evaluation.metrics import GRID
from earmark.evaluation.results import Evaluation

Named = Mapping[str, Evaluation]
Plots = dict[str, Callable[[Axes, Evaluation, str], None]]  # by title

_DET_TICKS = (0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8)


def plots_of(evaluations: Named) -> Plots:
    ranked = all(own.cmc for own in evaluations.values())
    plots: Plots = {"Cumulative match characteristic (CMC)": _draw_cmc} if ranked else {}
    return plots | {
        "Detection error trade-off (DET)": _draw_det,
        "Scores of pairs of photos": _draw_scores,
    }


def figure(evaluations: Named, plots: Plots) -> Figure:
    """The plots, side by side."""
    drawn = Figure(figsize=(5.2 * len(plots), 4), layout="constrained")
    for place, (title, draw) in enumerate(plots.items(), 1):
        axes = drawn.add_subplot(1, len(plots), place, title=title)
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        for name, evaluation in evaluations.items():
            # Matplotlib reads text between dollars as a formula, and hides a leading underscore.
            label = " " + name.replace("$", r"\$") if len(evaluations) > 1 else ""
            draw(axes, evaluation, label)
        if axes.get_legend_handles_labels()[1]:
            axes.legend(frameon=False)
    return drawn


def _draw_cmc(axes: Axes, evaluation: Evaluation, label: str) -> None:
    axes.plot(range(1, len(evaluation.cmc) + 1), evaluation.cmc, label=label)
    axes.set(xlabel="Rank", ylabel="Probes identified")
    axes.set_ylim(top=1.005, auto=None)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _draw_det(axes: Axes, evaluation: Evaluation, label: str) -> None:
    # On normal-deviate axes, normally distributed scores give a straight line.
    probit = np.vectorize(NormalDist().inv_cdf)
    axes.plot(*probit(np.clip(evaluation.pairs.curve(), 1e-6, 1 - 1e-6)), label=label)
    ticks, labels = probit(_DET_TICKS), [f"{tick * 100:g}%" for tick in _DET_TICKS]
    axes.set_xticks(ticks, labels)
    axes.set_yticks(ticks, labels)
    limits = ticks[0], probit(0.9)
    axes.set(xlabel="False match rate", ylabel="False non-match rate", xlim=limits, ylim=limits)


def _draw_scores(axes: Axes, evaluation: Evaluation, label: str) -> None:
    pairs = evaluation.pairs
    floors = np.concatenate([[-1], pairs.thresholds]).clip(-1, 1)
    for kind, counts in (("Same person", pairs.genuine), ("Different people", pairs.impostor)):
        shares, _ = np.histogram(floors, GRID, weights=counts.sum(0) / counts.sum())
        named = f"{kind},{label}" if label else kind
        axes.stairs(shares, GRID, fill=not label, alpha=1 if label else 0.6, label=named)
    axes.set(xlabel="Score", ylabel="Share of pairs", xlim=(-0.6, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
