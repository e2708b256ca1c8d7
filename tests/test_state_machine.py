"""Writes, attacks and repairs in any order, against a plain dictionary."""

import random
from contextlib import suppress
from sqlite3 import DatabaseError

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test
from support import copies, random_templates, reopened, sql

from earmark import Gallery

POOL = random_templates(40)
names, seeds = st.sampled_from("abcdefghijkl"), st.integers(0, 999)


def test_the_gallery_behaves_as_a_dictionary(tmp_path_factory, weightless, monkeypatch):
    monkeypatch.setattr("earmark.gallery.index.index.SEGMENT_PEOPLE", 3)

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.gallery = Gallery.create(tmp_path_factory.mktemp("machine"), model=weightless)
            self.people = {}
            self.old_files = [[copy.read_bytes()] for copy in copies(self.gallery)]
            self.victim = None  # the copy under attack; the other stays sound until the next use

        @rule(photos=st.lists(st.tuples(names, st.integers(0, 39)), min_size=1, max_size=8))
        def enrol(self, photos):
            new = {(name, row) for name, row in photos if row not in self.people.get(name, ())}
            subjects, rows = zip(*photos, strict=True)
            assert self.gallery.enroll_templates(subjects, POOL[list(rows)]) == len(new)
            for name, row in new:
                self.people.setdefault(name, set()).add(row)
            self.used()

        @precondition(lambda self: self.people)
        @rule(seed=seeds)
        def erase(self, seed):
            name = random.Random(seed).choice(sorted(self.people))
            assert self.gallery.erase(name).templates == len(self.people.pop(name))
            self.used()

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

        @rule(act=st.sampled_from([Gallery.rekey, lambda gallery: gallery.audit(repair=True)]))
        def maintain(self, act):
            act(self.gallery)
            self.used()

        @rule()
        def reopen(self):
            self.gallery = reopened(self.gallery)

        @rule(row=st.integers(0, 39))
        def search(self, row):
            [result] = self.gallery.search(POOL[row], top=12)
            means = {name: POOL[list(rows)].mean(axis=0) for name, rows in self.people.items()}
            scores = {candidate.subject: candidate.score for candidate in result.candidates}
            assert scores.keys() == means.keys()
            for name, mean in means.items():
                assert abs(scores[name] - mean @ POOL[row] / np.linalg.norm(mean)) < 0.01
            self.used()

        def used(self):
            assert self.gallery.subjects() == {name: len(own) for name, own in self.people.items()}
            assert self.gallery.audit()
            self.victim = None
            for old, copy in zip(self.old_files, copies(self.gallery), strict=True):
                old.append(copy.read_bytes())

    run_state_machine_as_test(Machine, settings=settings(max_examples=25, stateful_step_count=25))
