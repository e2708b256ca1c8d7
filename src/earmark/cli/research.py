"""Commands that train and evaluate models."""

from pathlib import Path
from typing import Annotated

import typer

from earmark.cli.options import AsJson, Cropped, ModelFile
from earmark.cli.terminal import Terminal, say, show_table, warn
from earmark.errors import InputError
from earmark.evaluation.splits import Protocol
from earmark.recognition.model import Model

Data = Annotated[
    Path, typer.Argument(help="AMI, AWE, EarVN1.0, or a folder with one subfolder per person.")
]
Out = Annotated[Path, typer.Option(help="The run's folder. Repeat the command to resume.")]
Device = Annotated[str | None, typer.Option(help="cpu or cuda. Default: cuda if present.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Any other setting of the recipe."),
]
_SHAPE = ("backbone", "height", "width", "aligner_steps", "partner")  # as a starting model has
_PROTOCOL_HELP = "Test on other people, or on other photos of the same people."


def train(
    data: Data,
    out: Out,
    recipe: Annotated[
        str | None, typer.Option(help="A TOML file of settings, or the name of a shipped recipe.")
    ] = None,
    backbone: Annotated[
        str | None, typer.Option(help="cfdcnet, earnet or any timm model name.")
    ] = None,
    head: Annotated[str | None, typer.Option(help="margin or softmax.")] = None,
    epochs: Annotated[int | None, typer.Option(help="Passes over the training photos.")] = None,
    protocol: Annotated[Protocol | None, typer.Option(help=_PROTOCOL_HELP)] = None,
    seed: Annotated[int | None, typer.Option(help="Seeds the split and the training.")] = None,
    settings: Settings = None,
    start: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="MODEL", help="Start from this file's weights, or `bundled`."
        ),
    ] = None,
    report_on: Annotated[
        list[Path] | None,
        typer.Option(metavar="DATA", help="Also measure the final model here, for its card."),
    ] = None,
    detector: Annotated[
        bool, typer.Option(help="Include the bundled detector, and with it its terms.")
    ] = True,
    device: Device = None,
) -> None:
    """Train an ear network and export it as a model bundle."""
    from earmark.training.recipe import Recipe, parse_settings
    from earmark.training.run import train

    named = {"backbone": backbone, "head": head, "epochs": epochs, "seed": seed}
    named["protocol"] = protocol and protocol.value
    overrides = {name: value for name, value in named.items() if value is not None}
    base = Model.load(None if start == "bundled" else start) if start else None
    shape = base.bundle.config if base and not recipe else {}
    inherited = {name: shape[name] for name in _SHAPE if name in shape}
    resolved = Recipe.load(recipe, **inherited | parse_settings(settings or []) | overrides)
    with Terminal().command() as terminal:
        bundle = train(
            data,
            out,
            resolved,
            start=base,
            device=device,
            report_on=report_on or (),
            detector=Model.load().bundle.detector if detector else None,
            progress=terminal,
        )
        say(f"Wrote {bundle}")


def train_detector(
    photos: Annotated[Path, typer.Argument(help="AWE-W, or a folder with a boxes.csv like it.")],
    crops: Annotated[Path, typer.Option(metavar="DATA", help="Ear crops to paste into scenes.")],
    out: Out,
    model: ModelFile = None,
    settings: Settings = None,
    device: Device = None,
) -> None:
    """Train an ear detector, and export a copy of a model with it inside."""
    from earmark.training.detection.run import train_detector
    from earmark.training.recipe import Recipe, parse_settings

    recipe, base = Recipe.load("detector", **parse_settings(settings or [])), Model.load(model)
    with Terminal().command() as terminal:
        bundle = train_detector(photos, crops, out, recipe, base, device=device, progress=terminal)
        say(f"Wrote {bundle}")


def evaluate(
    data: Data,
    model: ModelFile = None,
    protocol: Annotated[Protocol, typer.Option(help=_PROTOCOL_HELP)] = Protocol.UNSEEN_PEOPLE,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the split and the intervals.")] = 0,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write an HTML report with plots.")
    ] = None,
    cropped: Cropped = False,
    as_json: AsJson = False,
) -> None:
    """Measure a model's accuracy on a data set."""
    from earmark.evaluation.evaluate import evaluate

    # Not a JSON terminal, so that a bad photo never adds a line to the one object printed.
    with Terminal().command() as terminal:
        found = evaluate(
            data,
            Model.load(model),
            protocol=protocol,
            seed=seed,
            cropped=cropped,
            progress=terminal,
        )
        Terminal(as_json).result(found.to_json(), found.summary)
        for table in () if as_json else found.tables():
            show_table(table)
        if report:
            from earmark.evaluation.report import html_report

            report.parent.mkdir(parents=True, exist_ok=True)
            report.write_text(html_report(found), encoding="utf-8", errors="replace")
            warn(f"Wrote {report}")


def explain(
    photos: Annotated[list[str], typer.Argument(help="Photos of ears.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The picture to write.")] = Path(
        "explanation.png"
    ),
    models: Annotated[
        list[Path] | None,
        typer.Option(
            "--model",
            metavar="RUN",
            help="A run's folder or a bundle; several go side by side. Default: the bundled model.",
        ),
    ] = None,
    pair: Annotated[bool, typer.Option("--pair", help="Show why two ears are alike.")] = False,
    cropped: Cropped = False,
) -> None:
    """Draw Grad-CAM maps of what networks go by."""
    from earmark.training.explanation import draw_explanations

    if any(out.resolve() == Path(photo).resolve() for photo in photos):
        raise InputError(f"{out} is one of the photos")
    draw_explanations(photos, models or [None], out, pair=pair, cropped=cropped)
    say(f"Wrote {out}")
