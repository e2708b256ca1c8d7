"""Whoever can write to the store or the replica changes no answer: it is repaired, or refused."""

import random
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from attacks import ON_EITHER_COPY, ON_THE_DETAILS, ON_THE_INDEX
from clinics import everything, named, writes
from support import copies, database, files_below, put_back, random_templates, reopened, sql

from earmark import Gallery, IntegrityError
from earmark.gallery.storage.sqlite import SqliteStore

PROBES = random_templates(24)
TABLES = {"events": "?, ?, ?", "details": "?, ?"}


@pytest.fixture
def expected(small):
    return small.search(PROBES)


def assert_heals(gallery, expected, home):
    """An audit sees the damage and changes nothing; a search then repairs it."""
    before = files_below(gallery.location, home)
    found = reopened(gallery).audit()
    assert not found and files_below(gallery.location, home) == before
    assert reopened(gallery).search(PROBES) == expected
    assert gallery.repairs() and gallery.audit() and gallery.search(PROBES) == expected
    return found.damage


@pytest.mark.parametrize(
    ("copy", "attack"),
    [(copy, attack) for attack in ON_EITHER_COPY for copy in (0, 1)]
    + [(0, attack) for attack in ON_THE_INDEX],
)
def test_a_changed_copy_is_named_and_repaired(small, expected, home, copy, attack, caplog):
    sql(copies(small)[copy], attack)
    assert {damage.copy for damage in assert_heals(small, expected, home)} == {
        ("store", "replica")[copy]
    }
    assert "Repaired the gallery" in caplog.text


@pytest.mark.parametrize("attack", ON_EITHER_COPY + ON_THE_INDEX)
def test_an_attacker_who_hides_the_files_times_gains_nothing(small, expected, attack, monkeypatch):
    monkeypatch.setattr(SqliteStore, "stamp", lambda store: "unchanged")
    small.people  # noqa: B018
    sql(database(small), attack)
    gallery = reopened(small)
    assert gallery.search(PROBES) == expected
    assert gallery.enroll_templates(["p1", "p1"], [PROBES[4], PROBES[0]]) == 1
    assert gallery.erase("p0").templates == 3
    assert gallery.audit(repair=True) and gallery.audit().templates == 22


@pytest.mark.parametrize("copy", [0, 1])
@pytest.mark.parametrize("kept", [None, 0, 0.5])
def test_removed_and_truncated_files(small, expected, home, copy, kept):
    file = copies(small)[copy]
    content = file.read_bytes()
    shutil.rmtree(file.parent)
    if kept is not None:
        put_back({file: content[: int(len(content) * kept)]})
    assert_heals(small, expected, home)


def test_no_flipped_bit_in_any_file_changes_an_answer(small, expected, home):
    files, rng, noticed = files_below(small.location, home), random.Random(0), 0
    targets = [(database(small), place) for place in range(100)]
    for file in filter(files.get, sorted(files)):
        targets += [
            (file, rng.randrange(len(files[file]))) for _ in range(len(files[file]) // 600 + 5)
        ]
    for file, place in targets:
        damaged = bytearray(files[file])
        damaged[place] ^= 1 << rng.randrange(8)
        put_back(files | {file: damaged})
        if file not in copies(small):
            with pytest.raises(IntegrityError, match="earmark restore"):
                reopened(small).search(PROBES)
            continue
        gallery = reopened(small)
        noticed += not gallery.audit()
        assert gallery.search(PROBES) == expected
        assert gallery.erase("p0") and gallery.audit()
    assert noticed > 80  # the others fell on bytes that SQLite does not use


def test_both_copies_damaged_in_different_places(small, home):
    small.erase("p0")
    expected = small.search(PROBES)
    for remainder, copy in enumerate(copies(small)):
        sql(copy, "UPDATE events SET leaf = randomblob(32) WHERE position % 2 = ?", remainder)
    sql(copies(small)[0], "DELETE FROM parts WHERE name <> 'model'")
    sql(copies(small)[1], "DELETE FROM parts")
    assert_heals(small, expected, home)


def test_a_broken_page_in_each_copy(small, home):
    small.enroll_templates([f"q{number}" for number in range(200)], random_templates(200, 1))
    expected = small.search(PROBES)
    for position, copy in zip((60, 160), copies(small), strict=True):
        content = bytearray(copy.read_bytes())
        page = content.index(
            sql(copy, "SELECT leaf FROM events WHERE position = ?", position)[0][0]
        )
        content[page - page % 4096 : page - page % 4096 + 4096] = bytes(4096)
        copy.write_bytes(content)
    assert_heals(small, expected, home)


@pytest.mark.parametrize("attack", ["DELETE FROM events WHERE position = 5", "DELETE FROM parts"])
def test_with_no_good_copy_it_refuses_and_destroys_nothing(small, home, attack):
    for copy in copies(small):
        sql(copy, attack)
    before = files_below(small.location, home)
    for use in (Gallery.subjects, Gallery.audit, lambda gallery: gallery.erase("p7")):
        for gallery in (small, reopened(small)):
            with pytest.raises(IntegrityError, match="earmark restore"):
                use(gallery)
    assert files_below(small.location, home) == before


def test_the_bundled_model_is_a_third_copy(gallery, visitors):
    for copy in copies(gallery):
        sql(copy, "UPDATE parts SET content = 'x' WHERE name = 'model'")
    assert reopened(gallery).identify(visitors["ada"]).subject == "ada"


def test_a_rollback_cannot_bring_back_an_erased_person(small, home):
    before = files_below(small.location, small.replica)
    small.erase("p0")
    expected = small.search(PROBES)
    put_back({database(small): before[database(small)]})
    assert "rolled back" in str(assert_heals(small, expected, home)[0])
    put_back(before)
    with pytest.raises(IntegrityError):
        reopened(small).subjects()


def test_erased_rows_and_segments_put_back_in_both_copies_are_erased_again(small, home):
    [row] = sql(database(small), "SELECT * FROM events WHERE position = 1")
    [segment] = sql(database(small), "SELECT * FROM parts WHERE name = 'index/1'")
    small.erase("p0")
    expected = small.search(PROBES)
    sql(database(small), "REPLACE INTO parts VALUES (?, ?)", *segment)
    for copy in copies(small):
        sql(copy, "REPLACE INTO events VALUES (?, ?, ?)", *row)
    assert_heals(small, expected, home)
    assert not any(row[2] in content for content in files_below(small.location, home).values())


def test_another_gallery_in_its_place_is_set_aside_whole(
    small, expected, home, weightless, tmp_path
):
    other = Gallery.create(tmp_path / "other", model=weightless)
    other.enroll_templates(["mallory"] * 30, random_templates(30))
    shutil.copy(database(other), database(small))
    assert_heals(small, expected, home)
    [kept] = Path(small.location).glob("set-aside-*/events.sqlite")
    assert kept.read_bytes() == database(other).read_bytes()


def test_a_link_to_another_gallery_does_not_open_that_one(small, expected, weightless, tmp_path):
    other = Gallery.create(tmp_path / "other", model=weightless)
    other.enroll_templates(["mallory"], PROBES[:1])
    shutil.rmtree(small.location)
    Path(small.location).symlink_to(other.location)
    assert reopened(small).search(PROBES) == expected
    assert reopened(other).subjects() == {"mallory": 1}


def test_genuine_rows_from_a_write_that_was_undone_are_not_used(small, home):
    before = files_below(small.location, home)
    undone = reopened(small)
    undone.enroll_templates(["mallory"], PROBES[:1])
    undone.erase("p1")
    rows = sql(database(small), "SELECT * FROM events WHERE position IN (4, 25)")
    put_back(before)
    small.enroll_templates(["ines"], PROBES[:1])
    expected = small.search(PROBES)
    for row in rows:
        sql(database(small), "REPLACE INTO events VALUES (?, ?, ?)", *row)
    assert_heals(small, expected, home)


def test_an_older_trust_directory_loses_no_later_write(small, home):
    before = files_below(home)
    small.enroll_templates(["ines", "leaver"], PROBES[:2])
    small.erase("leaver")
    small.erase("p0")
    expected = small.subjects()
    put_back(before)
    assert reopened(small).subjects() == expected
    assert small.audit() and not small.repairs()


def test_an_open_gallery_notices_everything_rolled_back(small, home):
    before = files_below(small.location, home)
    small.erase("p0")
    put_back(before)
    with pytest.raises(IntegrityError):
        small.subjects()


@pytest.mark.parametrize("attack", ON_THE_DETAILS)
@pytest.mark.parametrize("copy", [0, 1])
def test_a_changed_grid_or_crop_is_named_and_repaired(clinic, copy, attack, monkeypatch):
    monkeypatch.setattr(SqliteStore, "stamp", lambda store: "unchanged")
    expected = everything(clinic)
    sql(copies(clinic)[copy], attack)
    assert {damage.copy for damage in clinic.audit().damage} == {("store", "replica")[copy]}
    assert everything(clinic) == expected and clinic.audit(repair=True) and clinic.audit()


def test_a_grid_lost_from_both_copies_is_not_passed_over(clinic, monkeypatch):
    monkeypatch.setattr(SqliteStore, "stamp", lambda store: "unchanged")
    assert named(clinic, "p1") == "p1"
    for copy in copies(clinic):
        sql(copy, "DELETE FROM details WHERE number = 8")
    with pytest.raises(IntegrityError, match="grid of event 4"):
        named(clinic, "p1")


def test_no_kind_of_write_can_be_undone_or_its_rows_put_back(clinic, versions):
    for write in writes(versions[1]).values():
        before = database(clinic).read_bytes()
        old = {table: sql(database(clinic), f"SELECT * FROM {table}") for table in TABLES}
        write(clinic)
        expected = everything(clinic)
        database(clinic).write_bytes(before)
        assert everything(reopened(clinic)) == expected
        with closing(sqlite3.connect(database(clinic))) as connection, connection:
            for table, values in TABLES.items():
                connection.executemany(f"REPLACE INTO {table} VALUES ({values})", old[table])
        assert everything(reopened(clinic)) == expected and clinic.audit()
