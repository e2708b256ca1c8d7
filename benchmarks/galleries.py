"""Galleries of each size: random templates, one a person, and no chain."""

import os
from argparse import Namespace
from functools import partial
from pathlib import Path

import faiss
import numpy as np

import earmark
from benchmarks import people as rendered
from benchmarks.timing import INTERFACES, RATIO, command, heading, race, ratio, row, serving, timed
from earmark.gallery.people.recognition import identify


def main(scratch: Path, options: Namespace) -> None:
    rendered.portrait(0).resize((480, 360)).save(photo := scratch / "ear.jpg")
    for size in options.sizes:
        os.environ["EARMARK_GALLERY"] = str(scratch / str(size))
        rows = np.random.default_rng(size).standard_normal((size, 256), np.float32)
        faiss.normalize_L2(rows)
        with earmark.Gallery.open(create=True) as gallery:
            heading(f"{size:,} templates", *INTERFACES)
            _features(gallery, rows, photo, scratch)
            heading(f"{size:,} templates, warm", *RATIO)
            _beside_peers(gallery, rows, photo)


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


def _beside_peers(gallery: earmark.Gallery, rows: np.ndarray, photo: Path) -> None:
    probes = np.random.default_rng(0).standard_normal((256, 256), np.float32)
    flat = faiss.IndexFlatIP(256)
    small = faiss.IndexScalarQuantizer(
        256, faiss.ScalarQuantizer.QT_8bit, faiss.METRIC_INNER_PRODUCT
    )
    small.train(rows[:10_000])
    for label, index, batch, repeats in [
        ("1 probe; FAISS IndexFlatIP", flat, probes[:1], 21),
        ("1 probe; FAISS 8-bit flat", small, probes[:1], 21),
        ("256 probes; FAISS IndexFlatIP", flat, probes, 3),
    ]:
        if not index.ntotal:
            index.add(rows)
        actions = partial(gallery.search, batch), partial(index.search, batch, 5)
        ratio(f"Search, {label}", *race(*actions, repeats=repeats))

    model, held = gallery.model, gallery._read(lambda view: view)

    def unprotected() -> None:
        """On the rows in memory, with no look at the checkpoint, the files or the chain."""
        identify([[ear.template for ear in model.ears(photo)]], 5, None, model.matcher, held)

    actions = partial(gallery.identify, photo), unprotected
    ratio("Identify; the same with no protection", *race(*actions, repeats=41))
