"""What several test files share, other than fixtures."""

import io
import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
import time
import zipfile
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from launcher import Command
from PIL import Image

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("EARMARK_TEST_DATA") or ROOT.parent / "shared" / "data")
EARMARK = Path(sys.executable).with_name("earmark")


def lacking(what):
    """Skip for want of data or a program. CI must have them all."""
    (pytest.fail if os.environ.get("EARMARK_REQUIRE_ALL") else pytest.skip)(f"needs {what}")


def shared(name):
    """A folder of test data that cannot be distributed."""
    if not (SHARED / name).exists():
        lacking(f"{name} in ../shared/data or EARMARK_TEST_DATA")
    return SHARED / name


def program(name):
    return shutil.which(name) or lacking(f"{name} on the PATH")


def run(*arguments, input="", cwd=None, env=None):
    """Run the command. With an `env`, which may bear on imports, it starts from nothing."""
    words = list(map(str, arguments))
    if env is not None or not hasattr(os, "fork"):
        options = {"input": input, "cwd": cwd, "env": env, "encoding": "utf-8"}
        return subprocess.run([EARMARK, *words], capture_output=True, **options)
    with TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "err")]
        for stream, text in zip(streams, (input, "", ""), strict=True):
            stream.write_text(text, "utf-8")
        with Command(words, streams, cwd=cwd) as command:
            status = command.wait()
        printed = (own.read_text("utf-8") for own in streams[1:])
        return subprocess.CompletedProcess(words, status, *printed)


def example(page, language, number=0):
    """A block of code in the manual."""
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(f"```{language}\n(.*?)```", text, re.S)[number]


def shell(script, folder):
    path = f"{EARMARK.parent}{os.pathsep}{os.environ['PATH']}"
    environment = os.environ | {"PATH": path, "no_proxy": "127.0.0.1"}
    return subprocess.check_output(["sh", "-ec", script], cwd=folder, env=environment)


def records(finished):
    return [json.loads(line) for line in finished.stdout.splitlines()]


def upload(*photos):
    return [("photo", (photo.name, photo.read_bytes())) for photo in photos]


def random_templates(count, seed=0):
    rows = np.random.default_rng(seed).normal(size=(count, 256)).astype(np.float32)
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def database(gallery):
    return Path(gallery.location, "events.sqlite")


def copies(gallery):
    return [database(gallery), gallery.replica / "events.sqlite"]


def reopened(gallery):
    return type(gallery).open(gallery.location)


def files_below(*folders):
    """The content of every file, by path."""
    paths = (path for folder in folders for path in Path(folder).rglob("*"))
    return {path: path.read_bytes() for path in paths if path.is_file()}


def put_back(files):
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(condition, seconds=20):
    """Wait for another thread or process. The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def sql(file, statement, *values):
    """Change a gallery's database as an attacker would."""
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute("PRAGMA secure_delete = ON")
        return connection.execute(statement, values).fetchall()


def ear_photo(person, photo=0):
    """A crop of a rendered person's ear, as a PIL image. There are 40 people with 6 photos each."""
    return _rendered(f"crop/{person}/{photo}.jpg")


def portrait(person, photo=0):
    """The same ear as a camera at a desk frames it, at 640×480. There are 12 people with 4 each."""
    return _rendered(f"close/{person}/{photo}.jpg")


def jpeg(frame):
    frame.save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def turning(person, side="right"):
    """Eight frames of a turn, at 320×240: of person 0 or 1, or of either side of person 8."""
    return [_rendered(f"{person}/{side}/{frame}.jpg", "clips") for frame in range(8)]


def _rendered(name, kind="rendered"):
    with zipfile.ZipFile(ROOT / f"tests/data/{kind}.zip") as archive:
        return Image.open(archive.open(name)).convert("RGB")
