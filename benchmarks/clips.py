"""Clips for measuring video: rendered turns, real poses in sequence, and simulated prints."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

PRINTS = ("moved", "tilted", "bent", "waved", "screen", "fingered")


def rendered(cache: Path, seed: int, number: int) -> tuple[list[Path], list[Path]]:
    """Three careful photos of a person, and 16 frames of a turn on another day, at 320×240."""
    folder = cache / f"{seed}-{number}"
    if not (folder / "turns.txt").exists():
        from earmark.rendering.people import Framing, Person

        folder.mkdir(parents=True, exist_ok=True)
        careful, casual = (
            Person(seed, number, Framing.CLOSE, easy=easy, scale=0.5) for easy in (True, False)
        )
        for photo in range(3):
            careful.photo(photo, "right").image.save(folder / f"photo-{photo}.jpg", quality=92)
        turns = []
        for frame, picture in enumerate(casual.clip(0, "right", 16 / 15)):
            picture.image.save(folder / f"frame-{frame:02}.jpg", quality=92)
            turns.append(picture.labels["turn"])
        np.savetxt(folder / "turns.txt", turns)
    return sorted(folder.glob("photo-*")), sorted(folder.glob("frame-*"))


def pixels(photo: Path, longest: int = 1000) -> np.ndarray:
    with Image.open(photo) as image:
        image.thumbnail((longest, longest))
        return np.asarray(image.convert("RGB"))


def filmed(poses: Sequence[np.ndarray], frames: int, seed: int = 0) -> Iterator[np.ndarray]:
    """Each pose in turn for an equal time, with a little sway, noise and changing light."""
    rng, (height, width) = np.random.default_rng(seed), poses[0].shape[:2]
    for frame in range(frames):
        sway = cv2.getRotationMatrix2D((width / 2, height / 2), rng.normal(0, 1.5), 1)
        pose = poses[frame * len(poses) // frames]
        yield _filmed(cv2.warpAffine(pose, sway, (width, height), None, 1, 1), False, rng)


def write(file: Path, frames: Iterable[np.ndarray], fps: float, size: tuple[int, int]) -> Path:
    """An MP4, with each frame in the middle of a grey ground."""
    video = cv2.VideoWriter(str(file), cv2.VideoWriter.fourcc(*"mp4v"), fps, size)
    for frame in frames:
        fitted = ImageOps.pad(Image.fromarray(frame), size, Image.Resampling.BILINEAR, "grey")
        video.write(cv2.cvtColor(np.asarray(fitted), cv2.COLOR_RGB2BGR))
    video.release()
    return file


def printed(photo: np.ndarray, kind: str, frames: int, seed: int = 0) -> Iterator[np.ndarray]:
    """The photo on a sheet before a pinhole camera, with noise, changing light and compression.

    Each frame has a new pose, so that a few frames try as many pairs as a long smooth clip would.
    """
    rng, (height, width) = np.random.default_rng(seed), photo.shape[:2]
    size, distance = max(height, width), rng.uniform(1.5, 4)
    # The sheet is cut into a coarse mesh, in units of its longer side.
    across, down = np.meshgrid(np.linspace(0, width, 41), np.linspace(0, height, 41))
    x, y = (across - width / 2) / size, (down - height / 2) / size
    axis = rng.choice([0, np.pi / 2, rng.uniform(0, np.pi)])
    along, wave = x * np.cos(axis) + y * np.sin(axis), rng.uniform(0.5, 1)
    phase = rng.uniform(0, 2 * np.pi)
    for _ in range(frames):
        z = {
            "bent": rng.uniform(-1, 1) * along**2,
            "waved": rng.uniform(0.02, 0.05) * np.sin(2 * np.pi * along / wave + phase),
        }.get(kind, 0 * x)
        angles = rng.uniform(-1, 1, 3) * (0.05, 0.05, 0.15) * (1 if kind == "moved" else (7, 10, 1))
        points = np.dstack([x, y, z]) @ cv2.Rodrigues(angles)[0].T
        points += (*rng.normal(0, 0.02, 2), distance * rng.uniform(0.95, 1.15))
        seen = points[..., :2] / points[..., 2:] * distance * size + (width / 2, height / 2)
        frame = cv2.remap(photo, _inverse(seen, width, height), None, cv2.INTER_LINEAR, None, 0, 90)
        if kind == "fingered":  # something that is not on the sheet moves before it
            tip = (rng.uniform(0.3, 0.7, 2) * (width, height)).astype(int).tolist()
            cv2.line(frame, (int(rng.uniform(0, width)), height), tip, (205, 150, 130), size // 12)
        yield _filmed(frame, kind == "screen", rng)


def _inverse(seen: np.ndarray, width: int, height: int) -> np.ndarray:
    """From where each point of the mesh is seen, to the photo's pixel at each of the frame's."""
    mesh = seen.astype(np.float32)
    wanted = np.dstack(np.meshgrid(np.arange(0, width, 4), np.arange(0, height, 4))) + 1.5
    scale = np.array([40 / width, 40 / height])
    found = wanted.copy()
    for _ in range(25):
        at = (found * scale).astype(np.float32)
        inside = at.clip(0, 40)
        found += 0.8 * (wanted - _bilinear(mesh, inside) - (at - inside) / scale)
    return cv2.resize(found.astype(np.float32), None, fx=4, fy=4)[:height, :width]


def _bilinear(mesh: np.ndarray, at: np.ndarray) -> np.ndarray:
    return cv2.remap(mesh, at, None, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


def _filmed(frame: np.ndarray, screen: bool, rng: np.random.Generator) -> np.ndarray:
    height, width = frame.shape[:2]
    y, x = np.ogrid[:height, :width]
    light = cv2.resize(rng.uniform(0.75, 1.1, (2, 2)).astype(np.float32), (width, height))
    glare = np.zeros((height, width), np.float32)
    if screen:  # moiré, and a lamp's reflection
        light *= 1 + 0.05 * np.sin(x * rng.uniform(0.2, 1.2) + y * rng.uniform(-0.5, 0.5))
        spot = np.hypot(x / width - rng.random(), y / height - rng.random())
        glare += 70 * np.exp(-np.square(spot / 0.15))
    glare += 3 * rng.standard_normal((height, width), np.float32)
    lit = cv2.GaussianBlur(frame, (0, 0), rng.uniform(0.5, 1.2)) * light[..., None]
    lit = (lit + glare[..., None]).clip(0, 255).astype(np.uint8)
    return cv2.imdecode(cv2.imencode(".jpg", lit, [cv2.IMWRITE_JPEG_QUALITY, 70])[1], 1)
