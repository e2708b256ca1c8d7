"""Crashes, full disks and other writers lose no acknowledged write, and raise no false alarm."""

import errno
import gc
import itertools
import os
import random
import resource
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from clinics import everything, writes
from support import database, files_below, put_back, random_templates, reopened, sql

from earmark import Gallery, GalleryError
from earmark.gallery.storage.store import Store

# The children use no lock that another thread may hold.
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

WRITE_STEPS = [
    (os, "fsync"),
    (os, "open"),
    (Path, "replace"),
    (Path, "write_bytes"),
    (Store, "_put"),
]


def in_child(action):
    """Run `action` in a real process of its own, and return its id."""
    # Freeing an earlier test's network would wait for threads that the child does not have.
    gc.disable()
    if child := os.fork():
        gc.enable()
        return child
    signal.alarm(60)
    status = 1
    try:
        action()
        status = 0
    finally:
        os._exit(status)


def crash():
    os.kill(os.getpid(), signal.SIGKILL)


def full_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


def survives(step, fault, action):
    """Whether `action` ends well with a fault just before or just after one of its write steps."""

    def faulty():
        moments = itertools.count()

        def wrapped(real):
            def call(*arguments, **options):
                next(moments) != step or fault()
                result = real(*arguments, **options)
                next(moments) != step or fault()
                return result

            return call

        for owner, name in WRITE_STEPS:
            setattr(owner, name, wrapped(getattr(owner, name)))
        action()
        os._exit(0 if next(moments) <= step else 7)  # 7: the fault came, and was survived

    status = os.waitstatus_to_exitcode(os.waitpid(in_child(faulty), 0)[1])
    return {0: None, 7: True, 1: False, -signal.SIGKILL: False}[status]


def at_every_step(fault, action, check, *folders, stride=1):
    start = files_below(*folders)
    for step in itertools.count(0, stride):
        for path in files_below(*folders):
            path.unlink()
        put_back(start)
        acknowledged = survives(step, fault, action)
        check(acknowledged is not False)
        if acknowledged is None:
            assert step > 10
            return


faults = pytest.mark.parametrize("fault", [crash, full_disk])
WRITES = {
    "enrol": lambda gallery: gallery.enroll_templates(["new", "p1"], random_templates(2, 1)),
    "erase": lambda gallery: gallery.erase("p0"),
    "rekey": lambda gallery: gallery.rekey(),
}


@faults
@pytest.mark.parametrize("write", WRITES)
def test_a_write_is_all_or_nothing(small, home, fault, write):
    before = small.subjects()
    after = {"enrol": before | {"new": 1, "p1": 4}, "rekey": before}.get(write)
    after = after or {name: count for name, count in before.items() if name != "p0"}
    [(sealed,)] = sql(database(small), "SELECT sealed FROM events WHERE position = 1")

    def check(acknowledged):
        gallery = reopened(small)
        assert gallery.audit()
        assert gallery.subjects() in ([after] if acknowledged else [before, after])
        assert not gallery.repairs()
        if "p0" not in gallery.subjects():
            assert not any(sealed in file for file in files_below(small.location, home).values())

    at_every_step(fault, lambda: WRITES[write](reopened(small)), check, small.location, home)


@pytest.mark.parametrize(
    "write", ["enrol", "update", "rename", "merge", "erase a photo", "upgrade", "delete crops"]
)
def test_a_write_of_records_and_details_is_all_or_nothing(clinic, home, versions, write):
    """Crashes and full disks take turns, at every third moment; the test above has them all."""
    start, before, action = (
        files_below(clinic.location, home),
        everything(clinic),
        writes(versions[1])[write],
    )
    action(other := reopened(clinic))
    after = everything(other)
    put_back(start)
    turns = itertools.cycle([crash, full_disk])
    fault = [crash]

    def check(acknowledged):
        gallery = reopened(clinic)
        assert gallery.audit()
        assert everything(gallery) in ([after] if acknowledged else [before, after])
        assert gallery.audit() and not gallery.repairs()
        fault[0] = next(turns)

    folders = clinic.location, home
    at_every_step(lambda: fault[0](), lambda: action(reopened(clinic)), check, *folders, stride=3)


@faults
def test_a_repair_can_be_cut_short(small, home, fault):
    expected = small.subjects()
    sql(database(small), "DELETE FROM events WHERE position = 3")
    sql(small.replica / "events.sqlite", "DELETE FROM events WHERE position = 4")

    def check(acknowledged):
        assert reopened(small).subjects() == expected and reopened(small).audit()

    at_every_step(fault, lambda: reopened(small).audit(repair=True), check, small.location, home)


@faults
def test_a_creation_can_be_repeated(tmp_path, weightless, fault, monkeypatch):
    monkeypatch.setattr("earmark.Model.load", lambda: weightless)

    def check(acknowledged):
        gallery = Gallery.open(tmp_path / "new", create=True)
        assert gallery.audit().events == 1 and gallery.audit() and not gallery.repairs()

    at_every_step(fault, lambda: Gallery.open(tmp_path / "new", create=True), check, tmp_path)


def test_a_disk_that_fills_inside_sqlite(small):
    def write():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        with pytest.raises((GalleryError, OSError)):
            reopened(small).enroll_templates(list(map(str, range(200))), random_templates(200))

    for limit in range(0, 160_000, 8000):  # noqa: B007
        assert os.waitpid(in_child(write), 0)[1] == 0
        assert small.audit() and small.people == 8 and not small.repairs()


def test_200_kills(small):
    rng, acknowledged = random.Random(0), {}

    def write():
        gallery = reopened(small)
        for number in itertools.count():
            name = f"{kill}-{number}"
            gallery.enroll_templates([name, f"leaver {name}"], random_templates(2))
            os.write(tell, f"{name}\t1\n".encode())
            gallery.erase(f"leaver {name}")
            os.write(tell, f"leaver {name}\t\n".encode())

    for kill in range(200):  # noqa: B007
        hear, tell = os.pipe()
        writer = in_child(write)
        os.close(tell)
        with open(hear) as told:
            lines = [told.readline()]
            time.sleep(rng.uniform(0, 0.02))
            os.kill(writer, signal.SIGKILL)
            os.waitpid(writer, 0)
            acknowledged.update(line[:-1].split("\t") for line in lines + told.readlines())
        gallery = reopened(small)
        assert gallery.audit()
        subjects = gallery.subjects()
        assert all((name in subjects) == bool(stays) for name, stays in acknowledged.items())
    assert not small.repairs()


WRITER = """
import sys, numpy, earmark
gallery = earmark.Gallery.open(sys.argv[1], create=True)
for number in range(12):
    name = f"{sys.argv[2]}-{number}"
    templates = numpy.random.normal(size=(2, 256))
    gallery.enroll_templates([name, "leaver-" + name], templates)
    gallery.erase("leaver-" + name)
    assert gallery.search(templates)[0].subject == name
    print(name)
"""


def test_eight_processes_create_and_write_at_once(tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path / "shared"]
    writers = [
        subprocess.Popen([*command, name], stdout=subprocess.PIPE, text=True) for name in "abcdefgh"
    ]
    acknowledged = [name for writer in writers for name in writer.communicate()[0].split()]
    gallery = Gallery.open(tmp_path / "shared")
    assert len(acknowledged) == 96 and list(gallery.subjects()) == sorted(acknowledged)
    assert gallery.audit() and not gallery.repairs()


def test_searches_go_on_without_the_replicas_disk(small, caplog):
    expected = small.subjects()
    (small.replica / "events.sqlite").unlink()
    small.replica.rmdir()
    small.replica.touch()  # nothing can be written below a file
    assert reopened(small).subjects() == expected and "in step" in caplog.text
    with suppress(GalleryError, OSError):
        small.erase("p0")
    small.replica.unlink()
    assert small.subjects() == expected and small.audit()
