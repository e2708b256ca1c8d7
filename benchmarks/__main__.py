"""Times each feature through each interface, beside its peers. Needs the `bench` extra."""

import argparse
import logging
import os
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory

PARTS = ["photos", "galleries", "merkle", "research", "networks"]

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("parts", nargs="*", help=f"Any of {', '.join(PARTS)}. Default: all.")
parser.add_argument("--close-up", type=Path, help="Such as one of AMI's. Default: a drawn one.")
parser.add_argument("--sizes", type=int, nargs="+", default=[100, 100_000, 1_000_000])
options = parser.parse_args()
if unknown := set(options.parts) - set(PARTS):
    parser.error(f"there is no part {min(unknown)}")

logging.getLogger("earmark.advice").disabled = True  # a scratch gallery needs no backup
for part in options.parts or PARTS:
    with TemporaryDirectory() as scratch:
        os.environ["EARMARK_HOME"] = scratch
        os.environ["EARMARK_GALLERY"] = f"{scratch}/gallery"
        import_module(f"benchmarks.{part}").main(Path(scratch), options)
