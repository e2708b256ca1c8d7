"""An evaluation as one HTML page that needs no other file."""

import io
from base64 import b64encode
from collections.abc import Callable
from html import escape
from statistics import NormalDist

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from earmark.evaluation.evaluate import Evaluation
from earmark.evaluation.metrics import GRID

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; max-width: 62rem; margin: 2rem auto;
       padding: 0 1rem }
main { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(26rem, 100%), 1fr));
       gap: 1.5rem; align-items: start }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .5rem; border-bottom: 1px solid #dde2e8; text-align: right }
th:first-child, td:first-child { text-align: left }
img { width: 100% }
footer { color: #566070; font-size: 14px; overflow-wrap: anywhere }
"""
_DET_TICKS = (0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8)


def html_report(evaluation: Evaluation) -> str:
    title = escape(f"Earmark on {evaluation.dataset}")
    measures, *groups = map(_table, evaluation.tables())
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{_STYLE}</style>
<h1>{title}</h1>
<p>{escape(evaluation.summary)}</p>
<main>
{measures}
{_plot("Cumulative match characteristic (CMC)", _draw_cmc, evaluation)}
{_plot("Detection error trade-off (DET)", _draw_det, evaluation)}
{_plot("Scores of pairs of photos", _draw_scores, evaluation)}
{"".join(groups)}
</main>
<footer>
<p>Intervals resample people. Open-set and naming rates enrol half of the people at a time.
FMR is the false match rate, TAR the true accept rate, and FPIR the share of strangers' searches
that name somebody.</p>
<p>Model {evaluation.model_sha256}, seed {evaluation.seed}.</p>
</footer>
</html>
"""


def _table(rows: list[tuple[str, ...]]) -> str:
    def line(cells: tuple[str, ...], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>\n"

    return f"<table>\n{line(rows[0], 'th')}{''.join(line(row, 'td') for row in rows[1:])}</table>"


def _plot(title: str, draw: Callable[[Axes, Evaluation], None], evaluation: Evaluation) -> str:
    figure = Figure(figsize=(5.2, 4), layout="constrained")
    axes = figure.add_subplot(title=title)
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    draw(axes, evaluation)
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return (
        f'<img alt="{title}" src="data:image/svg+xml;base64,{b64encode(svg.getvalue()).decode()}">'
    )


def _draw_cmc(axes: Axes, evaluation: Evaluation) -> None:
    axes.plot(range(1, len(evaluation.cmc) + 1), evaluation.cmc)
    axes.set(xlabel="Rank", ylabel="Probes identified")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


def _draw_det(axes: Axes, evaluation: Evaluation) -> None:
    # On normal-deviate axes, normally distributed scores give a straight line.
    probit = np.vectorize(NormalDist().inv_cdf)
    axes.plot(*probit(np.clip(evaluation.pairs.curve(), 1e-6, 1 - 1e-6)))
    ticks, labels = probit(_DET_TICKS), [f"{tick * 100:g}%" for tick in _DET_TICKS]
    axes.set_xticks(ticks, labels)
    axes.set_yticks(ticks, labels)
    limits = ticks[0], probit(0.9)
    axes.set(xlabel="False match rate", ylabel="False non-match rate", xlim=limits, ylim=limits)


def _draw_scores(axes: Axes, evaluation: Evaluation) -> None:
    pairs = evaluation.pairs
    floors = np.append(-1, pairs.thresholds).clip(-1, 1)
    for label, counts in (("Same person", pairs.genuine), ("Different people", pairs.impostor)):
        shares, _ = np.histogram(floors, GRID, weights=counts.sum(0) / counts.sum())
        axes.stairs(shares, GRID, fill=True, alpha=0.6, label=label)
    axes.set(xlabel="Cosine", ylabel="Share of pairs", xlim=(-0.6, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False)
