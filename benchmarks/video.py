"""Accuracy, liveness and speed of `watch`: python -m benchmarks.video --cache DIR"""

import argparse
import logging
import os
import time
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks import clips
from earmark import Gallery, Model
from earmark.recognition.detections import main_ear
from earmark.video.opencv import cv2
from earmark.video.sources import in_file

MEASURES = ["members", "strangers", "turns", "prints", "speed"]


class Person(NamedTuple):
    subject: str
    photos: list  # to enrol
    poses: list[np.ndarray]  # of a whole turn
    least_turn: list[np.ndarray]  # the shortest part of it that has 15° or more


def rendered(options: argparse.Namespace) -> Iterator[Person]:
    for number in range(options.people):
        photos, frames = clips.rendered(options.cache, options.seed, number)
        poses, turns = list(map(clips.pixels, frames)), np.loadtxt(frames[0].with_name("turns.txt"))
        yield Person(str(number), photos, poses, poses[: np.argmax(turns - turns[0] >= 15) + 1])


def ami(options: argparse.Namespace) -> Iterator[Person]:
    for number, front in enumerate(sorted(options.ami.glob("*_front_*"))[: options.people]):
        views = "up", "down", "zoom", "left", "front", "right"
        files = [front.with_name(front.name.replace("front", view)) for view in views]
        poses = [clips.pixels(file, 480) for file in files[3:]]
        yield Person(str(number), files[:3], poses, poses[number % 2 :][:2])


def london(options: argparse.Namespace) -> Iterator[Person]:
    model = Model.load()

    def around_the_ear(file: Path) -> np.ndarray:
        x, y = main_ear(ears)[0].box[:2] if (ears := model.detect(file)) else (400, 400)
        return np.asarray(Image.open(file).crop((x - 120, y - 100, x + 200, y + 220)))

    for folder in sorted(options.london.glob("*/"))[: options.people]:
        views = "profile", "3quarter"
        poses = [around_the_ear(folder / f"neutral_right_{view}.jpg") for view in views]
        photos = [folder / f"smiling_right_{view}.jpg" for view in views]
        yield Person(folder.name, photos, poses, poses)


def share(label: str, outcomes: list[bool]) -> None:
    print(f"  {label}: {sum(outcomes)} of {len(outcomes)}, {np.mean(outcomes):.1%}", flush=True)


def members(gallery: Gallery, people: list[Person]) -> None:
    visits = {
        own.subject: list(gallery.watch(clips.filmed(own.poses, 16, seed), fps=8))
        for seed, own in enumerate(people)
        if own.subject in gallery.subjects()
    }
    named = {subject: {visit.subject for visit in own} for subject, own in visits.items()}
    share("members named within 2 s", [subject in own for subject, own in named.items()])
    share("named as another", [bool(own - {subject, None}) for subject, own in named.items()])
    share("taken as one visit", [len(own) == 1 for own in visits.values()])


def strangers(gallery: Gallery, people: list[Person]) -> None:
    """With no liveness, so that every one of them is searched for throughout."""
    turning = [(own.poses + own.poses[::-1]) * 4 for own in people[len(people) // 2 :]]
    films = (clips.filmed(poses, 90, seed) for seed, poses in enumerate(turning))
    named = [any(list(gallery.watch(film, fps=3, liveness=False))) for film in films]
    share("strangers named in 30 s", named)


def is_live(gallery: Gallery, frames: Iterator[np.ndarray], fps: float) -> bool:
    return any(visit.live for visit in gallery.watch(frames, fps=fps))


def turns(gallery: Gallery, people: list[Person]) -> None:
    films = (clips.filmed(own.least_turn, 10, seed) for seed, own in enumerate(people))
    share("least turns taken as live", [is_live(gallery, film, 5) for film in films])


def prints(gallery: Gallery, people: list[Person]) -> None:
    for place, kind in enumerate(clips.PRINTS):
        some = list(enumerate(people))[place :: len(clips.PRINTS)]
        films = (clips.printed(own.poses[0], kind, 16, seed) for seed, own in some)
        share(f"prints, {kind}, taken as live", [is_live(gallery, film, 4) for film in films])


def speed(gallery: Gallery, people: list[Person], minutes: int) -> None:
    """30 seconds of 720p, repeated. A member or a stranger is in view for 4 seconds of every 6."""
    nobody = [np.full((72, 128, 3), 128, np.uint8)] * 60
    visitors = people[:2] + people[-3:]
    frames = (chain(clips.filmed(own.poses + own.poses[::-1], 120), nobody) for own in visitors)
    file = clips.write(gallery.home / "door.mp4", chain(*frames), 30, (1280, 720))

    watcher, start, megabytes = gallery.watcher(), time.process_time(), []
    for repeat in range(2 * minutes):
        for now, photo in in_file(file):
            watcher.see(photo, 30 * repeat + now)
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        megabytes.append(round(pages * os.sysconf("SC_PAGE_SIZE") / 1e6))
    rate = 1800 * minutes / (time.process_time() - start)
    print(f"  720p: {rate:.0f} frames a CPU-second; MB after each 30 s: {megabytes}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, help="Measure rendered people, and keep them here.")
    parser.add_argument("--london", type=Path)
    parser.add_argument("--ami", type=Path)
    parser.add_argument("--people", type=int, default=100, help="The first half is enrolled.")
    parser.add_argument("--seed", type=int, default=901, help="Liveness was tuned on 900.")
    parser.add_argument("--measure", nargs="+", choices=MEASURES, default=MEASURES)
    parser.add_argument("--minutes", type=int, default=60, help="Of video, for speed and memory.")
    options = parser.parse_args()
    logging.getLogger("earmark.advice").disabled = True
    cv2.setNumThreads(1)
    for read, given in {rendered: options.cache, london: options.london, ami: options.ami}.items():
        if not given:
            continue
        print(read.__name__, flush=True)
        people = list(read(options))
        with TemporaryDirectory() as home, Gallery.open(home=home, create=True) as gallery:
            pairs = [
                (own.subject, photo) for own in people[: len(people) // 2] for photo in own.photos
            ]
            gallery.enroll_many(pairs, force=True)
            for measure in (members, turns, prints, strangers):
                if measure.__name__ in options.measure:
                    measure(gallery, people)
            if "speed" in options.measure and read is rendered:
                speed(gallery, people, options.minutes)


if __name__ == "__main__":
    main()
