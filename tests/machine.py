"""Writes, attacks and repairs in any order, against a plain dictionary."""

import random

import numpy as np
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

from benchmarks.stand_in import StandIn, crop_of
from earmark import Gallery

names, seeds = st.sampled_from("abcdefghijkl"), st.integers(0, 999)
photos = st.builds("x{}/{}".format, st.integers(0, 9), st.integers(0, 3)).map(str.encode)
anyone = precondition(lambda self: self.people)


class GalleryMachine(RuleBasedStateMachine):
    """A subclass says where the gallery is, and how a copy of it is attacked."""

    versions: tuple[StandIn, StandIn]

    def __init__(self, location, home):
        super().__init__()
        self.place = {"path": location, "home": home}
        self.gallery = Gallery.create(model=self.versions[0], **self.place)
        self.people = {}  # by subject: their display name, whether expired, and photos by id
        self.enrol([("a", b"x0/0"), ("a", b"x0/1"), ("b", b"x1/0"), ("c", b"x2/1")])

    def teardown(self):
        self.gallery.close()

    def someone(self, seed):
        return random.Random(seed).choice(sorted(self.people))

    @rule(offers=st.lists(st.tuples(names, photos), min_size=1, max_size=8))
    def enrol(self, offers):
        outcomes = self.gallery.enroll_many(offers, force=True)
        for (name, photo), outcome in zip(offers, outcomes, strict=True):
            own = self.people.setdefault(name, {"name": None, "expired": False, "photos": {}})
            assert outcome.added == (photo not in own["photos"].values())
            own["photos"] |= {outcome.id: photo} if outcome.added else {}
        self.used()

    @anyone
    @rule(seed=seeds, expired=st.booleans())
    def update(self, seed, expired):
        subject, expires = self.someone(seed), "2001-01-01" if expired else ""
        self.gallery.update(subject, name=str(seed), expires=expires)
        self.people[subject] |= {"name": str(seed), "expired": expired}
        self.used()

    @anyone
    @rule(seed=seeds, other=names)
    def rename_or_merge(self, seed, other):
        if (subject := self.someone(seed)) == other:
            return
        own = self.people.pop(subject)
        if into := self.people.get(other):
            self.gallery.merge(subject, other, force=True)
            into |= {key: into[key] or own[key] for key in ("name", "expired")}
            into["photos"] |= own["photos"]
        else:
            self.gallery.rename(subject, other)
            self.people[other] = own
        self.used()

    @anyone
    @rule(seed=seeds, whole=st.booleans())
    def erase(self, seed, whole):
        own = self.people[subject := self.someone(seed)]["photos"]
        if whole or not own:
            assert self.gallery.erase(subject).templates == len(self.people.pop(subject)["photos"])
        else:
            self.gallery.erase(subject, photo=(id_ := random.Random(seed).choice(sorted(own))))
            del own[id_]
        self.used()

    @rule(job=st.sampled_from(["rekey", "repair", "upgrade", "erase the expired"]))
    def maintain(self, job):
        if job == "upgrade":
            self.gallery.upgrade(
                self.versions[self.gallery.model.sha256 == self.versions[0].sha256]
            )
        elif job == "erase the expired":
            self.gallery.erase_expired()
            self.people = {name: own for name, own in self.people.items() if not own["expired"]}
        else:
            self.gallery.rekey() if job == "rekey" else self.gallery.audit(repair=True)
        self.used()

    @rule()
    def reopen(self):
        self.gallery.close()
        self.gallery = Gallery.open(**self.place)

    @rule(photo=photos)
    def search(self, photo):
        scores = {own.subject: own.score for own in self.gallery.identify(photo, top=12).candidates}
        assert scores.keys() == {
            name for name, own in self.people.items() if own["photos"] and not own["expired"]
        }
        [probe] = self.vectors([photo])
        for name, score in scores.items():
            own = list(self.people[name]["photos"].values())
            sides = ([one for one in own if one[-1] % 2 == side] for side in (0, 1))
            means = [self.vectors(side).mean(axis=0) for side in sides if side]
            assert abs(score - max(mean @ probe / np.linalg.norm(mean) for mean in means)) < 0.01
        self.used()

    def vectors(self, photos):
        rows = np.array([ear.template.vector for ear in self.gallery.model.try_ears(photos)], float)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)

    def used(self):
        assert list(self.gallery.subjects()) == sorted(self.people)
        for subject, own in self.people.items():
            record = self.gallery.show(subject)
            assert (record.name, record.expired) == (own["name"], own["expired"])
            assert [photo.id for photo in record.photos] == sorted(own["photos"])
            for id_, photo in list(own["photos"].items())[-1:]:
                assert self.gallery.crop(subject, id_) == crop_of(photo)
