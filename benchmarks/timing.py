"""Clocks for calls, commands and requests."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median
from typing import NamedTuple

import httpx2

Action = Callable[[], object]
KEY = "benchmark"
clock = time.perf_counter

# A child inherits its parent's peak memory, so a small process stands in between.
_MEASURED = """
import resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stderr
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, used.ru_maxrss / 1000)
"""


class Timing(NamedTuple):
    seconds: float
    megabytes: float | None = None  # at the peak

    def __str__(self) -> str:
        scale, unit = next(pair for pair in _UNITS if self.seconds * pair[0] >= 1)
        memory = f", {self.megabytes:,.0f} MB" if self.megabytes else ""
        return f"{self.seconds * scale:.3g} {unit}{memory}"


_UNITS = (1, "s"), (1e3, "ms"), (1e6, "µs"), (1e9, "ns")


def race(*actions: Action, repeats: int = 1) -> list[Timing]:
    """Medians. The actions take turns, so that a slow spell of the machine hits them alike."""
    seconds: list[list[float]] = [[] for _ in actions]
    for _ in range(repeats):
        for action, own in zip(actions, seconds, strict=True):
            if len(actions) > 1:
                time.sleep(0.03)  # until the last one's threads stop spinning
            start = clock()
            action()
            own.append(clock() - start)
    return [Timing(median(own)) for own in seconds]


def timed(action: Action, repeats: int = 1) -> Timing:
    return race(action, repeats=repeats)[0]


def python(*arguments: object, repeats: int = 1) -> Timing:
    """A whole process. If it is repeated, one run goes first, to compile and cache its modules."""
    program = [sys.executable, "-c", _MEASURED, sys.executable, *map(str, arguments)]
    runs = [subprocess.check_output(program).split() for _ in range(repeats + (repeats > 1))]
    wall, processor, memory = (
        median(map(float, own)) for own in zip(*runs[-repeats:], strict=True)
    )
    return Timing(wall if clock is time.perf_counter else processor, memory)


def command(*arguments: object, repeats: int = 1) -> Timing:
    return python("-m", "earmark", *arguments, repeats=repeats)


@contextmanager
def serving(scratch: Path) -> Iterator[tuple[httpx2.Client, int]]:
    """An admin's client of `earmark serve`, and the server's process number."""
    serve, log = [sys.executable, "-m", "earmark", "serve", "--port", "0"], scratch / "log"
    environment = os.environ | {"EARMARK_API_KEY": KEY}
    with log.open("w") as file, subprocess.Popen(serve, stderr=file, env=environment) as server:
        try:
            while not (urls := re.findall(r"http://127.0.0.1:\d+", log.read_text())):
                assert server.poll() is None, log.read_text()
                time.sleep(0.1)
            with httpx2.Client(
                base_url=f"{urls[0]}/v1",
                headers={"Authorization": f"Bearer {KEY}"},
                event_hooks={"response": [httpx2.Response.raise_for_status]},
                timeout=600,
                trust_env=False,
            ) as client:
                yield client, server.pid
        finally:
            server.terminate()


def heading(title: str, *columns: str) -> None:
    print()
    row(title, *columns)
    print("|---" * (1 + len(columns)) + "|")


def row(label: str, *cells: object) -> None:
    print("|", " | ".join(str(cell or "–") for cell in (label, *cells)), "|", flush=True)


def ratio(label: str, ours: Timing, theirs: Timing) -> None:
    row(label, ours, theirs, f"{theirs.seconds / ours.seconds:.2f} times")


INTERFACES = "library", "command", "HTTP"
RATIO = "Earmark", "peer", "as fast"
