"""Commands that train and evaluate models."""

import re
from pathlib import Path
from typing import Annotated

import typer

from earmark.cli.options import Cropped, ModelFile
from earmark.cli.terminal import Terminal, say
from earmark.errors import InputError
from earmark.evaluation.splits import Protocol
from earmark.recognition.model import Model

_DATA_HELP = "AMI, AWE, EarVN1.0, London, or a folder with one subfolder per person."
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
        str | None, typer.Option(help="cfdcnet, earnet, a timm model, or module:Class.")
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


def import_model(
    file: Annotated[Path, typer.Argument(help="An ONNX network from images to embeddings.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The bundle to write.")],
    calibrate_on: Annotated[
        list[Path], typer.Option(metavar="DATA", help="Ten or more people whom it has not seen.")
    ],
    mean: Annotated[
        str, typer.Option(help="Taken from each channel. On a scale of 0 to 1, or to 255.")
    ] = "0.485,0.456,0.406",
    std: Annotated[str, typer.Option(help="What each is then divided by.")] = "0.229,0.224,0.225",
    bgr: Annotated[bool, typer.Option("--bgr", help="It takes blue first.")] = False,
    size: Annotated[
        str | None, typer.Option(metavar="HEIGHTxWIDTH", help="If the graph leaves it open.")
    ] = None,
    trained_on: Annotated[
        list[Path] | None, typer.Option(metavar="DATA", help="So that evaluate leaves it out.")
    ] = None,
    locator: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Whose locator to use. Default: bundled.")
    ] = None,
    cropped: Cropped = False,
) -> None:
    """Make a calibrated bundle from your own ONNX network."""
    from earmark.training.export.importing import Preprocessing, import_model

    try:
        means, stds = (
            [float(own) for own in re.split("[, ]+", text.strip("[]() "))] for text in (mean, std)
        )
        sides = [int(own) for own in re.split("[xX×,]", size, maxsplit=1)] if size else None
    except ValueError:
        raise InputError("write --mean and --std as 0.5,0.5,0.5, and --size as 224x160") from None
    preprocessing = Preprocessing(means, stds, bgr, (sides[0], sides[-1]) if sides else None)
    with Terminal().command() as terminal:
        import_model(
            file,
            out,
            calibrate_on,
            preprocessing,
            trained_on=trained_on or (),
            locator=locator,
            cropped=cropped,
            progress=terminal,
        )
        say(f"Wrote {out}, whose network gets {'BGR' if bgr else 'RGB'} less {mean}, over {std}")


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
