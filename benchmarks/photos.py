"""Each kind of photo through each interface, with 100 people enrolled."""

from argparse import Namespace
from functools import partial
from itertools import count
from pathlib import Path

import httpx2

import earmark
from benchmarks.inputs import inputs
from benchmarks.timing import (
    INTERFACES,
    command,
    heading,
    row,
    serving,
    timed,
)

_numbers = count()


def main(scratch: Path, options: Namespace) -> None:
    photos = inputs(scratch, options.data)
    with earmark.Gallery.open(create=True) as gallery, serving(scratch) as (client, _):
        gallery.enroll_many(photos.members, force=True)
        heading("Work", *INTERFACES)
        subject, close_up = photos.close_ups[0]
        for kind, photo in {"close-up": close_up, "12 MP": photos.phone[0]}.items():
            _one_photo(kind, subject, photo, gallery, client)


def _one_photo(
    kind: str, subject: str, photo: Path, gallery: earmark.Gallery, client: httpx2.Client
) -> None:
    post = partial(client.post, files={"photo": photo.read_bytes()})
    for name, call, arguments, path in [
        ("detect", gallery.model.detect, [], "detect"),
        ("identify", gallery.identify, [], "identify"),
        ("verify", partial(gallery.verify, subject), [subject], f"subjects/{subject}/verify"),
    ]:
        library, web = timed(partial(call, photo), 15), timed(partial(post, path), 15)
        row(f"{name.title()}, {kind}", library, command(name, *arguments, photo, repeats=3), web)
    # Forced, as one ear goes in under many names.
    row(
        f"Enrol, {kind}",
        timed(lambda: gallery.enroll(f"new {next(_numbers)}", photo, force=True), 5),
        command("enroll", f"new {next(_numbers)}", photo, "--force"),
        timed(lambda: post(f"subjects/new {next(_numbers)}/photos?force=true"), 5),
    )
    for name in gallery.subjects(containing="new"):
        gallery.erase(name)
