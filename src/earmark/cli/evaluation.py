"""Commands that measure models and sites, and that take in or give out a researcher's work."""

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path

import click

from earmark import evaluation
from earmark.cli.options import cropped_option, json_option, model_option, rate_option
from earmark.cli.parsing import PATH, Values, command
from earmark.cli.terminal import Terminal, count, say, show_table, warn
from earmark.errors import InputError
from earmark.evaluation import Embeddings, Folds, Lists, PairList, Verdict
from earmark.evaluation.embeddings import SUFFIXES, checked_file
from earmark.evaluation.evaluate import Data, System
from earmark.gallery.gallery import Gallery
from earmark.recognition.model import Model

_SOURCE = "FOLDER_OR_CSV"


class Protocol(StrEnum):
    UNSEEN_PEOPLE = evaluation.Protocol.UNSEEN_PEOPLE
    CLOSED_SET = evaluation.Protocol.CLOSED_SET
    SAME_EAR = evaluation.Ears.SAME
    OTHER_EAR = evaluation.Ears.OTHER


def _share(text: str) -> float:
    """From 95%, 95 or 0.95."""
    try:
        number = float(text.strip().removesuffix("%").replace(",", "."))
    except ValueError:
        raise click.BadParameter("write it as 95%") from None
    return number / 100 if "%" in text or number > 1 else number


@command()
@click.argument(
    "data",
    type=PATH,
    required=False,
    help="A known data set, a folder with a subfolder per person, or embeddings.",
)
@click.option("--enroll", type=PATH, metavar=_SOURCE, help="Photos to enrol, instead of DATA.")
@click.option(
    "--probes",
    type=PATH,
    metavar=_SOURCE,
    help="Photos to test, against --enroll or else your gallery.",
)
@click.option("--gallery", "folder", metavar="DIR", help="The gallery to test against.")
@rate_option
@click.option(
    "--target", type=_share, default="95%", metavar="SHARE", help="Of members' photos, to be named."
)
@click.option("--pairs", type=PATH, metavar="CSV", help="Pairs to compare: first,second,same.")
@click.option(
    "--model",
    "models",
    multiple=True,
    metavar="FILE",
    help="A bundle, bundled or open. Repeat to compare.",
)
@click.option(
    "--embeddings",
    type=PATH,
    multiple=True,
    metavar="FILE",
    help="Vectors made elsewhere, in a model's place.",
)
@click.option("--protocol", type=Values(Protocol), help="Default: unseen-people.")
@click.option(
    "--folds", type=click.IntRange(2), help="Make each photo a probe once, in so many folds."
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, help="Seeds the split and the intervals."
)
@click.option(
    "--report",
    type=PATH,
    metavar="FILE",
    help="An HTML report, or its plots as .pdf, .svg or .png.",
)
@click.option("--scores", type=PATH, metavar="FILE", help="Write every pair's score.")
@click.option("--flaws", is_flag=True, help="Also measure it on photos that share a flaw.")
@cropped_option
@json_option
def evaluate(
    data: Path | None,
    enroll: Path | None,
    probes: Path | None,
    folder: str | None,
    rate: float | None,
    target: float,
    pairs: Path | None,
    models: Sequence[str],
    embeddings: Sequence[Path],
    protocol: Protocol | None,
    folds: int | None,
    seed: int,
    report: Path | None,
    scores: Path | None,
    flaws: bool,
    cropped: bool,
    as_json: bool,
) -> None:
    """Tell whether recognition is good enough on your photos, or measure models on a data set."""
    if report:
        from earmark.evaluation.report import report_format, write_report

        report_format(report)
    if folder and data and not probes:
        data, probes = None, data
    if protocol and folds:
        raise InputError("give either --protocol or --folds")
    # Not a JSON terminal, so that a bad photo never adds a line to the one object printed.
    with Terminal().command() as terminal:
        if probes and not (enroll or data or pairs):
            if models or embeddings or protocol or folds or scores or flaws:
                raise InputError(
                    "a gallery has its own model and protocol; use --enroll for others"
                )
            with Gallery.open(folder) as gallery:
                verdict = evaluation.check_site(
                    gallery,
                    probes,
                    false_match_rate=rate,
                    target=target,
                    cropped=cropped,
                    progress=terminal,
                )
            if not as_json:
                _tell(verdict)
            Terminal(as_json).result({"verdict": verdict.to_json()}, None)
            if report:
                write_report(verdict, report)
                warn(f"Wrote {report}")
            return
        if folder:
            raise InputError("--gallery is tested with --probes alone")
        if data and data.suffix.lower() in SUFFIXES and data.is_file():
            embeddings, data = [data, *embeddings], None
        systems = _systems(models, embeddings)
        found = evaluation.compare_models(
            _data(data, enroll, probes, pairs, [*systems.values()]),
            systems,
            protocol=Folds(folds) if folds else (protocol or Protocol.UNSEEN_PEOPLE).value,
            seed=seed,
            cropped=cropped,
            flaws=flaws,
            false_match_rate=rate,
            target=target,
            progress=terminal,
        )
        shown = found if len(systems) > 1 else found.baseline
        if len(systems) == 1 and found.baseline.verdict is not None and not as_json:
            _tell(found.baseline.verdict)
            say("")
        Terminal(as_json).result(shown.to_json(), found.baseline.summary)
        for table in () if as_json else shown.tables():
            show_table(table)
        if report:
            write_report(found, report)
            warn(f"Wrote {report}")
        if scores:
            warn(f"Wrote {', '.join(map(str, found.save_scores(scores)))}")


@command()
@click.argument(
    "sources", type=PATH, nargs=-1, required=True, help="Photos, folders, data sets or lists."
)
@click.option(
    "--out", type=PATH, required=True, metavar="FILE", help="An .npz or .csv file to write."
)
@model_option
@cropped_option
def embed(sources: Sequence[Path], out: Path, model: str | None, cropped: bool) -> None:
    """Write each photo's global vector. The file is not encrypted."""
    if checked_file(out).resolve() in map(Path.resolve, sources):
        raise InputError(f"{out} is one of the sources")
    out.parent.mkdir(parents=True, exist_ok=True)
    with Terminal().command() as terminal:
        found = evaluation.embed(sources, Model.load(model), cropped=cropped, progress=terminal)
        found.save(out)
        say(f"Wrote {count(len(found.vectors), 'template')} to {out}")


def _systems(models: Sequence[str], embeddings: Sequence[Path]) -> dict[str, System]:
    names = [*models, *map(str, embeddings)] or ["bundled"]
    if len(set(names)) < len(names):
        raise InputError("a model is given twice")
    files = set(map(str, embeddings))
    return {name: Embeddings.load(name) if name in files else Model.load(name) for name in names}


def _data(
    data: Path | None,
    enroll: Path | None,
    probes: Path | None,
    pairs: Path | None,
    systems: Sequence[System],
) -> Data:
    match data, enroll, probes, pairs:
        case Path() as folder, None, None, None:
            return folder
        case (None, Path() as own, Path() as tested, None) | (
            Path() as own,
            None,
            Path() as tested,
            None,
        ):
            return Lists(own, tested)
        case None, None, None, Path() as listed:
            return PairList(listed)
        case None, None, None, None if isinstance(systems[0], Embeddings):
            return systems[0]
    raise InputError("give DATA, or --probes with --enroll or a gallery, or --pairs")


def _tell(verdict: Verdict) -> None:
    answer, *reasons = verdict.lines()
    say(answer, "green" if verdict else "yellow")
    for line in reasons:
        say(line)
    if verdict.failures:
        show_table(verdict.table())
