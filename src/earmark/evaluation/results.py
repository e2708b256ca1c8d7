"""What an evaluation found, and how several models differ."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from earmark.evaluation.groups import HEADINGS, Group
from earmark.evaluation.intervals import Estimate
from earmark.evaluation.measures import LABELS
from earmark.evaluation.metrics import PairCounts
from earmark.evaluation.pairs import Scores
from earmark.evaluation.robustness import FLAW_HEADINGS, FlawResult
from earmark.evaluation.verdict import Verdict

Table = list[tuple[str, ...]]  # it starts with its headings


@dataclass(frozen=True)
class Evaluation:
    dataset: str
    protocol: str
    method: str
    model_sha256: str
    seed: int
    people: int
    enrolled: int
    probes: int
    measures: dict[str, Estimate]
    promised: dict[str, float]  # the most that some of those measures should be
    pairs: PairCounts = field(repr=False)
    scores: Scores = field(repr=False)
    false_match_rate: float | None = None  # if one was chosen
    groups: list[Group] = field(default_factory=list)
    cmc: list[float] = field(default_factory=list)
    flaws: list[FlawResult] = field(default_factory=list)
    verdict: Verdict | None = None

    @property
    def summary(self) -> str:
        extent = (
            f"{self.people:,} people, {self.enrolled:,} enrolled photos, {self.probes:,} probes"
        )
        return f"{self.dataset}, {self.protocol}: {self.method}." + f" {extent}." * bool(
            self.people
        )

    def label(self, measure: str) -> str:
        rate = self.false_match_rate
        return LABELS[measure].replace("Defaults", f"At {100 * rate:g}%" if rate else "Defaults")

    def tables(self) -> list[Table]:
        """The measures and any groups and flaws."""
        measures: Table = [("Measure", "Observed", "95% interval", "Promised")]
        for name in filter(self.measures.__contains__, LABELS):
            promise = f"at most {100 * self.promised[name]:g}%" if name in self.promised else ""
            measures.append((self.label(name), *self.measures[name].percentages(), promise))
        groups = [HEADINGS, *(group.cells() for group in self.groups)]
        flaws = [FLAW_HEADINGS, *(flaw.cells() for flaw in self.flaws)]
        return [table for table in (measures, groups, flaws) if len(table) > 1]

    def to_json(self) -> dict[str, Any]:
        plain = {name: own for name, own in vars(self).items() if name not in ("pairs", "scores")}
        return plain | {
            "measures": {name: own.to_json() for name, own in self.measures.items()},
            "groups": list(map(asdict, self.groups)),
            "flaws": list(map(asdict, self.flaws)),
            "verdict": None if self.verdict is None else self.verdict.to_json(),
        }


@dataclass(frozen=True)
class ModelComparison:
    """Evaluations of the same photos, by each model's name. The first is the baseline."""

    evaluations: dict[str, Evaluation]

    @property
    def baseline(self) -> Evaluation:
        return next(iter(self.evaluations.values()))

    @property
    def differences(self) -> dict[str, dict[str, Estimate]]:
        """Each later model less the first, with intervals from the same resamples of people."""
        base = self.baseline.measures
        return {
            name: {key: own.less(base[key]) for key, own in found.measures.items() if key in base}
            for name, found in list(self.evaluations.items())[1:]
        }

    def save_scores(self, file: Path) -> list[Path]:
        """Several models' files are numbered from 1."""
        file.parent.mkdir(parents=True, exist_ok=True)
        written = []
        for number, own in enumerate(self.evaluations.values(), 1):
            numbered = file.with_stem(f"{file.stem}-{number}")
            written += own.scores.save(numbered if len(self.evaluations) > 1 else file)
        return written

    def tables(self) -> list[Table]:
        first, tables = next(iter(self.evaluations)), []
        for name, differences in self.differences.items():
            table: Table = [("Measure", first, name, "Difference", "95% interval, paired")]
            for key in filter(differences.__contains__, LABELS):
                both = (
                    self.evaluations[own].measures[key].percentages()[0] for own in (first, name)
                )
                table.append((self.baseline.label(key), *both, *differences[key].points()))
            tables.append(table)
        return tables

    def to_json(self) -> dict[str, Any]:
        return {
            "models": {name: own.to_json() for name, own in self.evaluations.items()},
            "differences": {
                name: {key: own.to_json() for key, own in differences.items()}
                for name, differences in self.differences.items()
            },
        }
