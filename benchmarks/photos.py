"""Each kind of photo through each interface, with 100 people enrolled."""

import shutil
from argparse import Namespace
from functools import partial
from itertools import count
from pathlib import Path

import httpx
import numpy as np
from PIL import Image

import earmark
from benchmarks import people as rendered
from benchmarks.script import Script
from benchmarks.timing import (
    INTERFACES,
    RATIO,
    command,
    heading,
    python,
    race,
    ratio,
    row,
    serving,
    timed,
)
from earmark.folders import read_people_folder

_numbers = count()


def main(scratch: Path, options: Namespace) -> None:
    photos, script = _kinds(scratch, options.close_up), Script()
    members = [scratch / f"member-{person}.jpg" for person in range(100)]
    for person, file in enumerate(members):
        rendered.crop(person, 1).save(file, quality=90)
    templates = script.describe(members)
    with earmark.Gallery.open(create=True) as gallery, serving(scratch) as (client, _):
        gallery.enroll_many(zip(map(str, range(100)), members, strict=True), force=True)
        heading("Beside the research script", *RATIO)
        for kind, photo in photos.items():
            actions = partial(gallery.identify, photo), partial(script.identify, photo, *templates)
            ratio(f"Photo to answer, {kind}", *race(*actions, repeats=21))
        ours = command("identify", photos["close-up"], repeats=7)
        ratio(
            "`earmark identify`; `import torch, timm`",
            ours,
            python("-c", "import torch, timm", repeats=3),
        )
        heading("One photo", *INTERFACES)
        for kind, photo in photos.items():
            _one_photo(kind, photo, gallery, client)
        _a_thousand(scratch, gallery, client, script)


def _kinds(folder: Path, close_up: Path | None) -> dict[str, Path]:
    grain = np.random.default_rng(0).normal(0, 4, (3000, 4000, 1))  # as a sensor's, for the decoder
    phone = np.asarray(rendered.portrait(0).resize((4000, 3000))) + grain
    images = {
        "crop": rendered.crop(0),
        "480x360": rendered.portrait(0).resize((480, 360)),
        "close-up": rendered.portrait(0).crop((190, 55, 450, 425)).resize((492, 702)),
        "12 MP": Image.fromarray(phone.clip(0, 255).astype(np.uint8)),
    }
    for name, image in images.items():
        image.save(folder / f"{name}.jpg", quality=90)
    if close_up:
        shutil.copyfile(close_up, folder / "close-up.jpg")
    return {name: folder / f"{name}.jpg" for name in images}


def _one_photo(kind: str, photo: Path, gallery: earmark.Gallery, client: httpx.Client) -> None:
    post = partial(client.post, files={"photo": photo.read_bytes()})
    row(f"embed, {kind}", timed(partial(gallery.model.embed, photo), 15), None, None)
    for name, call, arguments, path in [
        ("detect", gallery.model.detect, [], "detect"),
        ("identify", gallery.identify, [], "identify"),
        ("verify", partial(gallery.verify, "7"), ["7"], "subjects/7/verify"),
    ]:
        library, web = timed(partial(call, photo), 15), timed(partial(post, path), 15)
        row(f"{name}, {kind}", library, command(name, *arguments, photo), web)
    # Forced, as one ear goes in under many names.
    row(
        f"enrol, {kind}",
        timed(lambda: gallery.enroll(f"new {next(_numbers)}", photo, force=True), 5),
        command("enroll", f"new {next(_numbers)}", photo, "--force"),
        timed(lambda: post(f"subjects/new {next(_numbers)}/photos?force=true"), 5),
    )
    for name in gallery.subjects(containing="new"):
        gallery.erase(name)


def _a_thousand(
    scratch: Path, gallery: earmark.Gallery, client: httpx.Client, script: Script
) -> None:
    for person in range(100):
        (folder := scratch / "people" / f"p{person}").mkdir(parents=True)
        portrait = rendered.portrait(person)
        for turn in range(10):
            turned = portrait.rotate(3 * turn - 15, Image.Resampling.BILINEAR)
            turned.resize((480, 360)).save(folder / f"{turn}.jpg", quality=90)
    pairs = read_people_folder(scratch / "people")
    photos = [path for _, path in pairs]

    def post_people() -> None:
        for start in range(0, len(pairs), 10):
            files = [("photo", path.read_bytes()) for path in photos[start : start + 10]]
            client.post(f"subjects/{pairs[start].subject}/photos?allow=duplicate", files=files)

    with earmark.Gallery.open(scratch / "bulk", create=True) as bulk:
        ours, theirs = race(
            partial(bulk.enroll_many, pairs), partial(script.enrol, photos, scratch / "saved")
        )
    heading("1,000 photos of 480x360", *INTERFACES)
    enroll = "enroll", "--from", scratch / "people", "--allow=duplicate"
    row("enrol", ours, command(*enroll, "--gallery", scratch / "typed"), timed(post_people))
    library = timed(lambda: list(gallery.identify_many(photos)))
    row("identify", library, command("identify", *photos), None)
    heading("Beside the research script, batched", *RATIO)
    ratio("Enrol 1,000 photos", ours, theirs)
