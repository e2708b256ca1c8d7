"""Watching rendered people turn their heads, from each kind of source."""

import signal
import struct
import subprocess
import threading
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from itertools import islice
from json import loads

import numpy as np
import pytest
from PIL import Image
from servers import http_server, running
from starlette.testclient import TestClient
from support import EARMARK, eventually, free_port, jpeg, records, run, turning

from benchmarks import clips
from earmark import Gallery, InputError, NoEarError, PhotoError
from earmark.gallery.api_keys import Role
from earmark.gallery.people import recognition
from earmark.service.app import create_app
from earmark.service.state import Options, Service
from earmark.video import evidence, sources

ADA, BAO, STRANGER = turning(0), turning(1), turning(8)
NOBODY = Image.new("RGB", (320, 240), "grey")


def outcomes(gallery, frames, **options):
    return [(own.subject, own.live) for own in gallery.watch(frames, **{"fps": 5} | options)]


def film(file, frames, fps=5):
    return clips.write(file, map(np.asarray, frames), fps, frames[0].size)


def test_one_line_a_visit(door, tmp_path):
    door.journal.keep(1)
    hidden = [NOBODY] * 3  # for too short a time to end a visit
    frames = ADA + hidden + ADA[:-3:-1] + [NOBODY] * 9 + STRANGER + BAO
    finished = run("watch", film(tmp_path / "tür %d.mp4", frames), "--json")
    assert (finished.returncode, finished.stderr) == (0, "")
    assert records(finished) == [
        {"start": 0, "end": 2.4, "subject": "ada", "live": True},
        {"start": 4.4, "end": 5.8, "subject": None, "live": True},
        {"start": 6.0, "end": 7.4, "subject": "bao", "live": True},
    ]
    entries = [(own.subject, own.action, own.live) for own in door.journal()]
    assert entries == [("ada", "watch", True), ("bao", "watch", True)]


def test_a_name_comes_before_the_visit_ends(door):
    frames = iter(ADA + ADA[::-1])
    visit = next(door.watch(frames, fps=5))
    assert visit.subject == "ada" and visit.decided == visit.end and len(list(frames)) >= 8


def test_a_print_is_named_only_without_liveness(door):
    for kind in clips.PRINTS:
        frames = clips.printed(np.asarray(ADA[3]), kind, 5)
        assert set(outcomes(door, frames)) == {(None, False)}, kind
    assert outcomes(door, [ADA[3]] * 3) == [(None, False)]
    assert outcomes(door, [ADA[3]], liveness=False) == [("ada", None)]


def test_a_large_frame_is_described_where_its_ear_is(door):
    large = Image.new("RGB", (1920, 1080), "grey")  # which is first decoded at half its size
    large.paste(ADA[3].resize((640, 480)), (1200, 550))
    assert outcomes(door, [jpeg(large)], liveness=False) == [("ada", None)]


def test_a_real_ear_does_not_vouch_for_a_print(door, monkeypatch):
    frames = STRANGER[::2] + [ADA[3]] * 5
    assert outcomes(door, frames) == [(None, True), (None, False)]
    monkeypatch.setattr("earmark.video.visits.is_among", lambda *arguments: True)
    assert outcomes(door, frames) == [(None, True)]  # even if the swap goes unnoticed


def test_a_visit_spends_no_more_than_its_false_match_rate(door, monkeypatch):
    rates, identify = [], recognition.identify
    monkeypatch.setattr(
        recognition, "identify", lambda *own: rates.append(own[2]) or identify(*own)
    )
    door.set_rates(identify=0.002)
    assert outcomes(door, STRANGER + STRANGER[::-1], fps=0.5, liveness=False) == [(None, None)]
    assert len(rates) > 10 and 0.001 < sum(rates) < 0.002
    assert 0.999 < sum(map(evidence.share_of_rate, range(86_400))) < 1


def test_an_erasure_takes_effect_during_a_visit(door):
    watcher = door.watcher()
    assert watcher.see(ADA[0], 0).ears[0].state == "turn"
    Gallery.open(door.location).erase("ada")
    assert not any(watcher.see(frame, at / 5).named for at, frame in enumerate(ADA, 1))
    assert [(visit.subject, visit.live) for visit in watcher.finish().ended] == [(None, True)]


def test_a_file_is_turned_upright(tmp_path):
    file = film(tmp_path / "phone.mp4", [ADA[0].rotate(90, expand=True)] * 2)
    content, one = bytearray(file.read_bytes()), 1 << 16
    matrix = content.index(b"tkhd") + 44
    content[matrix : matrix + 20] = struct.pack(">5i", 0, one, 0, -one, 0)
    file.write_bytes(content)
    first, second = sources.in_file(file)
    assert (first.time, second.time) == (0, 0.2)
    assert np.abs(np.subtract(first.photo, ADA[0], dtype=int)).mean() < 6


def test_a_folder_is_read_in_the_order_of_its_numbers(tmp_path, caplog):
    for number in (1, 2, 10):
        Image.new("L", (8, 8), number).save(tmp_path / f"frame{number}.png")
    (tmp_path / "frame3.png").write_bytes(b"damaged")
    frames = sources.open_source(tmp_path, fps=2).frames
    levels = [(time, photo and photo.getpixel((0, 0))[0]) for time, photo in frames]
    assert levels == [(0, 1), (0.5, 2), (1, None), (1.5, 10)] and "frame3.png" in caplog.text


def test_bad_sources(door, tmp_path):
    (tmp_path / "text.mp4").write_text("not a video")
    (tmp_path / "nothing").mkdir()
    closed = f"127.0.0.1:{free_port()}"
    for source, cause in {
        tmp_path / "text.mp4": "not a video",
        tmp_path / "nothing": "no frames",
        tmp_path / "absent.mp4": "absent.mp4 is no file",
        f"admin:secret@{closed}": "is no file",
        f"rtsp://admin:secret@{closed}/?token=secret": "cannot be opened",
    }.items():
        with pytest.raises(InputError, match=cause) as refusal:
            list(door.watch(source))
        assert "secret" not in str(refusal.value)


@contextmanager
def ip_camera(*connections):
    """MJPEG. Each connection repeats its frames, until `camera.drop` is set."""

    class Camera(BaseHTTPRequestHandler):
        drop, sent, scenes = threading.Event(), 0, iter(connections)

        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
            self.end_headers()
            scene = list(map(jpeg, next(self.scenes, [NOBODY])))
            with suppress(OSError):
                while not self.drop.wait(0.08):
                    picture = scene[Camera.sent % len(scene)]
                    head = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(picture)}"
                    self.wfile.write(f"{head}\r\n\r\n".encode() + picture + b"\r\n")
                    Camera.sent += 1
                self.drop.clear()

    with http_server(Camera) as url:
        Camera.url = url.replace("//", "//admin:secret@") + "/video?token=secret"
        yield Camera


def test_a_dropped_stream_reconnects_and_its_password_is_never_printed(door, monkeypatch):
    with ip_camera(ADA + ADA[::-1], BAO + BAO[::-1]) as camera:
        monkeypatch.setenv("EARMARK_SOURCE", camera.url)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with running(EARMARK, "watch", "--json", **pipes) as process:
            assert loads(process.stdout.readline())["subject"] == "ada"
            camera.drop.set()
            assert loads(process.stdout.readline())["subject"] == "bao"
            process.send_signal(signal.SIGTERM)
            said = "".join(process.communicate())
    assert process.returncode == 0 and "Reconnected" in said and "secret" not in said


def test_a_slow_reader_gets_the_newest_frame():
    counting = [Image.new("RGB", (64, 64), (level,) * 3) for level in range(250)]
    with ip_camera(counting) as camera, closing(sources.open_source(camera.url).frames) as frames:
        levels = (photo.getpixel((0, 0))[0] for _, photo in frames if photo)
        first = next(levels)
        eventually(lambda: camera.sent > first + 12)
        assert next(islice(levels, 1, None)) > first + 4


def test_a_clip_is_enrolled_by_a_few_varied_frames(door, tmp_path):
    clip = film(tmp_path / "ines.MOV", [*STRANGER, NOBODY, *turning(8, "left")])
    enrolled = records(run("enroll", "ines", clip, "--json"))
    sides = [own["side"] for own in enrolled if own["added"]]
    assert 2 <= sides.count("left") <= 3 and 2 <= sides.count("right") <= 3
    assert outcomes(door, STRANGER[::2] + turning(8, "left")[::2]) == [("ines", True)]
    with pytest.raises(PhotoError, match="somebody else"):
        door.enroll("two", film(tmp_path / "two.mp4", ADA[:2] + BAO[:2]), force=True)
    with pytest.raises(NoEarError):
        door.enroll("wall", film(tmp_path / "wall.mp4", [NOBODY]))


def test_the_route_shows_states_and_no_scores(door, monkeypatch):
    monkeypatch.setattr("earmark.service.streams.STREAMS_A_KEY", 1)
    keys = [{"Authorization": f"Bearer {door.api_keys.add(name)}"} for name in ("gate", "other")]
    service = Service(door, door, Options({Role.RECOGNITION: 1000}, 3600, []))
    client = TestClient(create_app(service), "http://localhost", headers=keys[0])

    def send(frame, query, stream="front", **options):
        return client.post(f"/v1/watch/{stream}?{query}", files={"photo": jpeg(frame)}, **options)

    door.journal.keep(1)
    replies = [send(frame, f"time={at / 5}").json() for at, frame in enumerate(ADA)]
    assert replies[0]["ears"][0].items() >= {"state": "turn", "subject": None}.items()
    assert replies[-1]["ears"][0].keys() == {"box", "side", "state", "subject"}
    [visit] = [visit for reply in replies for visit in reply["visits"]]
    assert (visit["subject"], [own.key for own in door.journal()]) == ("ada", ["gate"])
    for query in ("time=0", "time=nan", "time=2&liveness=false"):
        assert send(ADA[0], query).status_code == 422
    assert send(ADA[0], "", "back").status_code == 429
    assert send(ADA[7], "", headers=keys[1]).json()["ears"][0]["subject"] is None
    [unnamed] = client.delete("/v1/watch/front", headers=keys[1]).json()["visits"]
    assert unnamed["live"] is False and client.delete("/v1/watch/front").json()["visits"] == []
