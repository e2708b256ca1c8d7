"""Galleries of each size: random templates, one a person, and no chain."""

import os
from argparse import Namespace
from functools import partial
from pathlib import Path

import numpy as np

import earmark
from benchmarks import people as rendered
from benchmarks.timing import INTERFACES, command, heading, row, serving, timed


def main(scratch: Path, options: Namespace) -> None:
    rendered.portrait(0).resize((480, 360)).save(photo := scratch / "ear.jpg")
    for size in options.sizes:
        os.environ["EARMARK_GALLERY"] = str(scratch / str(size))
        rows = np.random.default_rng(size).standard_normal((size, 256), np.float32)
        with earmark.Gallery.open(create=True) as gallery:
            heading(f"{size:,} templates", *INTERFACES)
            _features(gallery, rows, photo, scratch)


def _features(gallery: earmark.Gallery, rows: np.ndarray, photo: Path, scratch: Path) -> None:
    names = [f"p{number}" for number in range(len(rows))]
    row("enrol them all", timed(partial(gallery.enroll_templates, names, rows)), None, None)
    with serving(scratch) as (client, _):
        post = partial(client.post, files={"photo": photo.read_bytes()})
        for name, call, arguments, path in [
            ("identify", gallery.identify, [], "identify"),
            ("verify", partial(gallery.verify, "p7"), ["p7"], "subjects/p7/verify"),
        ]:
            library, web = timed(partial(call, photo), 15), timed(partial(post, path), 15)
            row(name, library, command(name, *arguments, photo), web)
        library = timed(partial(gallery.enroll, "ada", photo))
        gallery.erase("ada")
        typed = command("enroll", "ada", photo)
        gallery.erase("ada")
        post("identify")  # a server at work has seen those writes
        row("enrol one more", library, typed, timed(partial(post, "subjects/ada/photos")))
        row(
            "erase",
            timed(lambda: gallery.erase(names.pop()), 5),
            command("erase", names.pop()),
            timed(lambda: client.delete(f"subjects/{names.pop()}"), 5),
        )
        row("audit", timed(gallery.audit), command("audit"), timed(partial(client.post, "audit")))
