"""The `reproduce` commands."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from earmark.cli.options import AsJson, ModelFile
from earmark.cli.research import Device
from earmark.cli.terminal import Terminal, show_table, warn
from earmark.experiments.catalogue import EXPERIMENTS
from earmark.extras import require_extra
from earmark.recognition.model import Model

app = typer.Typer(no_args_is_help=True, help="Run an experiment from the papers.")


@app.command()
def tampering(
    data: Annotated[list[Path], typer.Argument(help="AWE, EarVN1.0, or any data set.")],
    model: ModelFile = None,
    out: Annotated[Path, typer.Option(help="For the JSON and the plots.")] = Path("runs/tampering"),
    seed: Annotated[int, typer.Option(min=0, help="Seeds the split and the attack.")] = 0,
    as_json: AsJson = False,
) -> None:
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


def _experiment(
    context: typer.Context,
    data: Annotated[list[Path], typer.Argument(help="AMI, AWE, EarVN1.0, or any data set.")],
    budget: Annotated[
        str, typer.Option(help="Such as epochs=20,size=64,repeats=2. Default: the full schedule.")
    ] = "",
    pretrain_on: Annotated[
        Path | None,
        typer.Option(metavar="DATA", help="For a network at its best: ears, such as EarVN1.0."),
    ] = None,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Only say how long it would take.")
    ] = False,
    out: Annotated[
        Path, typer.Option(help="For the runs, JSON, tables and plots. Repeat to resume.")
    ] = Path("runs/papers"),
    device: Device = None,
    as_json: AsJson = False,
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
            estimate_only=estimate,
            device=device,
            progress=terminal,
        ):
            Terminal(as_json).result(asdict(findings), findings.summary)
            if not as_json:
                show_table(findings.table())
            warn(f"Wrote the JSON, the table and the CMC curves to {out}")


for _name, _known in EXPERIMENTS.items():
    app.command(_name, help=_known.title)(_experiment)
