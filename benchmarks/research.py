"""Training and evaluation, on 300 rendered crops."""

from argparse import Namespace
from pathlib import Path

from benchmarks import people as rendered
from benchmarks.timing import INTERFACES, command, heading, row, timed
from earmark.evaluation.evaluate import evaluate
from earmark.training.recipes.classification import Recipe
from earmark.training.run import train


def main(scratch: Path, options: Namespace) -> None:
    people = scratch / "people"
    for person in range(30):
        (people / str(person)).mkdir(parents=True)
        for photo in range(10):
            rendered.crop(person, photo).save(people / f"{person}/{photo}.jpg")
    heading("300 crops", *INTERFACES[:2])
    row(
        "evaluate",
        timed(lambda: evaluate(people, cropped=True)),
        command("evaluate", people, "--cropped"),
    )
    settings = "--epochs=1", "--set=pretrained=false", "--no-detector"
    row(
        "train for an epoch, and export",
        timed(lambda: train(people, scratch / "a", Recipe(epochs=1, pretrained=False))),
        command("train", people, "--out", scratch / "b", *settings),
    )
