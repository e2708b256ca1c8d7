"""The journal of recognitions, and webhooks to a receiver on loopback."""

import csv
import io
import json
import time
from datetime import date, timedelta
from pathlib import Path

import pytest
from clinics import PASSPHRASE, named, photo
from servers import receiver, serving
from support import eventually, example, files_below, records, reopened, run, sql, upload

from earmark import Gallery, InputError
from earmark.gallery.journal import as_csv
from earmark.samples import SAMPLE_EAR


def subjects(gallery, *arguments, **options):
    return [entry.subject for entry in gallery.journal(*arguments, **options)]


def file_of(gallery):
    return Path(gallery.location, "journal.sqlite")


def rows(gallery):
    return sql(file_of(gallery), "SELECT sealed FROM journal")


@pytest.fixture
def journalled(clinic):
    clinic.journal.keep(30)
    assert [named(clinic, person) for person in ("p0", "p1", "p0")] == ["p0", "p1", "p0"]
    return clinic


def test_nothing_is_recorded_until_it_is_chosen(clinic):
    assert named(clinic, "p0") == "p0"
    assert (clinic.journal.days, subjects(clinic), file_of(clinic).exists()) == (None, [], False)
    for days in (0, -1, 1.5, True, 10**6):
        with pytest.raises(InputError):
            clinic.journal.keep(days)


def test_who_when_and_by_which_key(journalled):
    assert not journalled.identify(b"stranger/0") and not journalled.verify("p3", photo("p2", 4))
    assert reopened(journalled).verify("p2", photo("p2", 4), key="front door")
    *_, last = entries = list(journalled.journal())
    assert [entry.subject for entry in entries] == ["p0", "p1", "p0", "p2"]
    assert (last.action, last.key, last.live) == ("verify", "front door", None)
    assert subjects(journalled, "p0") == ["p0", "p0"]
    assert subjects(journalled, after=entries[2].number) == ["p2"]
    assert subjects(journalled, since=date.today() + timedelta(1)) == []
    assert not any(b"front door" in own for own in files_below(journalled.home.parent).values())
    assert len({len(row) for (row,) in rows(journalled)}) == 1
    assert journalled.audit() and not journalled.repairs()


def test_entries_follow_a_person_and_go_with_them(journalled):
    journalled.erase("p0", photo=1)  # whose position is also the person's id
    journalled.rename("p0", "ada")
    journalled.merge("p1", "ada", force=True)
    assert named(journalled, "p2") == "p2"
    assert subjects(journalled) == ["ada", "ada", "ada", "p2"]
    assert len(journalled.export("ada").to_json()["journal"]) == 3
    before = rows(journalled)
    journalled.erase("ada")
    assert rows(journalled) == before[3:]
    assert not any(row in file_of(journalled).read_bytes() for (row,) in before[:3])
    journalled.enroll("ada", photo("p0", 0))
    assert subjects(journalled) == ["p2"]


def test_retention(journalled, monkeypatch):
    later = time.time() + 20 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    named(journalled, "p5")
    later += 11 * 86_400
    journalled.erase_expired()
    assert (len(rows(journalled)), subjects(journalled)) == (1, ["p5"])
    journalled.journal.delete()
    named(journalled, "p5")
    assert not file_of(journalled).exists()


def test_it_outlasts_a_rekey_and_a_repair(journalled):
    before = rows(journalled)
    journalled.rekey()
    Path(journalled.location, "events.sqlite").unlink()
    assert subjects(reopened(journalled)) == ["p0", "p1", "p0"]
    assert not set(before) & set(rows(journalled))


def test_a_roll_back_gives_nobody_the_entries_of_another(journalled, tmp_path, quick_passphrases):
    journalled.backup(backup := tmp_path / "backup", PASSPHRASE)
    journalled.enroll("late", b"late/0")
    assert named(journalled, "late") == "late"
    with Gallery.restore(backup, PASSPHRASE, journalled.location, roll_back=True) as restored:
        assert (restored.journal.days, len(rows(restored))) == (30, 3)


def test_damage_is_reported_and_stops_no_decision(journalled, caplog):
    sql(file_of(journalled), "UPDATE journal SET sealed = x'00' WHERE number = 2")
    assert subjects(journalled) == ["p0", "p0"] and "damaged" in caplog.text
    file_of(journalled).write_bytes(b"not a database" * 99)
    assert named(journalled, "p4") == "p4" and journalled.erase("p4")
    assert "earmark journal --delete" in caplog.text


@pytest.mark.parametrize("name", ["=1+1", "+44 20", "-2", "@SUM(A1)", 'Inês "I", Duarte'])
def test_a_spreadsheet_keeps_names_as_text(journalled, name):
    journalled.update("p1", name=name)
    content = b"".join(as_csv(journalled.journal("p1"))).decode("utf-8-sig")
    [row] = csv.DictReader(io.StringIO(content))
    assert row["name"] == (name if name[0] == "I" else f"'{name}")


def test_a_webhook_is_signed_and_retried_and_delays_nothing(clinic, monkeypatch):
    monkeypatch.setattr("earmark.gallery.delivery.PAUSES", (0.01,) * 3)
    with receiver([500, 302]) as hook:
        secret = clinic.webhooks.add("door", f"{hook.url}/token")
        hook.answering.clear()
        assert not clinic.identify(b"stranger/0")
        assert clinic.identify(photo("p1", 4), key="gate").subject == "p1"
        assert hook.received == []  # the decision came back while the receiver hung
        hook.answering.set()
        eventually(lambda: len(hook.received) == 3)
        assert clinic.webhooks.hosts() == {"door": hook.url}
        clinic.webhooks.remove("door")
        named(clinic, "p1")
        clinic.webhooks.finish()
    assert len(hook.received) == 3 and len({own["Webhook-Id"] for own, _ in hook.received}) == 1
    exec(example("docs/journal.md", "python"), manual := {})
    for headers, body in hook.received:
        assert manual["is_genuine"](secret, headers, body)
        assert not manual["is_genuine"](secret, headers, body.replace(b"p1", b"p2"))
        assert json.loads(body).items() >= {"subject": "p1", "key": "gate"}.items()


@pytest.mark.parametrize("url", ["", "door", "ftp://127.0.0.1", "http://a:secret@127.0.0.1"])
def test_a_bad_address_is_refused_and_not_repeated(clinic, url):
    with pytest.raises(InputError) as refusal:
        clinic.webhooks.add("door", url)
    assert "secret" not in str(refusal.value) and clinic.webhooks.hosts() == {}


def test_commands_and_routes(gallery, visitors, tmp_path):
    gallery.enroll("sample", SAMPLE_EAR)  # which a server warms up on
    door = {"Authorization": f"Bearer {gallery.api_keys.add('door')}"}
    assert run("journal", "--keep", 7).returncode == 0
    with receiver() as hook:
        assert run("webhooks", "add", "lock", hook.url).stdout.startswith("whsec_")
        with serving(tmp_path / "log") as client:
            for name in ("ada", "stranger", "bao"):
                client.post("/v1/identify", files=upload(visitors[name]), headers=door)
            first = client.get("/v1/journal?limit=1").json()
            [second] = client.get(f"/v1/journal?after={first['next']}").json()["entries"]
            assert (first["entries"][0]["subject"], second["key"]) == ("ada", "door")
            eventually(lambda: len(hook.received) == 2)
            assert run("identify", visitors["dana"]).returncode == 0
            assert json.loads(hook.received[2][1])["subject"] == "dana"
            assert records(run("journal", "bao", "--json")) == [second]
            run("journal", "--csv", file := tmp_path / "journal.csv")
            assert file.read_bytes() == client.get("/v1/journal?format=csv").content
            assert client.delete("/v1/webhooks/lock").is_success
            assert client.delete("/v1/journal?subject=ada").status_code == 422
            assert client.delete("/v1/journal").is_success
    assert (subjects(gallery), gallery.webhooks.hosts()) == ([], {})
