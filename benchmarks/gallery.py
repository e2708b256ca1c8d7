"""Time a large gallery: python benchmarks/gallery.py [TEMPLATES] [PHOTOS_A_PERSON]"""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np

import earmark
from earmark.drawings import draw_portrait

# A child inherits its parent's peak memory, so a small process stands in between.
MEASURED = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000)
"""


def timed(label: str, action: Callable[[int], object], repeats: int = 1) -> float:
    seconds = []
    for turn in range(repeats):
        start = time.perf_counter()
        action(turn)
        seconds.append(time.perf_counter() - start)
    print(f"{label:<42}{1000 * median(seconds):>10.1f} ms   worst {1000 * max(seconds):.1f}")
    return median(seconds)


def command(*arguments: object) -> None:
    program = [sys.executable, "-c", MEASURED, sys.executable, "-m", "earmark"]
    printed = subprocess.check_output([*program, *map(str, arguments)])
    seconds, megabytes = map(float, printed.split())
    print(f"{'earmark ' + str(arguments[0]):<42}{1000 * seconds:>10.1f} ms   {megabytes:.0f} MB")


def beside_faiss(gallery: earmark.Gallery, rows: np.ndarray, probes: np.ndarray) -> None:
    import faiss

    flat = faiss.IndexFlatIP(rows.shape[1])
    flat.add(rows)
    for batch, repeats in ((probes[:1], 30), (probes, 3)):
        label = f"search {len(batch)}, warm"
        ours = timed(label, lambda _, batch=batch: gallery.search(batch), repeats)
        theirs = timed("  FAISS IndexFlatIP", lambda _, batch=batch: flat.search(batch, 5), repeats)
        print(f"  {theirs / ours:.1f} times as fast")


def main(scratch: Path, templates: int = 1_000_000, each: int = 1) -> None:
    os.environ["EARMARK_HOME"] = str(scratch / "home")
    os.environ["EARMARK_GALLERY"] = str(scratch / "gallery")
    rng = np.random.default_rng(0)
    rows, extra = (rng.standard_normal((n, 256), np.float32) for n in (templates, 256))
    names = [f"person {row // each}" for row in range(templates)]
    draw_portrait(0).save(photo := scratch / "ear.jpg")

    gallery = earmark.Gallery.open(create=True)
    timed(f"enrol {templates:,} templates", lambda _: gallery.enroll_templates(names, rows))
    timed("enrol one more", lambda turn: gallery.enroll_templates([f"{turn}"], extra[turn]), 30)
    timed("erase one", lambda turn: gallery.erase(names[turn * each]), 30)
    timed("audit", lambda _: gallery.audit())
    timed("prove", lambda _: gallery.prove(names[-1]))
    for arguments in (["enroll", "ada", photo], ["identify", photo], ["erase", "ada"], ["audit"]):
        command(*arguments)
    timed("search 1, streamed", lambda _: gallery.search(extra[0]))
    timed("search 1, loading", lambda _: gallery.search(extra[0]))
    beside_faiss(gallery, rows, extra)
    Path(gallery.location, "events.sqlite").unlink()
    timed("rebuild the store from the replica", lambda _: gallery.audit(repair=True))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder), *map(int, sys.argv[1:]))
