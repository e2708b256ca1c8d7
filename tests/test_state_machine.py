"""The state machine on SQLite, where whole files are attacked."""

import random
from contextlib import suppress
from sqlite3 import DatabaseError

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import rule, run_state_machine_as_test
from machine import GalleryMachine, seeds
from support import copies, sql


def test_the_gallery_behaves_as_a_dictionary(tmp_path_factory, versions, stand_in, monkeypatch):
    monkeypatch.setattr("earmark.gallery.index.index.SEGMENT_PEOPLE", 3)
    monkeypatch.setattr(GalleryMachine, "versions", versions, raising=False)

    class Machine(GalleryMachine):
        def __init__(self):
            self.old_files = [[], []]
            super().__init__(tmp_path_factory.mktemp("machine"), None)

        @rule(
            side=st.integers(0, 1),
            kind=st.sampled_from(["flip", "cut", "remove", "old", "swap"]),
            seed=seeds,
        )
        def attack(self, side, kind, seed):
            self.victim = side if self.victim is None else self.victim
            file, rng = copies(self.gallery)[self.victim], random.Random(seed)
            content = bytearray(file.read_bytes() if file.exists() else b"") or bytearray(1)
            for _ in range(5):
                content[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
            if kind == "remove":
                file.unlink(missing_ok=True)
            elif kind == "swap":
                with suppress(DatabaseError, UnicodeDecodeError):
                    sql(file, "REPLACE INTO events SELECT position / 2, leaf, sealed FROM events")
            elif kind == "old":
                file.write_bytes(rng.choice(self.old_files[self.victim]))
            else:
                file.write_bytes(
                    content[: rng.randrange(len(content))] if kind == "cut" else content
                )

        def used(self):
            super().used()
            assert self.gallery.audit()
            self.victim = None  # the copy under attack; the other stays sound until the next use
            for old, copy in zip(self.old_files, copies(self.gallery), strict=True):
                old.append(copy.read_bytes())

    run_state_machine_as_test(Machine, settings=settings(max_examples=10, stateful_step_count=25))
