"""Each main job beside its peer, as one Markdown table."""

import json
import os
import subprocess
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import median

import cv2
import faiss
import numpy as np

import earmark
from benchmarks import timing
from benchmarks.inputs import Inputs, inputs, people_folder
from benchmarks.script import Script
from benchmarks.timing import Timing, command, heading, python, race, row
from earmark.recognition.matching import SHORTLIST

_RELEASE, _COMMIT = "release 0.2.1", "1b13b73"  # the last that matched no grids
_POINTS = 128  # SIFT's strongest in each ear. Matching all its hundreds would flatter Earmark.


def main(scratch: Path, options: Namespace) -> None:
    photos, script = inputs(scratch, options.data), Script()
    heading("Work", "Peer", "Earmark", "Peer's time", "Times as fast")
    with earmark.Gallery.open(create=True) as gallery:
        gallery.enroll_many(photos.members, force=True)
        jobs = {
            "script": lambda: _beside_the_script(scratch, photos, gallery, script),
            "release": lambda: _beside_the_release(scratch, photos),
            "enrol": lambda: _enrolling(scratch, script),
            "search": lambda: _searching(scratch, max(options.sizes)),
            "process": lambda: _a_process(photos),
            "grids": lambda: _matching(photos, gallery.model),
        }
        for name in options.jobs or jobs:
            jobs[name]()


def _compared(work: str, peer: str, ours: Timing, theirs: Timing) -> None:
    row(work, peer, ours, theirs, f"{theirs.seconds / ours.seconds:.3g}")


def _kinds(photos: Inputs) -> dict[str, list[Path]]:
    return {"close-up": [own.path for own in photos.close_ups], "12 MP": photos.phone * 3}


def _beside_the_script(
    scratch: Path, photos: Inputs, gallery: earmark.Gallery, script: Script
) -> None:
    script.enrol(photos.members, scratch / "saved")
    # A peer that gave wrong answers would be no fair one. This also warms both.
    ours = sum(
        gallery.identify(path).candidates[0].subject == who for who, path in photos.close_ups
    )
    theirs = sum(script.identify(path) == who for who, path in photos.close_ups)
    assert theirs >= ours - 2, f"the script ranks {theirs} people first, and Earmark {ours}"
    for kind, paths in _kinds(photos).items():
        actions = (_in_turn(own.identify, paths) for own in (gallery, script))
        _compared(f"Photo to answer, {kind}", "the script", *race(*actions, repeats=len(paths)))


def _in_turn(action: Callable[[Path], object], photos: list[Path]) -> Callable[[], object]:
    waiting = cycle(photos)
    return lambda: action(next(waiting))


def _beside_the_release(scratch: Path, photos: Inputs) -> None:
    root = Path(__file__).parents[1]
    archive = subprocess.check_output(["git", "archive", _COMMIT, "src"], cwd=root)
    subprocess.run(["tar", "-x"], input=archive, cwd=scratch, check=True)
    with _release(root, scratch / "new") as new, _release(scratch, scratch / "old") as old:

        def taking_turns(job: str, arguments: list) -> list[Timing]:
            seconds = [[own(job, argument) for own in (new, old)] for argument in arguments]
            return [Timing(median(own)) for own in zip(*seconds, strict=True)]

        many = [own.path for own in photos.close_ups] * 3
        taking_turns("enrol", [photos.members])
        taking_turns("identify", many[:3])
        for kind, paths in _kinds(photos).items():
            _compared(f"Photo to answer, {kind}", _RELEASE, *taking_turns("identify", paths))
        work = f"Identify {len(many)} close-ups in one call"
        _compared(work, _RELEASE, *taking_turns("identify_many", [many] * 3))


@contextmanager
def _release(tree: Path, home: Path) -> Iterator[Callable[[str, object], float]]:
    """Runs jobs in a process of the release in that tree, and gives their seconds."""
    program = Path(__file__).with_name("release.py")
    environment = os.environ | {"PYTHONPATH": str(tree / "src"), "EARMARK_HOME": str(home)}
    arguments = [sys.executable, "-P", "-Wignore", program, home / "gallery", timing.clock.__name__]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(arguments, env=environment, **pipes) as process:

        def run(job: str, argument: object) -> float:
            print(json.dumps([job, argument], default=str), file=process.stdin, flush=True)
            return float(process.stdout.readline())

        yield run


def _enrolling(scratch: Path, script: Script) -> None:
    pairs = people_folder(scratch / "people", 10)
    with earmark.Gallery.open(scratch / "bulk", create=True) as bulk:
        actions = partial(bulk.enroll_many, pairs), partial(script.enrol, pairs, scratch / "saved")
        _compared("Enrol 1,000 photos, with every check", "the script, batched", *race(*actions))


def _searching(scratch: Path, size: int) -> None:
    rng = np.random.default_rng(0)
    rows, probes = (rng.standard_normal((count, 256), np.float32) for count in (size, 256))
    faiss.normalize_L2(rows)
    faiss.cvar.distance_compute_blas_threshold = 20 * 256  # or a batch is searched one by one
    flat = faiss.IndexFlatIP(256)
    small = faiss.IndexScalarQuantizer(
        256, faiss.ScalarQuantizer.QT_8bit, faiss.METRIC_INNER_PRODUCT
    )
    small.train(rows[:10_000])
    flat.add(rows)
    small.add(rows)
    with earmark.Gallery.open(scratch / "large", create=True) as gallery:
        gallery.enroll_templates([f"p{number}" for number in range(size)], rows)
        for _ in range(3):  # to stream the index, to keep it, and to take its signs
            gallery.search(probes[0])
        work = f"Warm, verified shortlist of {size:,}"
        for label, peer, index, batch, repeats in [
            (work, "FAISS `IndexFlatIP`", flat, probes[:1], 21),
            (work, "FAISS 8-bit flat", small, probes[:1], 21),
            ("The same for 256 probes", "FAISS `IndexFlatIP`", flat, probes, 3),
        ]:
            actions = (partial(own.search, batch, SHORTLIST) for own in (gallery, index))
            _compared(label, peer, *race(*actions, repeats=repeats))


def _a_process(photos: Inputs) -> None:
    ours = command("identify", photos.close_ups[0].path, repeats=7)
    theirs = python("-c", "import torch, timm", repeats=3)
    _compared("A whole `identify` process", "`import torch, timm`", ours, theirs)


def _matching(photos: Inputs, model: earmark.Model) -> None:
    """One photo against as many as a shortlist has, of which a few are the same person's."""
    subject, probe = photos.close_ups[0]
    others = sorted(photos.members, key=lambda own: own.subject != subject)[: 3 * SHORTLIST]
    tried = model.try_ears([probe, *(own.path for own in others)])
    ears = [ear for ear in tried if not isinstance(ear, earmark.PhotoError)]
    sift, contrast, matcher = cv2.SIFT_create(_POINTS), cv2.createCLAHE(), cv2.BFMatcher()
    features = []
    for ear in ears:
        grey = cv2.imdecode(np.frombuffer(ear.crop(), np.uint8), cv2.IMREAD_GRAYSCALE)
        points, descriptors = sift.detectAndCompute(contrast.apply(grey), None)
        features.append((cv2.KeyPoint_convert(points), descriptors))

    def with_sift() -> None:
        """Lowe's ratio test, then a homography."""
        (points, descriptors), *stored = features
        for their_points, their_descriptors in stored:
            nearest = matcher.knnMatch(descriptors, their_descriptors, k=2)
            good = [(a.queryIdx, a.trainIdx) for a, b in nearest if a.distance < 0.8 * b.distance]
            if len(good) >= 4:
                here, there = np.transpose(good)
                cv2.findHomography(points[here], their_points[there], cv2.RANSAC, 5)

    with_grids = partial(model.matcher.likeness, ears[0].grid, [ear.grid for ear in ears[1:]])
    each = (Timing(own.seconds / (len(ears) - 1)) for own in race(with_grids, with_sift, repeats=5))
    _compared("Match one pair of grids", f"OpenCV SIFT, {_POINTS} stored points, RANSAC", *each)
