"""Threads are counted by what the process may use, not by what the machine has."""

import math
import os
import subprocess
import sys

import pytest
from support import ear_photo

from earmark.recognition.cores import quota


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, math.inf),
        ({"cpu.max": "max 100000\n"}, math.inf),
        ({"cpu.max": "150000 100000\n"}, 1.5),
        ({"a/cpu.max": "200000 100000\n", "a/b.service/cpu.max": "max 100000\n"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, math.inf),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 0.5),
    ],
)
def test_the_tightest_quota_counts(files, expected, tmp_path):
    written = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (written | {"proc/self/cgroup": "0::/a/b.service\n"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert quota(tmp_path) == expected


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_process_that_forks_after_a_photo_goes_on_and_exits(tmp_path):
    ear_photo(0).save(tmp_path / "ear.png")
    program = """
import multiprocessing, os, signal, sys
import earmark
earmark.recognition.runtime.cores = lambda: 3  # so that it has threads to lose on any machine
model = earmark.Model.load()
def vector(_=None):
    signal.alarm(60)
    return model.embed(["ear.png"]).tobytes()
expected = vector()
for use in (lambda: expected, vector):
    if os.fork() == 0:
        signal.alarm(30)
        sys.exit(use() != expected)
    assert os.wait()[1] == 0
with multiprocessing.get_context("fork").Pool(2) as pool:
    assert pool.map(vector, range(2)) == [expected] * 2
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


@pytest.mark.skipif(sys.platform != "linux", reason="needs CPU affinity")
def test_no_thread_leaves_the_allowed_core(tmp_path):
    ear_photo(0).save(tmp_path / "ear.png")
    core = min(os.sched_getaffinity(0))
    program = f"""
import os
os.sched_setaffinity(0, [{core}])
import earmark
model = earmark.Model.load()
model.embed("ear.png")
print(set().union(*(os.sched_getaffinity(int(own)) for own in os.listdir("/proc/self/task"))))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed == f"{{{core}}}\n"
