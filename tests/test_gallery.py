import io
import shutil
import stat
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from support import files_below, random_templates, reopened

import earmark
from earmark import Gallery, GalleryError, InputError, PhotoError, UnknownSubjectError
from earmark.gallery.trust.files import read_record, write_record
from earmark.recognition.bundle import SHIPPED


def test_members_are_named_and_strangers_are_not(gallery, visitors):
    for name, photo in visitors.items():
        result = gallery.identify(photo)
        assert result.subject == (None if name == "stranger" else name)
        assert bool(result) == (name != "stranger")
        assert gallery.identify(photo, cropped=True).subject == result.subject
        scores = [candidate.score for candidate in result.candidates]
        assert scores == sorted(scores, reverse=True)
        assert len({candidate.subject for candidate in result.candidates}) == 5


def test_verify_and_compare(gallery, visitors, people):
    assert gallery.verify("ada", visitors["ada"])
    assert not gallery.verify("ada", visitors["bao"])
    with pytest.raises(UnknownSubjectError):
        gallery.verify("nobody", visitors["ada"])
    assert earmark.compare(people / "ada/0.png", visitors["ada"])
    assert not earmark.compare(people / "ada/0.png", visitors["bao"])


def test_an_empty_gallery_names_nobody(empty, visitors):
    result = empty.identify(visitors["ada"])
    assert (result.subject, result.candidates, empty.subjects()) == (None, [], {})


def test_the_same_photo_in_any_form_adds_nothing(empty, visitors):
    path, image, bitmap = visitors["ada"], Image.open(visitors["ada"]), io.BytesIO()
    image.save(bitmap, "BMP")
    assert [result.added for result in empty.enroll("ada", [path, str(path)])] == [True, False]
    before = empty.audit()
    for photo in (path, path.read_bytes(), bitmap.getvalue(), image, np.asarray(image)):
        assert [result.added for result in empty.enroll("ada", photo)] == [False]
    assert empty.audit() == before


def test_one_bad_photo_stores_none_of_an_enrolment(empty, visitors):
    with pytest.raises(PhotoError):
        empty.enroll("ada", [visitors["ada"], b"not a photo"])
    with pytest.raises(InputError):
        empty.enroll("ada", [])
    assert empty.subjects() == {}


def test_a_batch_goes_on_past_bad_photos_and_names(empty, visitors):
    outcomes = empty.enroll_many([("ada", b""), ("", visitors["ada"]), ("bao", visitors["bao"])])
    assert [type(outcome) for outcome in outcomes] == [PhotoError, PhotoError, earmark.Enrolment]
    assert empty.subjects() == {"bao": 1}


def test_names_in_any_script(empty):
    names = [
        "Zoë",
        "李小龍",
        "김민준",
        "علی\u200cرضا",
        "Ada",
        "ada",
        "'); DROP TABLE events;--",
        "../x",
    ]
    empty.enroll_templates(names, random_templates(8))
    empty.enroll_templates([unicodedata.normalize("NFD", n) for n in names], random_templates(8, 1))
    assert reopened(empty).subjects() == dict.fromkeys(names, 2)
    assert empty.erase("Ａｄａ ").templates == empty.erase("Zoe\u0308").templates == 2


def test_templates_in_bulk(empty):
    templates, names = random_templates(500), [f"p{number}" for number in range(500)]
    assert empty.enroll_templates(names, templates * 3) == 500
    assert empty.enroll_templates(names, templates) == 0
    results = empty.search(templates, top=3)
    assert [result.subject for result in results] == names
    assert {len(result.candidates) for result in results} == {3}


@pytest.mark.parametrize(
    ("subjects", "templates"),
    [(["a"], np.ones((1, 255))), (["a"], np.zeros((1, 256))), (["a"], np.full((1, 256), np.nan)),
     (["a"], np.ones((2, 256))), ("ab", np.ones((2, 256))), (["a", ""], np.ones((2, 256))),
     (["a"], "text")],
)  # fmt: skip
def test_bad_templates_store_nothing(empty, subjects, templates):
    with pytest.raises(InputError):
        empty.enroll_templates(subjects, templates)
    assert empty.subjects() == {}


def test_nothing_personal_is_readable_on_disk(empty, home):
    template = np.arange(-127, 129).clip(max=127)
    empty.enroll_templates(["Ada Lovelace"], [template])
    for content in files_below(empty.location, home).values():
        assert b"Lovelace" not in content
        assert template.astype(np.int8).tobytes() not in content
    assert stat.S_IMODE(home.stat().st_mode) == 0o700
    assert stat.S_IMODE(next(home.rglob("keys")).stat().st_mode) == 0o600


def test_an_erased_person_is_gone_and_can_return(gallery, visitors, people):
    assert gallery.erase("ada").templates == 3
    for view in (gallery, reopened(gallery)):
        assert "ada" not in [c.subject for c in view.identify(visitors["ada"], top=9).candidates]
    with pytest.raises(UnknownSubjectError):
        gallery.erase("ada")
    gallery.enroll("ada", people / "ada/0.png")
    assert reopened(gallery).subjects()["ada"] == 1


def test_an_open_gallery_sees_others_writes(gallery, visitors):
    assert gallery.identify(visitors["ada"])
    with reopened(gallery) as other:
        other.erase("ada")
        other.enroll("Ada K.", visitors["ada"])
    assert gallery.identify(visitors["ada"]).subject == "Ada K."
    assert gallery.subjects() == reopened(gallery).subjects()


def test_threads_share_a_gallery(gallery):
    def visit(number):
        template = random_templates(1, number)
        gallery.enroll_templates([f"p{number}"], template)
        return gallery.search(template)[0].subject

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(visit, range(24))) == [f"p{number}" for number in range(24)]
    assert gallery.people == 32 and gallery.audit()


def test_opening_creates_nothing_unasked(tmp_path):
    with pytest.raises(GalleryError, match="no gallery"):
        Gallery.open(tmp_path / "typo")
    assert list(tmp_path.iterdir()) == []


def test_a_gallery_is_never_overwritten(gallery, tmp_path):
    copy = shutil.copytree(gallery.location, tmp_path / "copy")
    with pytest.raises(GalleryError, match="moved or copied"):
        Gallery.open(copy, create=True)
    for folder in (copy, gallery.location):
        with pytest.raises(GalleryError, match="already"):
            Gallery.create(folder, start_over=True)
    assert Gallery.open(gallery.location, create=True).people == 8


def test_keys_never_go_where_an_attacker_reaches(tmp_path, home):
    with pytest.raises(GalleryError, match="its own keys"):
        Gallery.open(tmp_path, create=True)
    home.mkdir()
    (home / "notes").touch()
    home.chmod(0o777)
    with pytest.raises(GalleryError, match="anyone can write"):
        Gallery.open(tmp_path / "gallery", create=True)


def test_a_gallery_outlives_the_bundled_model(gallery, visitors, monkeypatch, tmp_path):
    for name in SHIPPED:
        monkeypatch.setitem(SHIPPED, name, tmp_path / "gone")
    assert Gallery.open(gallery.location, create=True).identify(visitors["ada"]).subject == "ada"


def test_a_later_format_asks_for_an_upgrade(gallery, home):
    keys = next(home.rglob("keys"))
    write_record(keys, read_record(keys) | {"format": 3})
    with pytest.raises(GalleryError, match="upgrade"):
        reopened(gallery)


def test_search_is_exact_across_many_segments(small, monkeypatch):
    monkeypatch.setattr("earmark.gallery.index.index.SEGMENT_PEOPLE", 16)
    for name in small.subjects():
        small.erase(name)
    rows, probes = random_templates(300, 1), random_templates(1100, 2)
    small.enroll_templates([f"{number:03}" for number in range(300)], rows)
    scores = probes @ rows.T
    for own, result in zip(scores, small.search(probes, top=30), strict=True):
        found = [own[int(candidate.subject)] for candidate in result.candidates]
        np.testing.assert_allclose(found, np.sort(own)[::-1][:30], atol=0.005)
    assert small.search(probes[7], top=30) == small.search(probes, top=30)[7:8]
    assert small.search(probes[:0]) == []
    assert small.search(probes) == reopened(small).search(probes)  # on threads, and streamed


def test_subjects_can_be_searched_and_paged(small):
    small.enroll_templates(["Zoë P1"], random_templates(1))
    assert small.subjects(after="p2", limit=2) == {"p3": 3, "p4": 3}
    assert list(small.subjects(containing="p1")) == ["p1", "Zoë P1"]


def test_one_person_has_a_limit_of_photos(small, monkeypatch):
    monkeypatch.setattr("earmark.gallery.people.records.MAX_PHOTOS_A_PERSON", 4)
    with pytest.raises(InputError, match="limit"):
        small.enroll_templates(["new", "p0", "p0"], random_templates(3, 1))
    assert small.people == 8
