"""The `reproduce` commands."""

import json
import logging
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from earmark.cli.options import AsJson, ModelFile
from earmark.cli.terminal import Terminal, say, warn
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
        rows = table(results)
        width = max(len(label) for label, *_ in rows)
        for label, *cells in () if as_json else rows:
            say(label.ljust(width) + "".join(cell.rjust(20) for cell in cells))
        warn(f"Wrote the JSON and the CMC curves to {out}")
