"""People's records: what they hold, and correcting, finding, exporting and erasing them."""

import io
import json
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta
from hashlib import sha256

import pytest
from clinics import PEOPLE, everything, named
from PIL import Image
from support import copies, database, files_below, random_templates, reopened, sql

from benchmarks.stand_in import GRID_BYTES, crop_of
from earmark import (
    ExpiredError,
    Fields,
    Gallery,
    InputError,
    RefusedError,
    UnknownSubjectError,
    check_proof,
)
from earmark.gallery.index.index import VERSION
from earmark.gallery.people import enrolment
from earmark.gallery.people.recognition import Enrolled
from earmark.subjects import loose_key

YESTERDAY = date.today() - timedelta(days=1)


def rebuilt(gallery):
    """With its index made anew from the log."""
    assert gallery.audit()
    sql(database(gallery), "DELETE FROM parts WHERE name LIKE 'index%'")
    return reopened(gallery)


def test_a_record_holds_what_was_given_and_takes_corrections(clinic):
    fields = {"name": "Ada King", "expires": "2999-12-31", "details": {"ward": "3B", "bed": "7"}}
    [added] = clinic.enroll("s-17", b"ada/1", consent="form 9", **fields)
    shown = clinic.show("s-17").to_json()
    assert shown.items() >= (fields | {"subject": "s-17", "consent": "form 9"}).items()
    assert [(own["id"], own["side"]) for own in shown["photos"]] == [(added.id, "right")]
    assert added.side == clinic.identify(b"ada/3").side == clinic.verify("s-17", b"ada/3").side

    record = clinic.update("s-17", consent="renewed", expires="", details={"bed": None, "a": "1"})
    assert (record.name, record.consent, record.expires) == ("Ada King", "renewed", None)
    assert record.details == {"ward": "3B", "a": "1"} and "Only the right" in record.advice
    before = clinic.checkpoint
    assert clinic.update("s-17", name="Ada King") == record and clinic.checkpoint == before
    assert rebuilt(clinic).show("s-17") == record
    assert "3B" not in json.dumps(list(clinic.events()))


def test_a_list_gives_each_person_their_own_fields(clinic):
    records = {"a": Fields(consent="form A"), "b": Fields(expires="soon"), "p0": Fields(name="P")}
    pairs = [("a", b"a/0"), ("b", b"b/0"), ("c", b"c/0"), ("p0", b"p0/0")]
    outcomes = clinic.enroll_many(pairs, consent="poster", records=records)
    assert "expiry" in str(outcomes[1]) and not outcomes[3].added
    assert [clinic.show(own).consent for own in ("a", "c", "p0")] == ["form A", "poster", "poster"]
    assert clinic.show("p0").name == "P" and "b" not in clinic.subjects()


def test_each_side_is_a_row_of_its_own_and_each_photo_has_its_grid(clinic):
    for number in (4, 5):
        found = clinic.identify(b"p2/%d" % number, top=20)
        assert found.subject == "p2" and found.candidates[0].score > 0.85
        assert sorted(own.subject for own in found.candidates) == PEOPLE
    templates = clinic._read(lambda view: Enrolled(view).templates(["p2"]))["p2"]
    assert [(own.side, len(own.grid)) for own in templates] == [
        (side, GRID_BYTES) for side in ("left", "right", "left")
    ]


def test_a_rename_keeps_photos_and_ids_and_frees_the_name(clinic):
    photos = clinic.show("p1").photos
    assert clinic.rename("p1", "Bao").photos == photos
    clinic.enroll("p1", b"other/0")
    for gallery in (clinic, rebuilt(clinic)):
        assert (named(gallery, "p1"), named(gallery, "other")) == ("Bao", "p1")
    for taken in ("p2", "P2"):
        with pytest.raises(InputError, match="merge"):
            clinic.rename("Bao", taken)
    assert clinic.rename("Bao", "BAO").subject == "BAO"
    assert clinic.rename("BAO", "P2", force=True).subject == "P2"


def test_a_merge_joins_photos_and_fills_empty_fields(clinic):
    clinic.update("p1", name="Source", expires="2999-01-01", details={"a": "1", "b": "1"})
    clinic.update("p2", name="Target", details={"b": "2"})
    record = clinic.merge("p1", "p2", allow="mismatch")
    assert (record.name, record.expires) == ("Target", "2999-01-01")
    assert record.details == {"a": "1", "b": "2"} and len(record.photos) == 6
    assert clinic.people == 7 and rebuilt(clinic).show("p2") == record
    for photo in (4, 5, 6):  # every event that the source had of its own
        clinic.erase("p2", photo=photo)
    assert everything(clinic) == everything(rebuilt(clinic))
    with pytest.raises(InputError, match="themselves"):
        clinic.merge("p2", "p2")


@pytest.mark.parametrize("expired", [[], ["p1"], ["p2"], ["p1", "p2"]])
def test_two_people_are_not_merged(clinic, expired):
    for subject in expired:
        clinic.update(subject, expires="2020-01-01")
    before = everything(clinic)
    with pytest.raises(RefusedError, match="p1 is unlike that of p2") as refusal:
        clinic.merge("p1", "p2")
    assert refusal.value.reason == "mismatch" and everything(clinic) == before


def test_a_persons_other_ear_is_merged_and_so_is_a_record_with_no_photo(clinic):
    clinic.enroll("left", [b"ada/0", b"ada/2"])
    clinic.enroll("right", [b"ada/1", b"ada/3"], allow="duplicate")
    assert len(clinic.merge("left", "right").photos) == 4
    for subject in ("p1", "p2"):
        for photo in clinic.show(subject).photos:
            clinic.erase(subject, photo=photo.id)
    clinic.merge("p1", "right")
    assert len(clinic.merge("right", "p2").photos) == 4


def test_removing_a_photo_keeps_the_record_that_it_began(clinic):
    clinic.enroll("ada", b"wrong/0", consent="form 9")
    clinic.enroll("ada", b"ada/0", force=True)
    first, second = clinic.show("ada").photos
    gone = clinic.erase("ada", photo=first.id)
    for gallery in (clinic, rebuilt(clinic)):
        assert (named(gallery, "wrong"), named(gallery, "ada")) == (None, "ada")
        assert (gallery.show("ada").consent, gallery.show("ada").photos) == ("form 9", [second])
    assert check_proof(clinic.prove(gone), key=clinic.public_key).events[-1]["erased"] == [first.id]
    with pytest.raises(InputError, match=f"their photos are: {second.id}"):
        clinic.erase("ada", photo=1)
    clinic.erase("ada", photo=second.id)
    assert clinic.subjects()["ada"] == 0 and named(clinic, "ada") is None
    with pytest.raises(UnknownSubjectError, match="no photo"):
        clinic.verify("ada", b"ada/2")


def test_an_erasure_blanks_every_event_and_detail_about_the_person(clinic, home, versions):
    clinic.update("p1", name="Bao")
    clinic.rename("p1", "b")
    clinic.merge("b", "p2", force=True)
    clinic.upgrade(versions[1])
    query = "SELECT number, sealed FROM details"
    before = dict(sql(database(clinic), query))
    gone = clinic.erase("p2")
    said = json.dumps(list(clinic.events()))
    assert not any(f'"{name}"' in said for name in ("p1", "p2", "b", "Bao"))
    assert all(len(sql(copy, query)) == 2 * 18 for copy in copies(clinic))
    removed = [before[number] for number in before.keys() - dict(sql(database(clinic), query))]
    disk = b"".join(files_below(clinic.location, home).values())
    assert len(removed) == 12 and not any(sealed[-500:-400] in disk for sealed in removed)
    [event] = check_proof(clinic.prove(gone.event), key=clinic.public_key).events
    assert len(event["erased"]) == 6 + 4 + 6 and rebuilt(clinic).people == 6


def test_several_are_erased_all_or_none(clinic):
    with pytest.raises(UnknownSubjectError):
        clinic.erase_many(["p0", "nobody"])
    gone = clinic.erase_many(["p1", "p0", "p1"])
    assert [own.subject for own in gone] == ["p1", "p0"] and clinic.people == 6
    assert len(check_proof(clinic.prove(gone), key=clinic.public_key).events) == 8


def test_the_expired_are_not_recognised_until_renewed(clinic, monkeypatch):
    clinic.update("p0", expires=date.today())
    clinic.update("p1", expires=YESTERDAY)
    assert named(clinic, "p0") == "p0"
    assert "p1" not in [own.subject for own in clinic.identify(b"p1/4", top=9).candidates]
    with pytest.raises(ExpiredError):
        clinic.verify("p1", b"p1/4")
    assert [own.subject for own in clinic.summaries(expired=True)] == ["p1"]
    clinic.update("p1", expires="2999-01-01")
    assert named(clinic, "p1") == "p1" and clinic.erase_expired() == []

    class Tomorrow(date):
        today = staticmethod(lambda: date.today() + timedelta(days=1))

    monkeypatch.setattr("earmark.gallery.log.state.date", Tomorrow)  # midnight, with no write
    assert named(clinic, "p0") is None and clinic.show("p0").expired
    assert [own.subject for own in clinic.erase_expired()] == ["p0"] and clinic.people == 7


def test_names_are_found_loosely_and_near_misses_are_queried(clinic):
    clinic.enroll("İbrahim Yılmaz", b"ibrahim/0")
    clinic.enroll("s-17", b"nikos/0", name="Νίκος Παπαδόπουλος")
    for sought in ("ibrahim", "YILMAZ", "mYil"):
        assert list(clinic.subjects(containing=sought)) == ["İbrahim Yılmaz"]
    assert list(clinic.subjects(containing="ΠΑΠΑΔΟΠΟΥΛΟΣ")) == ["s-17"]
    assert clinic.show("ibrahim yilmaz").subject == "İbrahim Yılmaz"
    for use in (clinic.erase, clinic.prove, lambda name: clinic.verify(name, b"ibrahim/2")):
        with pytest.raises(UnknownSubjectError, match="did you mean İbrahim Yılmaz"):
            use("ibrahim yilmaz")
    with pytest.raises(RefusedError, match="--allow spelling"):
        clinic.enroll("Ibrahim Yilmaz", b"other/0")
    first, second = clinic.enroll_many([("O'Neil", b"a/0"), ("O’Neil", b"b/0")])
    assert first.added and second.reason == "spelling"
    assert clinic.enroll("O’Neil", b"b/0", allow="spelling")[0].added
    assert clinic.enroll("p\u200d0\ufe0f", b"p0/4")[0].subject == "p0"


def test_the_index_is_versioned_with_the_spelling_that_routes_it():
    """If this fails, raise the index's VERSION, so that stored indexes are made anew."""
    ranges = (0x20, 0x250), (0x386, 0x3CF), (0x400, 0x460), (0x5D0, 0x5EB), (0x621, 0x653)
    letters = "".join(chr(code) for start, stop in ranges for code in range(start, stop))
    digest = sha256(loose_key(f"{letters} 1-2 a-b ’ 李 김 がパ").encode()).hexdigest()[:12]
    assert (VERSION, digest) == (2, "cc93aa62a69b")


def test_an_export_is_readable_without_earmark(clinic, tmp_path):
    clinic.update("p1", name="Zoë", details={"ward": "3B"})
    clinic.export("p1", tmp_path / "p1.zip")
    with zipfile.ZipFile(tmp_path / "p1.zip") as archive:
        record = json.loads(archive.read("record.json"))
        assert archive.read("ears/5.jpg") == crop_of(b"p1/1")
        assert len(check_proof(archive.read("receipt.json"), key=clinic.public_key).events) == 4
    assert (record["name"], record["history"][-1]["details"]) == ("Zoë", {"ward": "3B"})
    assert len(record["photos"][0]["template"]["vector"]) == 256
    clinic.export("p1", tmp_path / "p1.json")
    assert json.loads((tmp_path / "p1.json").read_bytes())["photos"] == record["photos"]
    with pytest.raises(InputError, match="exists"):
        clinic.export("p2", tmp_path / "p1.zip")


def test_a_real_crop_is_a_sealed_picture_of_the_ear(empty, visitors, home, caplog):
    [added] = empty.enroll("ada", visitors["ada"])
    crop = empty.crop("ada", added.id)
    assert Image.open(io.BytesIO(crop)).format == "JPEG" and "encrypted crop" in caplog.text
    assert not any(crop[-200:] in own for own in files_below(empty.location, home).values())


def test_crops_are_kept_only_when_chosen(stand_in, tmp_path):
    gallery = Gallery.create(tmp_path / "gallery", model=stand_in, crops=False)

    def kept(number):
        gallery.enroll("a", b"a/%d" % number)
        return [own.crop for own in gallery.show("a").photos]

    assert kept(0) == [False] and not gallery.keeps_crops
    gallery.set_crops(True)
    assert kept(2) == [False, True]
    gallery.set_crops(False)
    assert all(sql(copy, "SELECT count(*) FROM details") == [(2,)] for copy in copies(gallery))
    gallery.set_crops(True)
    assert kept(4) == [False, False, True] and gallery.audit()


def test_two_threads_cannot_enrol_one_ear_under_two_names(clinic, monkeypatch):
    together, judge = threading.Barrier(2), enrolment.refusals

    def slowly(*arguments):
        verdicts = judge(*arguments)
        with pytest.raises(threading.BrokenBarrierError):
            together.wait(0.2)  # both would get here, were it not under the lock
        return verdicts

    monkeypatch.setattr(enrolment, "refusals", slowly)
    with ThreadPoolExecutor(2) as pool:
        outcomes = pool.map(lambda name: reopened(clinic).enroll_many([(name, b"x/0")])[0], "ab")
        assert sorted(type(own).__name__ for own in outcomes) == ["Enrolment", "RefusedError"]


def test_rows_without_a_grid_or_side_join_a_persons_photos(clinic):
    clinic.enroll_templates(["p0"], random_templates(1))
    assert clinic.search(random_templates(1))[0].subject == named(clinic, "p0") == "p0"
    assert clinic.show("p0").photos[-1].side is None
