"""Commands that train and evaluate models."""

import re
from collections.abc import Sequence
from pathlib import Path

import click

from earmark.cli.options import cropped_option, model_option
from earmark.cli.parsing import PATH, Values, command
from earmark.cli.terminal import Terminal, say
from earmark.errors import InputError
from earmark.evaluation.splits import Protocol
from earmark.recognition.model import Model

_DATA_HELP = "AMI, AWE, EarVN1.0, London, or a folder with one subfolder per person."
out_option = click.option(
    "--out", type=PATH, required=True, help="The run's folder. Repeat the command to resume."
)
device_option = click.option("--device", help="cpu or cuda. Default: cuda if present.")
settings_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="NAME=VALUE",
    help="Any other setting of the recipe.",
)
cache_option = click.option(
    "--cache",
    type=PATH,
    metavar="DIR",
    help="Where rendered people are kept. Default: the run's folder.",
)
_PROTOCOL_HELP = "Test on other people, or on other photos of the same people."


@command()
@out_option
@click.argument("data", type=PATH, required=False, help=f"{_DATA_HELP} A describer can do without.")
@click.option("--recipe", help="A TOML file of settings, or the name of a shipped recipe.")
@click.option("--backbone", help="cfdcnet, earnet, a timm model, or module:Class.")
@click.option("--head", help="margin or softmax.")
@click.option("--epochs", type=int, help="Passes over the training photos.")
@click.option("--protocol", type=Values(Protocol), help=_PROTOCOL_HELP)
@click.option("--seed", type=int, help="Seeds the split and the training.")
@settings_option
@click.option(
    "--from",
    "start",
    metavar="MODEL",
    help="Start from these weights: a file, `bundled` or `open`.",
)
@click.option(
    "--calibrate-on",
    type=PATH,
    multiple=True,
    metavar="DATA",
    help="More people to calibrate a describer's scores on.",
)
@click.option(
    "--report-on",
    type=PATH,
    multiple=True,
    metavar="DATA",
    help="Also measure the final model here, for its card.",
)
@click.option(
    "--locator", metavar="MODEL", help="Whose locator to use. Default: --from's, or bundled."
)
@click.option(
    "--detector/--no-detector", default=True, help="Include the locator, and with it its terms."
)
@cache_option
@device_option
def train(
    out: Path,
    data: Path | None,
    recipe: str | None,
    backbone: str | None,
    head: str | None,
    epochs: int | None,
    protocol: Protocol | None,
    seed: int | None,
    settings: Sequence[str],
    start: str | None,
    calibrate_on: Sequence[Path],
    report_on: Sequence[Path],
    locator: str | None,
    detector: bool,
    cache: Path | None,
    device: str | None,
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
        recipe, base.bundle if base else None, **parse_settings(settings) | overrides
    )
    with Terminal().command() as terminal:
        bundle = train(
            data,
            out,
            resolved,
            start=base,
            device=device,
            report_on=report_on,
            calibrate_on=calibrate_on,
            locator=Model.load(locator or start).bundle.locator if detector else None,
            cache=cache,
            progress=terminal,
        )
        say(f"Wrote {bundle}")


@command()
@out_option
@click.argument(
    "photos", type=PATH, required=False, help="AWE-W, or a folder with a boxes.csv like it."
)
@click.option("--crops", type=PATH, metavar="DATA", help="Real ear crops.")
@model_option
@settings_option
@cache_option
@device_option
def train_detector(
    out: Path,
    photos: Path | None,
    crops: Path | None,
    model: str | None,
    settings: Sequence[str],
    cache: Path | None,
    device: str | None,
) -> None:
    """Train an ear locator, and export a copy of a model with it inside.

    With no photos or crops, it learns from rendered people alone.
    """
    from earmark.training.locating.run import train_locator
    from earmark.training.recipes.locating import LocatorRecipe
    from earmark.training.recipes.schedule import parse_settings

    name = "locator" if photos or crops else "locator-open"
    recipe, base = LocatorRecipe.load(name, **parse_settings(settings)), Model.load(model)
    with Terminal().command() as terminal:
        bundle = train_locator(
            photos, crops, out, recipe, base, device=device, cache=cache, progress=terminal
        )
        say(f"Wrote {bundle}")


@command()
@click.argument("file", type=PATH, help="An ONNX network from images to embeddings.")
@click.option("--out", type=PATH, required=True, metavar="FILE", help="The bundle to write.")
@click.option(
    "--calibrate-on",
    type=PATH,
    multiple=True,
    required=True,
    metavar="DATA",
    help="Ten or more people whom it has not seen.",
)
@click.option(
    "--mean",
    default="0.485,0.456,0.406",
    help="Taken from each channel. On a scale of 0 to 1, or to 255.",
)
@click.option("--std", default="0.229,0.224,0.225", help="What each is then divided by.")
@click.option("--bgr", is_flag=True, help="It takes blue first.")
@click.option("--size", metavar="HEIGHTxWIDTH", help="If the graph leaves it open.")
@click.option(
    "--trained-on", type=PATH, multiple=True, metavar="DATA", help="So that evaluate leaves it out."
)
@click.option("--locator", metavar="MODEL", help="Whose locator to use. Default: bundled.")
@cropped_option
def import_model(
    file: Path,
    out: Path,
    calibrate_on: Sequence[Path],
    mean: str,
    std: str,
    bgr: bool,
    size: str | None,
    trained_on: Sequence[Path],
    locator: str | None,
    cropped: bool,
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
            trained_on=trained_on,
            locator=locator,
            cropped=cropped,
            progress=terminal,
        )
        say(f"Wrote {out}, whose network gets {'BGR' if bgr else 'RGB'} less {mean}, over {std}")


@command()
@click.argument("photos", nargs=-1, required=True, help="Photos of ears.")
@click.option(
    "--out",
    type=PATH,
    default=Path("explanation.png"),
    metavar="FILE",
    help="The picture to write.",
)
@click.option(
    "--model",
    "models",
    type=PATH,
    multiple=True,
    metavar="RUN",
    help="A run's folder or a bundle; several go side by side. Default: the bundled model.",
)
@click.option("--pair", is_flag=True, help="Show why two ears are alike.")
@cropped_option
def explain(
    photos: Sequence[str], out: Path, models: Sequence[Path], pair: bool, cropped: bool
) -> None:
    """Draw what networks go by: Grad-CAM maps, or the points at which a pair matches."""
    from earmark.training.explaining.explanations import draw_explanations

    if any(out.resolve() == Path(photo).resolve() for photo in photos):
        raise InputError(f"{out} is one of the photos")
    draw_explanations(photos, models or [None], out, pair=pair, cropped=cropped)
    say(f"Wrote {out}")
