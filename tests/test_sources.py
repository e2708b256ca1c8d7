"""Folders and enrolment lists, as people make them."""

import shutil
import tracemalloc

import pytest
from support import ear_photo, records, run

from earmark import InputError, PhotoError
from earmark.folders import check_level, read_people_folder
from earmark.lists import ListedPerson, read_enrolment_list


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
    (tmp_path / "p/b.jpg").touch()
    (tmp_path / "list.csv").write_bytes(text.encode(encoding))
    expected = [("Zoë, 李", tmp_path / "p/é.jpg"), ("007", tmp_path / "p/b.jpg")]
    assert read_enrolment_list(tmp_path / "list.csv").photos == expected


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("subject,photo\nZoë,a.jpg\n".encode("cp1252"), "CSV UTF-8"),
        (b"ada,a.jpg\n", "headings subject and photo"),
        (b"", "headings subject and photo"),
        (b"subject,photo\n", "no rows"),
        (b"subject,photo,photo\nada,a.jpg,b.jpg\n", "two photo columns"),
        (b"PK\3\4\x14\0", "workbook"),
        (b'subject,photo,consent\nada,a.jpg,"signed\nbao,b.jpg,yes\n', "line 2: a quote"),
        (b'subject,photo,note\nada,a.jpg,"signed\nbao,b.jpg,"yes"\n', "line 2: a quote"),
        (b'subject;photo;note\n\nada;a.jpg;"tall\nbao;b.jpg;6 ft 1"\n', "line 3: a quote"),
        pytest.param(
            b'subject,photo\n"a,a.jpg\n' + b"b,b.jpg\n" * 20000, "line 2: a quote", id="long"
        ),
    ],
)
def test_an_unclear_list_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "list.csv").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_enrolment_list(tmp_path / "list.csv")


def test_a_bad_row_is_named_and_the_rest_are_read(tmp_path):
    (tmp_path / "list.csv").write_text("subject,photo\n,a.jpg\nada\nKing, Ada,a.jpg\nbao,b.jpg\n")
    (tmp_path / "b.jpg").touch()
    *errors, good = read_enrolment_list(tmp_path / "list.csv").photos
    assert all(isinstance(error, PhotoError) for error in errors)
    assert [error.photo[-6:] for error in errors] == ["line 2", "line 3", "line 4"]
    assert good == ("bao", tmp_path / "b.jpg")


def listed(folder, *rows, **options):
    (folder / "a.jpg").touch()
    (folder / "list.csv").write_text("\n".join(rows), encoding="utf-8")
    return read_enrolment_list(folder / "list.csv", **options)


def test_a_lists_other_columns_make_each_persons_record(tmp_path):
    read = listed(
        tmp_path,
        "Staff No,Photo,Name,Consent,Expiry date,Ward,Side,",
        '="007",a.jpg,Zoë,"form 12,\nsigned" ,03/04/2031,3B,left,stray',
        "8,a.jpg,,,31/12/2031",
        "007,a.jpg,,,,3B,right",
        subject_column="staff_no",
    )
    assert [photo.subject for photo in read.photos] == ["007", "8", "007"]
    details = {"Ward": "3B", "Side": "left; right"}
    assert read.people == {
        "007": ListedPerson("Zoë", "form 12, signed", "2031-04-03", details),
        "8": ListedPerson(expires="2031-12-31"),
    }


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ("Bao Li,yes,", "two names"),
        (",No,", 'consent is "No"'),
        (",Withdrawn in May,", "consent is"),
        (",,2032-01-01", "two expiry dates"),
        (",,03/04/2031", "two ways"),
    ],
)
def test_a_fault_in_a_record_leaves_out_the_whole_person(tmp_path, cells, cause):
    rows = "1,a.jpg,Ada,yes,2031-01-01", "2,a.jpg,Bao,yes,", f"1,a.jpg,{cells}"
    read = listed(tmp_path, "subject,photo,name,consent,expires", *rows)
    first, other, second = read.photos
    assert first is second and first.photo.endswith("line 4") and cause in first.cause
    assert other.subject == "2" and list(read.people) == ["2"]


@pytest.mark.parametrize("row", ["a\n", "a,absent.jpg\n", ","])
def test_a_list_of_bad_rows_is_refused_in_little_memory(tmp_path, row):
    (tmp_path / "list.csv").write_text("subject,photo\n" + row * (10**7 // len(row)))
    tracemalloc.start()
    with pytest.raises(InputError, match="over 1"):
        read_enrolment_list(tmp_path / "list.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6


def made(folder, names):
    for name in names.split():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return read_people_folder(folder)


@pytest.mark.parametrize(
    "names",
    [
        "people/ada/1.jpg people/bao/1.jpg",
        "people/ada/1.jpg people/bao/1.jpg people/loose.jpg visitors/1.jpg",
        "export/people/001/left/1.jpg export/people/002/left/1.jpg",
        "ward-a/ada/1.jpg ward-a/bao/1.jpg ward-b/chidi/1.jpg ward-b/dana/1.jpg",
    ],
)
def test_one_folder_too_high_is_refused(tmp_path, names):
    with pytest.raises(InputError, match=r"If they are people, use --from .*(people|ward-a)\."):
        check_level(tmp_path, made(tmp_path, names))


@pytest.mark.parametrize(
    "names",
    [
        "ada/Left/1.jpg ada/right_ear/1.jpg bao/2025/1.jpg bao/2026-03-01/1.jpg",
        "ada/phone/1.jpg ada/webcam/1.jpg bao/phone/1.jpg bao/webcam/1.jpg",
        "ada/1.jpg ada/2.jpg ada/old/1.jpg ada/new/1.jpg",
    ],
)
def test_a_person_may_sort_their_photos_into_folders(tmp_path, names):
    assert check_level(tmp_path, made(tmp_path, names)) is None


def test_a_raw_file_counts_only_without_its_jpeg(tmp_path):
    photos = made(tmp_path, "ada/1.NEF ada/1.JPG bao/1.CR3")
    assert [photo.path.name for photo in photos] == ["1.JPG", "1.CR3"]


def test_enrolment_reports_whom_it_leaves_out(tmp_path, people, home):
    shutil.copytree(people / "ada", tmp_path / "top/staff/ada")
    shutil.copytree(people / "bao", tmp_path / "top/staff/bao")
    refused = run("enroll", "--from", tmp_path / "top")
    assert refused.returncode == 2 and "--from" in refused.stderr and not home.exists()
    (tmp_path / "top/staff/chidi").mkdir()
    (tmp_path / "top/staff/chidi/ear.pdf").write_text("a scan")
    finished = run("enroll", "--from", tmp_path / "top/staff", "--json")
    assert finished.returncode == 2 and "ear.pdf" in records(finished)[-1]["error"]
