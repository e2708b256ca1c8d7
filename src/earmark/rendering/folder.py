"""Rendered people on disk, in one subfolder each, as `enroll` and `train` read them."""

import json
import os
from pathlib import Path

from earmark.anatomy import Side
from earmark.errors import InputError
from earmark.progress import SILENT, Progress
from earmark.rendering.people import Framing, Person, Picture


def render(
    out: str | os.PathLike[str],
    *,
    people: int = 10,
    photos: int = 5,
    clips: int = 0,
    framing: Framing | str = Framing.CLOSE,
    both_ears: bool = False,
    easy: bool = False,
    seed: int = 0,
    progress: Progress = SILENT,
) -> Path:
    """Fill the new or empty folder `out`. The same seed gives the same people."""
    folder = Path(out)
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty; choose a new folder")
    if min(people, photos + clips) < 1 or min(photos, clips, seed) < 0:
        raise InputError("render at least one person, with at least one photo or clip")
    if framing not in list(Framing):
        raise InputError(f"framing must be {' or '.join(Framing)}")
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "labels.jsonl").open("w", encoding="utf-8") as labels:

        def save(picture: Picture, name: Path) -> None:
            # Masks lie in a hidden folder, which readers of people's photos pass over.
            photo, mask = name.with_suffix(".jpg"), ".masks" / name.with_suffix(".png")
            for image, path in ((picture.image, photo), (picture.mask, mask)):
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                image.save(folder / path, quality=92)
            files = {"subject": name.parts[0], "photo": photo.as_posix(), "mask": mask.as_posix()}
            print(json.dumps(files | picture.labels), file=labels)

        for number in progress.track(range(people), "Rendering"):
            person, own = Person(seed, number, Framing(framing), easy=easy), Path(f"{number:04}")
            sides: list[Side] = ["right", "left"] if both_ears else ["right"]
            for photo in range(photos):
                save(person.photo(photo, sides[photo % len(sides)]), own / f"{photo:02}")
            for clip in range(clips):
                for frame, picture in enumerate(person.clip(clip, sides[clip % len(sides)])):
                    save(picture, own / f"clip-{clip}" / f"{frame:03}")
    return folder
