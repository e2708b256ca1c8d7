"""Commands that train and evaluate models."""

from pathlib import Path
from typing import Annotated

import typer

from earmark.cli.options import AsJson, Cropped, ModelFile
from earmark.cli.terminal import Terminal, say, show_table, warn
from earmark.errors import InputError
from earmark.evaluation.splits import Protocol
from earmark.recognition.model import Model

_DATA_HELP = "AMI, AWE, EarVN1.0, London, or a folder with one subfolder per person."
Data = Annotated[Path, typer.Argument(help=_DATA_HELP)]
Out = Annotated[Path, typer.Option(help="The run's folder. Repeat the command to resume.")]
Device = Annotated[str | None, typer.Option(help="cpu or cuda. Default: cuda if present.")]
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Any other setting of the recipe."),
]
Cache = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where rendered people are kept. Default: the run's folder."),
]
_PROTOCOL_HELP = "Test on other people, or on other photos of the same people."


def train(
    out: Out,
    data: Annotated[
        Path | None, typer.Argument(help=f"{_DATA_HELP} A describer can do without.")
    ] = None,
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
            "--from", metavar="MODEL", help="Start from these weights: a file, `bundled` or `open`."
        ),
    ] = None,
    calibrate_on: Annotated[
        list[Path] | None,
        typer.Option(metavar="DATA", help="More people to calibrate a describer's scores on."),
    ] = None,
    report_on: Annotated[
        list[Path] | None,
        typer.Option(metavar="DATA", help="Also measure the final model here, for its card."),
    ] = None,
    locator: Annotated[
        str | None,
        typer.Option(metavar="MODEL", help="Whose locator to use. Default: --from's, or bundled."),
    ] = None,
    detector: Annotated[
        bool, typer.Option(help="Include the locator, and with it its terms.")
    ] = True,
    cache: Cache = None,
    device: Device = None,
) -> None:
    """Train an ear network and export it as a model bundle."""
    from earmark.training.recipes.loading import load_recipe
    from earmark.training.recipes.schedule import parse_settings
    from earmark.training.run import train

    named = {"backbone": backbone, "head": head, "epochs": epochs, "seed": seed}
    named["protocol"] = protocol and protocol.value
    overrides = {name: value for name, value in named.items() if value is not None}
    base = Model.load(start) if start else None
    resolved = load_recipe(
        recipe, base.bundle if base else None, **parse_settings(settings or []) | overrides
    )
    with Terminal().command() as terminal:
        bundle = train(
            data,
            out,
            resolved,
            start=base,
            device=device,
            report_on=report_on or (),
            calibrate_on=calibrate_on or (),
            locator=Model.load(locator or start).bundle.locator if detector else None,
            cache=cache,
            progress=terminal,
        )
        say(f"Wrote {bundle}")


def train_detector(
    out: Out,
    photos: Annotated[
        Path | None, typer.Argument(help="AWE-W, or a folder with a boxes.csv like it.")
    ] = None,
    crops: Annotated[Path | None, typer.Option(metavar="DATA", help="Real ear crops.")] = None,
    model: ModelFile = None,
    settings: Settings = None,
    cache: Cache = None,
    device: Device = None,
) -> None:
    """Train an ear locator, and export a copy of a model with it inside.

    With no photos or crops, it learns from rendered people alone.
    """
    from earmark.training.locating.run import train_locator
    from earmark.training.recipes.locating import LocatorRecipe
    from earmark.training.recipes.schedule import parse_settings

    name = "locator" if photos or crops else "locator-open"
    recipe, base = LocatorRecipe.load(name, **parse_settings(settings or [])), Model.load(model)
    with Terminal().command() as terminal:
        bundle = train_locator(
            photos, crops, out, recipe, base, device=device, cache=cache, progress=terminal
        )
        say(f"Wrote {bundle}")


def evaluate(
    data: Data,
    model: ModelFile = None,
    protocol: Annotated[Protocol, typer.Option(help=_PROTOCOL_HELP)] = Protocol.UNSEEN_PEOPLE,
    seed: Annotated[int, typer.Option(min=0, help="Seeds the split and the intervals.")] = 0,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write an HTML report with plots.")
    ] = None,
    flaws: Annotated[
        bool, typer.Option("--flaws", help="Also measure it on photos that share a flaw.")
    ] = False,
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
            flaws=flaws,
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
    """Draw what networks go by: Grad-CAM maps, or the points at which a pair matches."""
    from earmark.training.explaining.explanations import draw_explanations

    if any(out.resolve() == Path(photo).resolve() for photo in photos):
        raise InputError(f"{out} is one of the photos")
    draw_explanations(photos, models or [None], out, pair=pair, cropped=cropped)
    say(f"Wrote {out}")
