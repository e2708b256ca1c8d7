"""The soak's clients. Each holds the servers to what they have acknowledged."""

import io
import itertools
import random
import time
from collections import Counter
from collections.abc import Callable
from functools import cache, partial
from threading import Event
from typing import Any, NamedTuple

import httpx2
from PIL import Image
from support import ear_photo, turning

# Rendered people, by number. The residents and the visitor are those who have clips.
RESIDENTS, VISITOR, CHANGING, STRANGERS = [0, 1], 8, range(12, 32), range(32, 40)
_FPS = 5


class Record(NamedTuple):
    subject: str
    note: str
    photos: int


def jpeg(image: Image.Image) -> bytes:
    image.save(content := io.BytesIO(), "JPEG", quality=92)
    return content.getvalue()


@cache
def photo(person: int, number: int) -> bytes:
    return jpeg(ear_photo(person, number))


class Traffic:
    """A subject is `person-serial`, so that any name can be judged."""

    def __init__(self, servers: list[httpx2.Client]) -> None:
        self._servers, self._serials = servers, itertools.count()
        self.counts: Counter[str] = Counter()
        self.faults: list[str] = []
        self.slowest = 0.0  # seconds
        self._records: dict[int, Record | None] = dict.fromkeys([*RESIDENTS, *CHANGING])
        self._retired: dict[str, float] = {}  # when each subject's end was acknowledged
        for person in self._records:
            self._change(person, random.Random(person))

    def jobs(self) -> list[Callable[[Event], None]]:
        clerks = (partial(self._clerk, number) for number in (0, 1))
        return [*clerks, self._door, *(partial(self._camera, number) for number in (0, 1))]

    def check_everyone(self) -> None:
        held = {record.subject for record in self._records.values() if record}
        for server in self._servers:
            for person, record in self._records.items():
                self._expect(person, [record], server)
            if held != {own["subject"] for own in server.get("/v1/subjects").json()["subjects"]}:
                self.faults.append("the roster is not what was acknowledged")

    def _clerk(self, number: int, stopping: Event) -> None:
        rng = random.Random(number)
        while not stopping.wait(0.5):
            self._change(rng.choice(CHANGING[number::2]), rng)

    def _change(self, person: int, rng: random.Random) -> None:
        """Through one server, and read back through the other."""
        writer, reader = rng.sample(self._servers, 2)
        old, fresh = self._records[person], f"{person}-{next(self._serials)}"
        self._expect(person, [old], reader)
        path, roll = f"/v1/subjects/{old.subject if old else fresh}", rng.random()
        if old is None:
            files = [("photo", photo(person, number)) for number in (0, 1, 2)]
            new, reply = (
                Record(fresh, "", 3),
                self._ask(writer, "POST", f"{path}/photos", files=files),
            )
        elif roll < 0.4:
            new = old._replace(note=fresh)
            reply = self._ask(writer, "PATCH", path, json={"consent": fresh})
        elif roll < 0.7:
            new = old._replace(subject=fresh)
            reply = self._ask(writer, "POST", f"{path}/rename", json={"to": fresh})
        else:
            new, reply = None, self._ask(writer, "DELETE", path)
        if reply.is_success:
            self.counts["acknowledged writes"] += 1
            if old and (not new or new.subject != old.subject):
                self._retired[old.subject] = time.monotonic()
        elif reply.status_code == 503:  # it may be stored or not; a later write comes after it
            self.counts["writes that got 503"] += 1
            resident = self._records[RESIDENTS[0]]
            self._until(writer, "PATCH", f"/v1/subjects/{resident.subject}", json={"name": fresh})
        else:
            self.counts[
                f"writes refused as {reply.json().get('reason', reply.json()['code'])}"
            ] += 1
        allowed = [new] if reply.is_success else [old, new] if reply.status_code == 503 else [old]
        self._records[person] = self._expect(person, allowed, reader)

    def _expect(
        self, person: int, allowed: list[Record | None], server: httpx2.Client
    ) -> Record | None:
        roster = self._until(server, "GET", "/v1/subjects")["subjects"]
        found = None
        for subject in (
            own["subject"] for own in roster if own["subject"].startswith(f"{person}-")
        ):
            shown = self._until(server, "GET", f"/v1/subjects/{subject}")
            found = Record(
                subject, shown["consent"] or "", sum(own["usable"] for own in shown["photos"])
            )
        if found not in allowed:
            self.faults.append(f"lost write: {found} is none of {allowed}")
        return found

    def _door(self, stopping: Event) -> None:
        rng = random.Random(2)
        while not stopping.wait(0.3):
            person, asked = rng.choice([*CHANGING, *STRANGERS]), time.monotonic()
            content = photo(person, rng.randrange(3, 6))
            reply = self._ask(rng.choice(self._servers), "POST", "/v1/identify", content=content)
            if reply.is_success:
                self.counts["photos searched"] += 1
                self.counts["photos named"] += self._judge(person, reply.json()["subject"], asked)

    def _camera(self, number: int, stopping: Event) -> None:
        empty = [jpeg(Image.new("RGB", (320, 240), "grey"))] * 2 * _FPS
        clips = {own: [*map(jpeg, turning(own)), *empty] for own in [*RESIDENTS, VISITOR]}
        frames = ((person, frame) for person in itertools.cycle(clips) for frame in clips[person])
        for place, (person, frame) in enumerate(frames):
            if stopping.wait(1 / _FPS):
                return
            path, asked = f"/v1/watch/door?time={place / _FPS}", time.monotonic()
            reply = self._ask(self._servers[number], "POST", path, content=frame)
            self.counts["frames"] += reply.is_success
            for visit in reply.json().get("visits", ()):
                self.counts["visits"] += 1
                named = self._judge(person, visit["subject"], asked)
                self.counts[f"visits named by camera {number}"] += named

    def _judge(self, person: int, subject: str | None, asked: float) -> bool:
        if subject and not subject.startswith(f"{person}-"):
            self.faults.append(f"wrong name: person {person} was called {subject}")
        if subject and self._retired.get(subject, asked) < asked:
            self.faults.append(f"stale name: {subject} had been erased or renamed")
        return subject is not None

    def _ask(self, server: httpx2.Client, method: str, path: str, **body: Any) -> httpx2.Response:
        reply = server.request(method, path, timeout=300, **body)
        self.slowest = max(self.slowest, reply.elapsed.total_seconds())
        if reply.status_code == 503:
            self.counts[f"replies of {reply.json()['code']}"] += 1
        if reply.status_code not in (200, 422) and reply.json()["code"] != "gallery_unavailable":
            self.faults.append(f"unexpected reply to {method} {path}: {reply.text}")
        return reply

    def _until(self, server: httpx2.Client, method: str, path: str, **body: Any) -> Any:
        for _ in range(300):
            if (reply := self._ask(server, method, path, **body)).status_code != 503:
                break
            time.sleep(1)
        return reply.raise_for_status().json()
