"""Prints the tables of docs/performance.md. Needs the `bench` extra, and a git clone."""

import argparse
import logging
import os
import time
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import timing

PARTS = ["peers", "screen", "photos", "galleries", "merkle", "research", "networks"]
JOBS = ["script", "release", "enrol", "search", "process", "grids"]

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", choices=PARTS, help="Default: peers.")
parser.add_argument("--jobs", nargs="+", choices=JOBS, help="Only these rows of peers.")
parser.add_argument("--data", type=Path, help="Close-ups, such as AMI. Default: rendered ones.")
parser.add_argument("--sizes", type=int, nargs="+", default=[100, 100_000, 1_000_000])
parser.add_argument("--one-core", action="store_true", help="Count processor time, on one core.")
options = parser.parse_args()

if options.one_core:
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    timing.clock = time.process_time
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process would compile all that it imports
logging.getLogger("earmark.advice").disabled = True  # a scratch gallery needs no backup
for part in options.parts or PARTS[:1]:
    with TemporaryDirectory() as scratch:
        os.environ["EARMARK_HOME"] = scratch
        os.environ["EARMARK_GALLERY"] = f"{scratch}/gallery"
        import_module(f"benchmarks.{part}").main(Path(scratch), options)
