"""Load on `earmark serve`, beside the library: python -m benchmarks.service [REQUESTS]"""

import asyncio
import os
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import earmark
from benchmarks import people as rendered
from benchmarks.timing import KEY, serving

CLIENTS, ENROL_EVERY, ROUND = 32, 10, 2000


def jpeg(person: int) -> bytes:
    rendered.portrait(person).save(content := BytesIO(), "JPEG", quality=90)
    return content.getvalue()


def library_rate(gallery: earmark.Gallery, photos: list[bytes], numbers: range) -> float:
    def visit(number: int) -> object:
        photo = photos[number % len(photos)]
        if number % ENROL_EVERY:
            return gallery.identify(photo)
        return gallery.enroll(f"{number}", photo, force=True)

    with ThreadPoolExecutor(4) as pool:
        start = time.perf_counter()
        list(pool.map(visit, numbers))
        return len(numbers) / (time.perf_counter() - start)


async def load(port: int, photos: list[bytes], numbers: range) -> Counter[int]:
    """Bare sockets, as the clients share the server's cores."""
    statuses: Counter[int] = Counter()
    waiting = iter(numbers)

    async def client() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for number in waiting:
            path = "identify" if number % ENROL_EVERY else f"subjects/{number}/photos?force=1"
            part = (
                b'--earmark\r\nContent-Disposition: form-data; name="photo"; filename="a"\r\n\r\n'
            )
            body = part + photos[number % len(photos)] + b"\r\n--earmark--\r\n"
            head = (
                f"POST /v1/{path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\n"
                "Content-Type: multipart/form-data; boundary=earmark\r\n"
                f"Content-Length: {len(body)}\r\n\r\n"
            )
            writer.write(head.encode() + body)
            reply = await reader.readuntil(b"\r\n\r\n")
            await reader.readexactly(int(re.findall(rb"content-length: (\d+)", reply)[0]))
            statuses[int(reply[9:12])] += 1
        writer.close()

    await asyncio.gather(*(client() for _ in range(CLIENTS)))
    return statuses


def main(scratch: Path, requests: int = 20_000) -> None:
    os.environ |= {"EARMARK_HOME": str(scratch), "EARMARK_GALLERY": str(scratch / "gallery")}
    photos = [jpeg(person) for person in range(23)]
    twin = earmark.Gallery.open(scratch / "twin", create=True)  # grows in step with the served one
    twin.identify(photos[0])
    with serving(scratch) as (client, process):
        for first in range(0, requests, ROUND):
            numbers = range(first, first + ROUND)
            library = library_rate(twin, photos, numbers)
            start = time.perf_counter()
            statuses = asyncio.run(load(client.base_url.port, photos, numbers))
            rate = ROUND / (time.perf_counter() - start)
            memory = int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(process)]))
            share = f"{rate:.0f} a second, {rate / library:.0%} of the library's"
            print(f"{first + ROUND:>6}: {share}, {memory // 1000} MB, {dict(statuses)}", flush=True)
    with earmark.Gallery.open() as gallery:
        assert gallery.audit()
        print(f"{gallery.people} of {requests // ENROL_EVERY} enrolments were kept")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(folder), *map(int, sys.argv[1:]))
