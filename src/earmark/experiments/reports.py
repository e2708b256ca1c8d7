"""The files that an experiment leaves for each data set."""

import json
from dataclasses import asdict
from pathlib import Path

from earmark.experiments.charts import plot_findings
from earmark.experiments.findings import Findings
from earmark.files import replace_file
from earmark.tables import markdown


def write_report(findings: Findings, out: Path) -> None:
    """The JSON, the table and the chart."""
    out.mkdir(parents=True, exist_ok=True)
    stem = f"{findings.experiment}-{findings.dataset}"
    replace_file(out / f"{stem}.json", json.dumps(asdict(findings)).encode() + b"\n")
    page = f"{findings.summary}\n\n{markdown(findings.table())}\n"
    replace_file(out / f"{stem}.md", page.encode())
    plot_findings(findings, out / f"{stem}.png")
