"""Erasing, rekeying, backing up and moving a gallery."""

import os
import random
import shlex
import shutil
import unicodedata
from pathlib import PureWindowsPath

import pytest
from support import copies, database, files_below, put_back, random_templates, reopened, run, sql

from earmark import Gallery, GalleryError, InputError, IntegrityError
from earmark.gallery.storage.sqlite import address_of

PASSPHRASE = "crème brûlée for 8"
PROBES = random_templates(24)


@pytest.fixture
def backup(small, tmp_path):
    small.backup(tmp_path / "backup", PASSPHRASE)
    return tmp_path / "backup"


def test_erasure_leaves_no_ciphertext_that_ever_held_the_person(small, home, monkeypatch):
    monkeypatch.setattr("earmark.gallery.index.index.SEGMENT_PEOPLE", 4)
    rng, ever = random.Random(0), set()
    for turn in range(40):
        names = [f"p{rng.randrange(60)}" for _ in range(6)]
        small.enroll_templates(names, random_templates(6, turn + 1))
        for erase in (True, False):
            current = {row for (row,) in sql(database(small), "SELECT sealed FROM events")}
            segments = sql(database(small), "SELECT content FROM parts WHERE name LIKE 'index/%'")
            current |= {content[4096:] for (content,) in segments}  # past the filler
            ever |= current
            if erase:
                small.erase(rng.choice(list(small.subjects())))
    disk = b"".join(files_below(small.location, home).values())
    assert len(ever - current) > 150
    assert not any(
        old[at : at + 16] in disk for old in ever - current for at in range(0, len(old) - 16, 96)
    )


def test_after_a_rekey_the_keys_open_no_older_copy(small):
    expected = small.search(PROBES)
    old_rows = sql(database(small), "SELECT * FROM events")
    assert run("rekey").returncode == 0
    assert small.search(PROBES) == expected and small.audit() and not small.repairs()
    assert not any(map(small._log.trust.keys.sealer.open_row, old_rows))
    disk = b"".join(files_below(small.location, small.home).values())
    assert not any(sealed in disk for _, _, sealed in old_rows)


def test_a_backup_moves_a_gallery_to_another_machine(small, tmp_path):
    environment = os.environ | {"EARMARK_PASSPHRASE": PASSPHRASE}
    assert run("backup", tmp_path / "backup", env=environment).returncode == 0
    assert small._log.trust.keys.signing.encode() not in (tmp_path / "backup").read_bytes()
    elsewhere = os.environ | {"EARMARK_HOME": str(tmp_path / "home 2"), "EARMARK_GALLERY": ""}
    typed = unicodedata.normalize("NFD", PASSPHRASE) + "\r\n"
    assert "8 people" in run("restore", tmp_path / "backup", env=elsewhere, input=typed).stdout
    there = Gallery.open(tmp_path / "home 2/gallery", home=tmp_path / "home 2")
    assert there.search(PROBES) == small.search(PROBES) and there.audit() == small.audit()


def test_a_restore_keeps_later_erasures_and_keys(small, backup):
    small.erase("p0")
    small.rekey()
    expected = small.subjects()
    for copy in copies(small):
        sql(copy, "DELETE FROM events WHERE position = 7")  # only the backup has it now
    restored = Gallery.restore(backup, PASSPHRASE, small.location)
    assert restored.subjects() == expected and restored.audit()


def test_a_restore_brings_back_lost_keys_and_loses_no_later_write(small, backup, home):
    small.enroll_templates(["later"], PROBES[:1])
    shutil.rmtree(home)
    with pytest.raises(GalleryError, match="earmark restore"):
        reopened(small)
    assert Gallery.restore(backup, PASSPHRASE, small.location).people == 9


def test_losing_later_writes_must_be_asked_for(small, backup):
    small.erase("p0")
    for copy in copies(small):
        copy.unlink()
    with pytest.raises(IntegrityError, match="--roll-back"):
        Gallery.restore(backup, PASSPHRASE, small.location)
    assert Gallery.restore(backup, PASSPHRASE, small.location, roll_back=True).people == 8


def test_a_bad_backup_or_restore_changes_nothing(small, backup, weightless, tmp_path):
    other = Gallery.create(tmp_path / "other", model=weightless)
    before = files_below(tmp_path)
    for action, cause in [
        (lambda: small.backup(backup, PASSPHRASE), "exists"),
        (lambda: small.backup(tmp_path / "weak", "short"), "at least"),
        (lambda: Gallery.restore(backup, "wrong passphrase", tmp_path / "new"), "passphrase"),
        (lambda: Gallery.restore(__file__, PASSPHRASE, tmp_path / "new"), "not an Earmark backup"),
        (lambda: Gallery.restore(backup, PASSPHRASE, other.location), "another gallery"),
    ]:
        with pytest.raises((InputError, GalleryError), match=cause):
            action()
    assert files_below(tmp_path) == before
    sql(backup, "DELETE FROM events WHERE position = 3")
    with pytest.raises(IntegrityError, match="backup is damaged"):
        Gallery.restore(backup, PASSPHRASE, tmp_path / "new", home=tmp_path / "home 2")


def test_a_moved_folder_is_told_the_one_command_that_fixes_it(small, tmp_path):
    moved = shutil.move(small.location, tmp_path / "it's $here")
    refused = run("list", "--gallery", moved)
    assert refused.returncode == 2
    assert run(*shlex.split(refused.stderr.partition("run: earmark ")[2])).returncode == 0
    assert Gallery.open(moved).people == 8 and Gallery.open(moved).audit()
    with pytest.raises(GalleryError, match="no gallery"):
        reopened(small)


def test_attaching_a_stale_copy_brings_it_up_to_date(small, tmp_path):
    copy = shutil.copytree(small.location, tmp_path / "copy")
    small.erase("p0")
    assert Gallery.attach(copy).people == 7
    with pytest.raises(GalleryError, match="attach"):  # two writers would part ways
        small.erase("p1")


def test_the_replica_can_move_to_another_disk(small, tmp_path):
    old = small.replica / "events.sqlite"
    with pytest.raises(GalleryError, match="outside"):
        Gallery.attach(replica=f"{small.location}/inside")
    assert run("attach", "--replica", tmp_path / "disk").returncode == 0
    shutil.rmtree(small.location)
    assert small.people == 8 and small.replica.parent == tmp_path / "disk" and not old.exists()


def test_starting_over_removes_the_replica_too(small, weightless):
    shutil.rmtree(small.location)
    with pytest.raises(GalleryError, match="--start-over"):
        Gallery.create(model=weightless)
    assert Gallery.create(model=weightless, start_over=True).people == 0
    assert files_below(small.replica) == {}


def test_a_trust_directory_can_be_moved(small, home, tmp_path):
    put_back(
        {
            tmp_path / "moved" / path.relative_to(home): own
            for path, own in files_below(home).items()
        }
    )
    shutil.rmtree(home)
    assert Gallery.open(home=tmp_path / "moved").audit()


@pytest.mark.parametrize(
    ("path", "address"),
    [
        (r"\\nas\staff files\events.sqlite", "file:////nas/staff%20files/events.sqlite"),
        (r"C:\50% #1\events.sqlite", "file:///C:/50%25%20%231/events.sqlite"),
        (r"\\?\UNC\nas\a\events.sqlite", "file:////%3F/UNC/nas/a/events.sqlite"),
    ],
)
def test_a_windows_path_is_an_address_with_no_host(path, address):
    assert address_of(PureWindowsPath(path)) == f"{address}?mode=rw"


def test_sqlite_opens_a_path_that_begins_as_a_network_path_does(tmp_path, weightless):
    with Gallery.create(f"/{tmp_path}/50% #1?", model=weightless) as gallery:
        assert gallery.location.startswith("//") and gallery.people == 0 and gallery.audit()
