"""The server under a memory cap, sent the costliest requests that its limits allow."""

import io
import re
import struct
import sys
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from PIL import Image
from servers import serving
from support import upload

resource = pytest.importorskip("resource")
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's process limits")

CAP = 1_500_000_000


def png(width, height, depth, colour_type, channels):
    def chunk(kind, content):
        body = kind + content
        return struct.pack(">I", len(content)) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    packer, row = zlib.compressobj(1), bytes(1 + width * channels * depth // 8)
    rows = b"".join(packer.compress(row) for _ in range(min(height, 10_000))) + packer.flush()
    chunks = chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    return b"\x89PNG\r\n\x1a\n" + chunks


def progressive_jpeg(width, height):
    file = io.BytesIO()
    Image.new("RGB", (16, 16)).save(file, "JPEG", progressive=True)
    return file.getvalue().replace(b"\x08\0\x10\0\x10", struct.pack(">BHH", 8, height, width))


def earless(side):
    """Not blank, so that it is searched closely."""
    file = io.BytesIO()
    Image.linear_gradient("L").resize((side, side)).save(file, "JPEG")
    return file.getvalue()


@pytest.fixture
def client(gallery, tmp_path):
    """Not forked, so that all its memory is counted."""
    with serving(tmp_path / "service.log") as client:
        client.timeout = 170  # the last of its requests waits for all the others
        yield client


def test_the_server_stays_under_its_cap(client, visitors):
    ada = visitors["ada"].read_bytes()
    photos = [
        *[(earless(2000), 422)] * 6,
        *[(png(8900, 8900, 8, 6, 4), 422)] * 3,
        (png(8900, 8900, 16, 0, 1), 422),
        (png(1, 79_000_000, 8, 0, 1), 422),
        (progressive_jpeg(16320, 12240), 422),
        *[(ada + bytes(49_000_000), 200)] * 10,
        *[(ada, 200)] * 4,
    ]

    def send(photo):
        return client.post("/v1/identify", files={"photo": ("a", photo[0])}).status_code

    # Threads' stacks count toward this limit though they are never used, so it has room for them.
    resource.prlimit(client.process.pid, resource.RLIMIT_DATA, (2 * CAP, 2 * CAP))
    with ThreadPoolExecutor(len(photos)) as pool:
        assert list(pool.map(send, photos)) == [status for _, status in photos]
    status = Path(f"/proc/{client.process.pid}/status").read_text()
    assert 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < CAP
    assert client.post("/v1/identify", files=upload(visitors["ada"])).json()["subject"] == "ada"
