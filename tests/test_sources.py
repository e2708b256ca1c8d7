"""Folders and enrolment lists, as people make them."""

import pytest
from support import ear_photo

from earmark import InputError, PhotoError
from earmark.folders import read_people_folder
from earmark.lists import read_enrolment_list


def test_stray_files_are_passed_over_but_damaged_photos_are_not(tmp_path):
    photos = ["ada/a.JPG", "ada/no extension", "ada/2026/b.png"]
    strays = [".DS_Store", "ada/Thumbs.db", "ada/notes.txt", "ada/._a.JPG", "ada/consent.pdf"]
    hidden = ["__MACOSX/ada/a.jpg", "ada/@eaDir/a.jpg", ".trash/a.jpg", "loose.jpg"]
    for name in [*photos, *strays, *hidden, "bao/empty.jpg"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("" if "empty" in name else "stray")
    for name in photos + hidden:
        ear_photo(0).save(tmp_path / name, "PNG")
    (tmp_path / "ada/loop").symlink_to(tmp_path)
    expected = [(name[:3], tmp_path / name) for name in [*photos, "bao/empty.jpg"]]
    assert read_people_folder(tmp_path) == expected


def test_a_folder_of_loose_photos_says_what_is_expected(people):
    with pytest.raises(InputError, match="subfolder"):
        read_people_folder(people / "ada")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        'subject,photo\n"Zoë, 李",p/é.jpg\n007,p/b.jpg\n',
        "subject;photo\r\nZoë, 李;p\\é.jpg\r\n007;p\\b.jpg\r\n;\r\n",
        "sep=;\rsubject;photo\rZoë, 李;p/é.jpg\r\r007;p/b.jpg",
        "Staff, 2026\t\t\n\n Photo \tRoom\tSUBJECT\np/é.jpg\t1\t Zoë, 李\np/b.jpg\t\t007\n",
        '"subject", "photo",\n"Zoë, 李", "p/e\u0301.jpg",\nsubject,photo,\n007, ./p/b.jpg\n',
    ],
)
def test_lists_as_spreadsheets_save_them(tmp_path, text, encoding):
    (tmp_path / "p").mkdir()
    (tmp_path / "p/é.jpg").touch()
    (tmp_path / "list.csv").write_bytes(text.encode(encoding))
    expected = [("Zoë, 李", tmp_path / "p/é.jpg"), ("007", tmp_path / "p/b.jpg")]
    assert read_enrolment_list(tmp_path / "list.csv") == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("subject,photo\nZoë,a.jpg\n".encode("cp1252"), "CSV UTF-8"),
        (b"ada,a.jpg\n", "headings subject and photo"),
        (b"", "headings subject and photo"),
        (b"subject,photo\n", "no rows"),
        (b"subject,photo,photo\nada,a.jpg,b.jpg\n", "two subject or photo columns"),
    ],
)
def test_an_unclear_list_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "list.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_enrolment_list(tmp_path / "list.csv")


def test_a_bad_row_is_named_and_the_rest_are_read(tmp_path):
    (tmp_path / "list.csv").write_text("subject,photo\n,a.jpg\nada\nKing, Ada,a.jpg\nbao,b.jpg\n")
    *errors, good = read_enrolment_list(tmp_path / "list.csv")
    assert all(isinstance(error, PhotoError) for error in errors)
    assert [error.photo[-6:] for error in errors] == ["line 2", "line 3", "line 4"]
    assert good == ("bao", tmp_path / "b.jpg")
