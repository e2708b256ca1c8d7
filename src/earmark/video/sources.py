"""Frames with their times, from a file, a folder, a camera, a stream or the caller."""

import logging
import math
import os
import re
import threading
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path
from queue import Empty, Queue
from typing import NamedTuple

from PIL import Image

from earmark.errors import InputError, PhotoError
from earmark.folders import photos_in
from earmark.photos import PhotoSource, load_photo
from earmark.video.opencv import cv2

logger = logging.getLogger("earmark")
FRAMES_A_SECOND = 15.0  # of frames that have no times, and the most that are looked at
RETRY_SECONDS = (0.2, 0.5, 1, 2, 5)  # the last is repeated
_SILENCE_MILLISECONDS = 10_000
_IDLE_SECONDS = 0.5
_CAMERA = re.compile(r"\d{1,3}|/dev/(video\d+|v4l/.+)")
_STREAM = re.compile(r"(rtsps?|https?)://", re.IGNORECASE)

VideoSource = str | os.PathLike[str] | int | Iterable[PhotoSource]


class Frame(NamedTuple):
    time: float  # seconds
    photo: PhotoSource | None  # None says only that time has passed


Frames = Generator[Frame]


class Source(NamedTuple):
    frames: Frames
    recorded: bool  # so nobody is waiting for a decision


def open_source(source: VideoSource, fps: float | None = None) -> Source:
    """No message holds any part of an address, as a password may be anywhere in one."""
    if fps is not None and not 0 < fps < math.inf:
        raise InputError("the frame rate must be a number above 0")
    if not isinstance(source, str | os.PathLike | int):
        return Source(_timed(source, fps or FRAMES_A_SECOND), recorded=False)
    text = str(source if isinstance(source, int) else os.fspath(source))
    if os.path.isdir(text):
        return Source(_timed(_in_folder(Path(text)), fps or FRAMES_A_SECOND), recorded=True)
    if os.path.isfile(text):
        return Source(in_file(Path(text), fps), recorded=True)
    if _CAMERA.fullmatch(text := text.strip()):
        name, advice = f"camera {text}", "check that it is connected, allowed and not in use"
        connect = partial(_camera, int(text) if text.isdecimal() else text)
    elif scheme := _STREAM.match(text):
        name = "the stream"
        advice = "check its address, and its login, in which / ? and # are percent-encoded"
        connect = partial(_stream, scheme[0].lower() + text[scheme.end() :])
    else:
        name = "the source" if re.search("[@?=]|:/", text) else text
        raise InputError(f"{name} is no file, folder, camera number, or rtsp:// or http:// address")
    if not (capture := connect()).isOpened():
        raise InputError(f"{name} cannot be opened; {advice}")
    if capture.get(cv2.CAP_PROP_FRAME_COUNT) > 1 and text.lower().startswith("http"):
        return Source(_recording(capture, name, fps), recorded=True)  # a file on a web server
    return Source(_Feed(capture, connect, name).frames(), recorded=False)


def in_file(file: Path, fps: float | None = None) -> Frames:
    """Upright, by the rotation that the file states."""
    capture = cv2.VideoCapture(f"file:{file.absolute()}", cv2.CAP_FFMPEG)
    return _recording(capture, str(file), fps)


def _recording(capture: cv2.VideoCapture, name: str, fps: float | None) -> Frames:
    capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
    stated_rate, stated_count = map(capture.get, (cv2.CAP_PROP_FPS, cv2.CAP_PROP_FRAME_COUNT))
    if not 0 < stated_rate <= 240:  # as in a browser's recording, whose count is then a guess
        stated_rate, stated_count = FRAMES_A_SECOND, 0
    step = 1 / (fps or stated_rate)
    count, now, pace = 0, -step, _Pace()
    try:
        while capture.grab():
            stated = capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
            count, now = count + 1, stated if stated > now and not fps else now + step
            if pace.is_due(now) and (pixels := capture.retrieve()[1]) is not None:
                yield Frame(now, _image(pixels))
    finally:
        capture.release()
    if not count:
        raise InputError(f"{name}: not a video in a known format, or damaged; save it as an MP4")
    if now + 1 < 0.9 * stated_count * step:
        logger.warning("%s could be read only as far as %.1f s. It may be damaged.", name, now)


def _in_folder(folder: Path) -> Generator[PhotoSource | None]:
    """In the order of their numbers, so that 10 follows 9."""
    order = partial(re.sub, r"\d+", lambda number: number[0].zfill(20))
    files, read = sorted(photos_in(folder), key=lambda file: order(file.name)), 0
    for file in files:
        try:
            yield load_photo(file).image
            read += 1
        except PhotoError as error:
            logger.warning("Skipped %s", error)
            yield None
    if not read:
        raise InputError(f"{folder}: found no frames in this folder")


def _timed(photos: Iterable[PhotoSource | None], fps: float) -> Frames:
    pace = _Pace()
    for number, photo in enumerate(photos):
        if pace.is_due(number / fps):
            yield Frame(number / fps, photo)


class _Pace:
    """Passes over the frames of a fast camera, which add nothing."""

    def __init__(self) -> None:
        self._next = -math.inf

    def is_due(self, now: float) -> bool:
        if due := now >= self._next:
            self._next = now + 0.9 / FRAMES_A_SECOND
        return due


class _Feed:
    """Reads on a thread of its own and keeps the newest frame alone, so that nothing queues up."""

    def __init__(
        self, capture: cv2.VideoCapture, connect: Callable[[], cv2.VideoCapture], name: str
    ) -> None:
        self._capture, self._connect, self._name = capture, connect, name
        self._newest: Queue[tuple[float, cv2.typing.MatLike]] = Queue(1)
        self._stopping, self._start = threading.Event(), time.monotonic()

    def frames(self) -> Frames:
        reader = threading.Thread(target=self._run, name="earmark-video", daemon=True)
        reader.start()
        try:
            while True:
                try:
                    now, pixels = self._newest.get(timeout=_IDLE_SECONDS)
                    yield Frame(now, _image(pixels))
                except Empty:
                    yield Frame(time.monotonic() - self._start, None)
        finally:
            self._stopping.set()
            reader.join(1)

    def _run(self) -> None:
        failures = 0
        while True:
            if self._read(after_loss=failures > 0):
                failures = 0
            if not failures and not self._stopping.is_set():
                logger.warning("Lost %s. Reconnecting.", self._name)
            if self._stopping.wait(RETRY_SECONDS[min(failures, len(RETRY_SECONDS) - 1)]):
                return
            self._capture, failures = self._connect(), failures + 1

    def _read(self, *, after_loss: bool) -> bool:
        """Until the connection ends. Whether it gave a frame."""
        any_read, pace = False, _Pace()
        with suppress(cv2.error):
            while not self._stopping.is_set() and self._capture.grab():
                if after_loss and not any_read:
                    logger.warning("Reconnected to %s.", self._name)
                any_read, now = True, time.monotonic() - self._start
                if pace.is_due(now) and (pixels := self._capture.retrieve()[1]) is not None:
                    with suppress(Empty):
                        self._newest.get_nowait()
                    self._newest.put((now, pixels))
        self._capture.release()
        return any_read


def _camera(device: int | str) -> cv2.VideoCapture:
    capture = cv2.VideoCapture(device)
    capture.set(cv2.CAP_PROP_FRAME_WIDTH, 1280)
    capture.set(cv2.CAP_PROP_FRAME_HEIGHT, 720)
    return capture


def _stream(address: str) -> cv2.VideoCapture:
    limits = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, _SILENCE_MILLISECONDS]
    limits += [cv2.CAP_PROP_READ_TIMEOUT_MSEC, _SILENCE_MILLISECONDS]
    return cv2.VideoCapture(address, cv2.CAP_FFMPEG, limits)


def _image(pixels: cv2.typing.MatLike) -> Image.Image:
    return Image.frombytes("RGB", pixels.shape[1::-1], pixels.data, "raw", "BGR")
