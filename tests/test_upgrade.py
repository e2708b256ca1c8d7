"""Moving a gallery to another model."""

from dataclasses import replace

import pytest
from clinics import ORIGINALS, PEOPLE, everything, filled, named, photo
from support import copies, random_templates, reopened, sql

from earmark import Gallery, GalleryError, Model, UpgradeError, check_proof
from earmark.progress import Progress


@pytest.fixture
def later(versions):
    return versions[1]


@pytest.fixture
def without_crops(tmp_path, stand_in):
    return filled(Gallery.create(tmp_path / "gallery", model=stand_in, crops=False))


class Interrupting(Progress):
    """Runs an action once the people's templates are staged."""

    def __init__(self, action):
        self._action = action

    def track(self, items, label):
        yield from items
        self._action()


@pytest.fixture(autouse=True)
def small_steps(monkeypatch):
    monkeypatch.setattr("earmark.gallery.people.upgrade._PEOPLE_AT_ONCE", 2)


def test_an_upgrade_keeps_all_but_the_templates(clinic, later):
    clinic.update("p1", name="Bao", expires="2999-01-01", details={"ward": "3B"})
    clinic.api_keys.add("door")
    receipt, before, server = clinic.prove("p1"), everything(clinic), reopened(clinic)
    assert named(server, "p1") == "p1"
    done = clinic.upgrade(later)
    assert (done.changed, done.people, done.photos, done.photos_left) == (True, 8, 24, 0)
    assert named(server, "p1") == "p1"  # with no restart
    for gallery in (clinic, server, reopened(clinic)):
        assert everything(gallery) == (*before[:3], later.sha256)
    key = clinic.public_key
    assert check_proof(clinic.prove("p1"), key=key).events == check_proof(receipt, key=key).events
    assert len(clinic.api_keys.by_hash()) == 1 and clinic.audit() and not clinic.repairs()
    assert all(sql(copy, "SELECT count(*) FROM details") == [(48,)] for copy in copies(clinic))
    assert [file.name for file in clinic.replica.iterdir()] == ["events.sqlite"]
    assert not clinic.upgrade(later).changed


def test_templates_of_the_earlier_model_are_refused(clinic, later):
    reopened(clinic).upgrade(later)
    for use in (clinic.search, lambda rows: clinic.enroll_templates(["x"], rows)):
        with pytest.raises(GalleryError, match="another model"):
            use(random_templates(1))
    assert clinic.enroll("new", b"new/0")[0].added and named(clinic, "new") == "new"


def test_a_batch_of_searches_goes_on_across_an_upgrade(clinic, later):
    answers = clinic.identify_many(photo(person, 4) for person in PEOPLE * 7)
    first = next(answers)
    reopened(clinic).upgrade(later)
    assert [own.subject for own in (first, *answers)] == PEOPLE * 7


def test_whoever_cannot_be_moved_is_named_first(clinic, later, versions):
    clinic.enroll("poor", b"poor/90", consent="form 2")
    clinic.enroll("p0", b"p0/90")
    before = clinic.checkpoint
    with pytest.raises(UpgradeError, match="poor") as refusal:
        clinic.upgrade(later)
    assert refusal.value.subjects == ["poor"] and clinic.checkpoint == before
    done = clinic.upgrade(later, leave_behind=True)
    assert (done.left_behind, done.photos_left) == (["poor"], 2)
    assert named(clinic, "poor") is None and clinic.show("poor").consent == "form 2"
    assert [own.usable for own in clinic.show("p0").photos] == [True, True, True, False]
    assert clinic.upgrade(versions[0]).photos == 26 and named(clinic, "poor") == "poor"


def test_originals_bring_back_nothing_that_was_erased(without_crops, later):
    gallery = without_crops
    gallery.erase("p0")
    gallery.erase("p1", photo=5)
    gallery.rename("p2", "renamed")
    gallery.set_crops(True)
    with pytest.raises(UpgradeError, match="--from"):
        gallery.upgrade(later)
    with pytest.raises(UpgradeError) as refusal:
        gallery.upgrade(later, originals=[*ORIGINALS[:-3], ("p7", b"stranger/0")])
    assert refusal.value.subjects == ["p7"]
    assert gallery.upgrade(later, originals=ORIGINALS).photos == 20
    assert [named(gallery, own) for own in PEOPLE[:4]] == [None, "p1", "renamed", "p3"]
    assert [(own.id, own.crop) for own in gallery.show("p1").photos] == [(4, True), (6, True)]
    assert gallery.audit()


def test_changes_during_an_upgrade_are_kept(clinic, later):
    def meanwhile():
        with reopened(clinic) as server:
            server.erase("p0")
            server.merge("p1", "p2", force=True)
            server.rename("p3", "renamed")
            server.enroll("new", b"new/0")

    assert clinic.upgrade(later, progress=Interrupting(meanwhile)).photos == 22
    assert [named(clinic, own) for own in ("p0", "p3", "new")] == [None, "renamed", "new"]
    assert clinic.subjects()["p2"] == 6 and clinic.audit()


def test_an_interrupted_upgrade_goes_on_where_it_stopped(clinic, later, monkeypatch):
    before = everything(clinic)
    with pytest.raises(ZeroDivisionError):
        clinic.upgrade(later, progress=Interrupting(lambda: 1 / 0))
    assert everything(clinic) == before
    monkeypatch.setattr(later, "try_ears", lambda *photos, **options: 1 / 0)
    assert clinic.upgrade(later).photos == 24


def test_a_rekey_during_an_upgrade_loses_only_its_work(clinic, later):
    with pytest.raises(GalleryError, match="run it again"):
        clinic.upgrade(later, progress=Interrupting(reopened(clinic).rekey))
    assert clinic.upgrade(later).photos == 24 and clinic.audit()


@pytest.mark.parametrize("crops", [True, False])
def test_real_photos_move_to_another_model(model, people, visitors, tmp_path, crops):
    originals = [(name, people / name / "0.png") for name in ("ada", "bao")]
    gallery = Gallery.create(tmp_path / "gallery", crops=crops)
    gallery.enroll_many(originals)
    another = Model(replace(model.bundle, card="another").pack())
    assert gallery.upgrade(another, originals=() if crops else originals).photos == 2
    assert (
        gallery.identify(visitors["ada"]).subject == "ada" and gallery.model.sha256 != model.sha256
    )
