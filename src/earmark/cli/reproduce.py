"""The `reproduce` commands."""

import json
import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from earmark.cli.options import json_option, model_option
from earmark.cli.parsing import PATH, Command, Group, command
from earmark.cli.research import device_option
from earmark.cli.terminal import Terminal, show_table, warn
from earmark.experiments.catalogue import EXPERIMENTS
from earmark.extras import require_extra
from earmark.recognition.model import Model

if TYPE_CHECKING:
    from earmark.experiments.findings import Findings

_OUT = Path("runs/papers")
_data_argument = click.argument(
    "data", type=PATH, nargs=-1, required=True, help="AMI, AWE, EarVN1.0, or any data set."
)

app = Group(help="Run an experiment from the papers.")


@app.command()
@click.argument("data", type=PATH, nargs=-1, required=True, help="AWE, EarVN1.0, or any data set.")
@model_option
@click.option(
    "--out", type=PATH, default=Path("runs/tampering"), help="For the JSON and the plots."
)
@click.option("--seed", type=click.IntRange(0), default=0, help="Seeds the split and the attack.")
@json_option
def tampering(data: Sequence[Path], model: str | None, out: Path, seed: int, as_json: bool) -> None:
    """EARNet's Table 3: Rank-1 before and after tampering, with and without protection."""
    from earmark.experiments.tampering import plot, table, tampering

    logging.getLogger("earmark.advice").disabled = True  # a scratch gallery needs no backup
    loaded, results = Model.load(model), []
    with Terminal().command() as terminal:
        for folder in data:
            results.append(result := tampering(folder, loaded, seed=seed, progress=terminal))
            out.mkdir(parents=True, exist_ok=True)
            (out / f"{result.dataset}.json").write_text(json.dumps(asdict(result)) + "\n")
            plot(result, out / f"{result.dataset}.png")
            extent = f"{result.templates:,} templates, {result.probes:,} probes"
            Terminal(as_json).result(
                asdict(result), f"{result.dataset}, {result.method}. {extent}."
            )
        if not as_json:
            show_table(table(results))
        warn(f"Wrote the JSON and the CMC curves to {out}")


@app.command()
@_data_argument
@model_option
@click.option("--repeats", type=click.IntRange(1), default=10, help="How many 8:1:1 splits.")
@click.option("--out", type=PATH, default=_OUT, help="For the JSON, tables and charts.")
@json_option
def closed_set(
    data: Sequence[Path], model: str | None, repeats: int, out: Path, as_json: bool
) -> None:
    """A finished model under the papers' protocol: training photos are enrolled."""
    from earmark.experiments.closed_set import closed_set
    from earmark.experiments.reports import write_report

    loaded = Model.load(model)
    with Terminal().command() as terminal:
        for folder in data:
            findings = closed_set(folder, loaded, repeats=repeats, progress=terminal)
            write_report(findings, out)
            _show(findings, out, as_json)


def _show(findings: Findings, out: Path, as_json: bool) -> None:
    Terminal(as_json).result(asdict(findings), findings.summary)
    if not as_json:
        show_table(findings.table())
    warn(f"Wrote the JSON, the table and the chart to {out}")


@command()
@_data_argument
@click.option(
    "--budget", default="", help="Such as epochs=20,size=64,repeats=2. Default: the full schedule."
)
@click.option(
    "--pretrain-on",
    type=PATH,
    metavar="DATA",
    help="For a network at its best: ears, such as EarVN1.0.",
)
@click.option(
    "--align", is_flag=True, help="Give the network ears that are upright and face right."
)
@click.option("--estimate", is_flag=True, help="Only say how long it would take.")
@click.option(
    "--out",
    type=PATH,
    default=_OUT,
    help="For the runs, JSON, tables and charts. Repeat to resume.",
)
@device_option
@json_option
@click.pass_context
def _experiment(
    context: click.Context,
    data: Sequence[Path],
    budget: str,
    pretrain_on: Path | None,
    align: bool,
    estimate: bool,
    out: Path,
    device: str | None,
    as_json: bool,
) -> None:
    require_extra("train", "torch")
    from earmark.experiments.budget import Budget
    from earmark.experiments.reproduction import reproduce

    name, limits = str(context.info_name), Budget.parse(budget)
    with Terminal().command() as terminal:
        for findings in reproduce(
            name,
            data,
            out,
            limits,
            pretrain_on=pretrain_on,
            align=align,
            estimate_only=estimate,
            device=device,
            progress=terminal,
        ):
            _show(findings, out, as_json)


for _name, _known in EXPERIMENTS.items():
    app.add_command(Command(_name, None, _experiment.callback, _experiment.params, _known.title))
