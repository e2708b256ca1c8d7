"""How many threads are worth running."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path


def cores() -> int:
    """Those that this process may run on, within its container's or service's quota."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(allowed or 1, quota()))


@cache
def quota(root: Path = Path("/")) -> float:
    """In cores. Each control group above this process may set one."""
    top, limits = root / "sys/fs/cgroup", [math.inf]
    with suppress(OSError):
        own = (root / "proc/self/cgroup").read_text().rpartition("0::/")[2].strip()
        groups = [[top / group / "cpu.max"] for group in (Path(own), *Path(own).parents)]
        version_1 = [top / f"cpu/cpu.cfs_{name}_us" for name in ("quota", "period")]
        for files in (*groups, version_1):
            with suppress(OSError, ValueError):  # no such limit, or "max"
                time, period = map(int, " ".join(file.read_text() for file in files).split())
                limits += [time / period] if time > 0 else []
    return min(limits)
