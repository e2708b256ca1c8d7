"""Restores, roll-backs, forks and failing disks lose and leak nothing."""

import errno
import fcntl
import os
import shutil
import sys
from pathlib import Path

import pytest
from clinics import PASSPHRASE, PEOPLE, everything, filled, named
from support import copies, database, files_below, put_back, reopened, run, sql

from earmark import Gallery, GalleryError, IntegrityError
from earmark.files import replace_file
from earmark.gallery.log import replication
from earmark.gallery.storage.sqlite import SqliteStore
from earmark.gallery.trust.keys import Trust

pytestmark = pytest.mark.usefixtures("quick_passphrases")


@pytest.fixture
def backup(clinic, tmp_path):
    clinic.api_keys.add("door")
    clinic.api_keys.add("desk")
    clinic.backup(tmp_path / "backup", PASSPHRASE)
    return tmp_path / "backup"


def test_a_file_cut_within_its_last_page_is_damaged_and_no_fault_of_the_disk(clinic):
    file = database(clinic)
    for pages in (25, 50):  # the second splits no page, so the blob ends the file
        sql(file, "REPLACE INTO parts VALUES ('last', zeroblob(?))", 4092 * pages)
    os.truncate(file, file.stat().st_size - 4000)
    with pytest.raises(IntegrityError):
        SqliteStore(file).part("last")
    assert named(reopened(clinic), PEOPLE[0]) == PEOPLE[0]


@pytest.fixture
def audits(monkeypatch):
    """Counts the full readings of both copies."""
    calls, real = [], replication.audit
    monkeypatch.setattr(replication, "audit", lambda *a, **k: calls.append(1) or real(*a, **k))
    return calls


def failing(code):
    def fail(*arguments, **options):
        raise OSError(code, os.strerror(code))

    return fail


def keys_of(gallery):
    return sorted(caller.name for caller in gallery.api_keys.by_hash().values())


@pytest.mark.parametrize("lost", ["checkpoint", "settings", "checkpoint settings"])
def test_a_restore_keeps_each_sound_file_of_the_trust_directory(stand_in, tmp_path, home, lost):
    gallery = filled(Gallery.create(tmp_path / "g", model=stand_in, replica=tmp_path / "disk"))
    gallery.backup(tmp_path / "backup", PASSPHRASE)
    gallery.erase("p0")
    gallery.rekey()
    gallery.enroll("c", b"c/0")
    expected = everything(gallery)
    for name in lost.split():
        next(home.rglob(name)).write_bytes(b"")
    restored = Gallery.restore(tmp_path / "backup", PASSPHRASE, gallery.location)
    assert everything(restored) == expected and restored.audit()
    assert restored.replica.parent == tmp_path / "disk" and not (home / "replicas").exists()


def test_another_trust_directory_does_not_take_over_the_replica(stand_in, tmp_path):
    gallery = Gallery.create(tmp_path / "g", model=stand_in, replica=tmp_path / "disk")
    gallery.backup(tmp_path / "backup", PASSPHRASE)
    drill = Gallery.restore(tmp_path / "backup", PASSPHRASE, tmp_path / "d", home=tmp_path / "h")
    assert drill.replica.is_relative_to(tmp_path / "h")


@pytest.mark.parametrize("given_up", [1, 2, 5])
@pytest.mark.parametrize("copy", [0, 1])
def test_a_history_that_was_rolled_back_stays_given_up(clinic, backup, given_up, copy):
    for number in range(given_up):
        clinic.enroll(f"b{number}", b"b%d/0" % number)
    old = files_below(copies(clinic)[copy].parent)
    restored = Gallery.restore(backup, PASSPHRASE, clinic.location, roll_back=True)
    restored.enroll("c", b"c/0")  # the old copy is now shorter, as long, or longer
    put_back(old)
    assert "another history" in str(reopened(restored).audit().damage[0])
    for gallery in (restored, reopened(restored)):
        assert list(gallery.subjects()) == ["c", *PEOPLE] and gallery.audit()
    assert not list(copies(clinic)[copy].parent.glob("set-aside-*"))


@pytest.mark.parametrize("length", [1, 3])
def test_a_fork_loses_to_the_trusted_checkpoint_and_to_memory(clinic, home, length):
    start = files_below(clinic.location, home)
    other = reopened(clinic)
    for number in range(length):
        other.enroll(f"b{number}", b"b%d/0" % number)
    fork = files_below(clinic.location, home)
    put_back(start)
    clinic.erase("p0")
    put_back({database(clinic): fork[database(clinic)]})
    assert list(reopened(clinic).subjects()) == PEOPLE[1:]
    [kept] = Path(clinic.location).glob("set-aside-*/events.sqlite")
    assert kept.read_bytes() == fork[database(clinic)]  # nobody chose to give it up
    put_back(fork)
    with pytest.raises(IntegrityError):
        clinic.subjects()


def test_a_roll_back_keeps_erasures_and_revocations(clinic, backup, caplog):
    clinic.erase("p0")
    clinic.erase("p1", photo=5)
    clinic.merge("p2", "p3", force=True)
    clinic.erase("p3")
    clinic.api_keys.revoke("door")
    clinic.rekey()
    clinic.enroll("later", b"later/0")
    database(clinic).unlink()
    restored = Gallery.restore(backup, PASSPHRASE, clinic.location, roll_back=True)
    assert restored.subjects() == {"p1": 2} | dict.fromkeys(PEOPLE[4:], 3)
    assert keys_of(restored) == ["desk"] and restored.audit()
    assert "changed later: later, p1." in caplog.text and "stay revoked: door." in caplog.text
    assert "is back" not in caplog.text


def test_a_roll_back_says_who_may_have_returned(clinic, backup, caplog):
    clinic.erase("p0")
    for copy in copies(clinic):
        copy.unlink()
    Gallery.restore(backup, PASSPHRASE, clinic.location, roll_back=True)
    assert "1 of them could not be read" in caplog.text
    assert "Enrolled now: p0, p1" in caplog.text and "work now: desk, door" in caplog.text


def test_a_drill_does_not_displace_the_gallery(clinic, backup, tmp_path):
    before = files_below(tmp_path)
    with pytest.raises(GalleryError, match="--move"):
        Gallery.restore(backup, PASSPHRASE, tmp_path / "drill")
    assert Gallery.verify_backup(backup, PASSPHRASE).templates == 24
    assert files_below(tmp_path) == before
    assert Gallery.restore(backup, PASSPHRASE, tmp_path / "drill", move=True).people == 8
    with pytest.raises(GalleryError, match="moved"):
        clinic.subjects()
    sql(backup, "DELETE FROM details WHERE number = 9")
    with pytest.raises(IntegrityError, match=r"crop of event 4.*backup is damaged"):
        Gallery.verify_backup(backup, PASSPHRASE)


def test_the_command_verifies_a_new_backup_or_an_old_one(small, tmp_path):
    for wrote in (True, False):
        done = run("backup", tmp_path / "backup", "--verify", input=PASSPHRASE)
        assert "can be restored: 24 templates" in done.stdout and ("Wrote" in done.stdout) == wrote


def lose_the_replicas_disk(gallery, monkeypatch):
    shutil.rmtree(gallery.replica)
    gallery.replica.touch()  # nothing can be written below a file


def run_out_of_space_in_a_rekey(gallery, monkeypatch):
    real = SqliteStore.replace

    def replace(store, *arguments):
        return (failing(errno.ENOSPC) if store.file in copies(gallery) else real)(store, *arguments)

    monkeypatch.setattr(SqliteStore, "replace", replace)
    with pytest.raises(OSError):
        gallery.rekey()


def make_read_only(gallery, monkeypatch):
    monkeypatch.setattr(Trust, "locked", failing(errno.EROFS))


@pytest.mark.parametrize(
    "mishap", [lose_the_replicas_disk, run_out_of_space_in_a_rekey, make_read_only]
)
def test_a_backup_works_when_writes_do_not(clinic, tmp_path, home, monkeypatch, mishap):
    expected = everything(clinic)
    with monkeypatch.context() as patch:
        mishap(clinic, patch)
        before = files_below(clinic.location, home)
        gallery = reopened(clinic)
        gallery.backup(tmp_path / "backup", PASSPHRASE)
        assert (
            everything(gallery) == expected
            and files_below(clinic.location).items() <= before.items()
        )
        assert not gallery.health() and not gallery.audit() and gallery.audit(repair=True).fault
    there = Gallery.restore(tmp_path / "backup", PASSPHRASE, tmp_path / "g", home=tmp_path / "h")
    assert everything(there) == expected and there.audit()


def test_searches_without_the_replica_repeat_no_audit(clinic, audits, monkeypatch):
    lose_the_replicas_disk(clinic, monkeypatch)
    assert [named(gallery, "p1") for gallery in (clinic, clinic, reopened(clinic))] == ["p1"] * 3
    assert not audits
    with pytest.raises(GalleryError, match="attach --replica"):
        clinic.erase("p0")
    sql(database(clinic), "DELETE FROM parts WHERE name = 'index'")  # which needs no replica
    assert named(reopened(clinic), "p1") == "p1"
    clinic.replica.unlink()
    assert clinic.erase("p0") and clinic.health() and clinic.audit()


def test_a_replica_that_cannot_be_rewritten_is_not_tried_at_each_search(
    clinic, audits, monkeypatch
):
    copies(clinic)[1].unlink()
    monkeypatch.setattr(SqliteStore, "replace", failing(errno.ENOSPC))
    assert [named(clinic, "p1") for _ in range(5)] == ["p1"] * 5
    assert len(audits) <= 2 and "No space" in clinic.health().fault


def test_after_an_interrupted_write_the_whole_store_is_checked(clinic, home):
    before = files_below(home)
    reopened(clinic).enroll("new", b"new/0")
    put_back(before)  # only the store has the write
    sql(database(clinic), "DELETE FROM details WHERE number = 9")
    assert reopened(clinic).people == 9 and clinic.repairs() and clinic.audit()


def test_macos_flushes_the_drives_cache(tmp_path, small, monkeypatch):
    calls = []
    monkeypatch.setattr(sys, "platform", "darwin")
    monkeypatch.setattr(fcntl, "F_FULLFSYNC", 51, raising=False)
    monkeypatch.setattr(fcntl, "fcntl", lambda descriptor, command: calls.append(command))
    replace_file(tmp_path / "file", b"")
    assert calls == [51, 51]  # the file, then its folder
    with SqliteStore(database(small))._cursor() as cursor:
        assert cursor.execute("PRAGMA fullfsync").fetchone() == (1,)
