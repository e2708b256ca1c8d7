"""From a photo to a name, with 100 people enrolled: python benchmarks/photos.py"""

import os
import re
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np
from gallery import command, timed
from PIL import Image

import earmark
from earmark.drawings import draw_ear, draw_portrait


def photos(folder: Path) -> list[Path]:
    grain = np.random.default_rng(0).normal(0, 4, (3000, 4000, 1))  # as a sensor's, for the decoder
    phone = np.asarray(draw_portrait(0).resize((4000, 3000))) + grain
    images = {
        "crop": draw_ear(0),
        "480x360": draw_portrait(0).resize((480, 360)),
        "12-megapixel": Image.fromarray(phone.clip(0, 255).astype(np.uint8)),
    }
    for name, image in images.items():
        image.save(folder / f"{name}.jpg", quality=90)
    return [folder / f"{name}.jpg" for name in images]


def main(scratch: Path) -> None:
    os.environ |= {"EARMARK_HOME": str(scratch), "EARMARK_API_KEY": "timing"}
    gallery, files, log = earmark.Gallery.open(create=True), photos(scratch), scratch / "log"
    gallery.enroll_templates(
        list(map(str, range(99))), np.random.default_rng(0).normal(size=(99, 256))
    )
    gallery.enroll("ada", draw_ear(0, 1))
    serve = [sys.executable, "-m", "earmark", "serve", "--port", "0"]
    client = httpx.Client(headers={"Authorization": "Bearer timing"}, trust_env=False)
    with log.open("w") as file, subprocess.Popen(serve, stderr=file) as server:
        try:
            while not (urls := re.findall(r"http://\S+", log.read_text())):
                time.sleep(0.1)
            for photo in files:
                form, url = {"photo": photo.read_bytes()}, f"{urls[0]}/v1/identify"
                timed(f"{photo.stem}, library", lambda _, photo=photo: gallery.identify(photo), 40)
                timed(
                    f"{photo.stem}, HTTP",
                    lambda _, u=url, f=form: client.post(u, files=f).raise_for_status(),
                    40,
                )
                command("identify", photo)
        finally:
            server.terminate()
    batch = [files[1]] * 1000
    timed("1,000 of 480x360, library", lambda _: list(gallery.identify_many(batch)))
    command("identify", *batch)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder))
