"""What an experiment measured, beside what its paper claims."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean, stdev
from typing import Any, Self

import numpy as np

from earmark.evaluation.metrics import cmc_auc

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
    learning_rates: list[float]  # one a run, if it trained

    @classmethod
    def of(
        cls, label: str, claim: Sequence[float], runs: list[dict[str, Any]], counted: int | None
    ) -> Self:
        claimed = dict(zip(_MEASURES, claim, strict=False))
        if not runs:
            return cls(label, claimed, {}, [], 0, None, [])
        curves = np.array([run["cmc"] for run in runs])
        shares = curves[:, 0], curves[:, :5][:, -1], np.array(list(map(cmc_auc, curves)))
        measured = {name: (100 * own).tolist() for name, own in zip(_MEASURES, shares, strict=True)}
        rates = [run["config"]["learning_rate"] for run in runs if "config" in run]
        curve = curves.mean(0).tolist()
        return cls(label, claimed, measured, curve, runs[0]["probes"], counted, rates)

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
    ran: dict[str, Any]  # in a budget's terms
    in_full: dict[str, int]
    rows: list[Finding]

    @property
    def summary(self) -> str:
        ran = ", ".join(
            f"{name} {value}"
            + (f" (in full {full})" if (full := self.in_full.get(name, value)) != value else "")
            for name, value in self.ran.items()
        )
        return f"{self.title}. On {self.dataset}: {ran}. In percent; ± is a standard deviation."

    def table(self) -> list[list[str]]:
        headings = ["", *(f"{name}, {whose}" for name in _MEASURES.values() for whose in _WHOSE)]
        if self.rows[0].multiply_adds:
            headings.append(f"Million multiply-adds at {self.in_full['size']} pixels")
        return [headings, *(row.cells() for row in self.rows)]
