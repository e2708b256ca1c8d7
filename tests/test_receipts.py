import json
from base64 import b64decode, b64encode

import pytest
from support import random_templates, records, run

from earmark import Gallery, InputError, IntegrityError, check_proof
from earmark.recognition.templates import quantise


def test_an_enrolment_is_proved_without_the_gallery_or_the_template(small, tmp_path):
    small.enroll_templates(["Zoë"], random_templates(1, 9), consent="form 7, signed")
    assert run("prove", "Zoë", "--out", tmp_path / "receipt").returncode == 0
    checked = run("check-proof", tmp_path / "receipt", "--key", small.public_key, "--json", env={})
    [event] = records(checked)[0]["events"]
    assert (event["event"], event["subject"], event["consent"]) == (25, "Zoë", "form 7, signed")
    statement = b64decode(json.loads(small.prove("Zoë"))["events"][0]["statement"])
    assert quantise(random_templates(1, 9)).tobytes()[:32] not in statement


def test_an_erasure_is_proved_by_name_only_at_the_time(small, tmp_path):
    assert run("erase", "p1", "--receipt", tmp_path / "receipt").returncode == 0
    *enrolments, erasure = check_proof(
        (tmp_path / "receipt").read_bytes(), key=small.public_key
    ).events
    assert {event["event"]: event["subject"] for event in enrolments} == dict.fromkeys(
        erasure["erased"], "p1"
    )
    assert check_proof(small.prove(25), key=small.public_key).events == [erasure]
    for about, cause in [("p1", "event number"), (4, "was erased"), (26, "0 to 25")]:
        with pytest.raises(InputError, match=cause):
            small.prove(about)
    listed = records(run("log", "--json"))
    assert [event["kind"] for event in listed[3:8]] == ["enroll", *["erased"] * 3, "enroll"]
    assert listed[25] == erasure and "p1" not in run("log").stdout


def test_no_erasure_happens_if_its_receipt_cannot_be_written(small, tmp_path):
    assert run("erase", "p1", "--receipt", tmp_path / "absent/receipt").returncode == 2
    assert small.people == 8


def test_forged_receipts_fail(small, weightless, tmp_path):
    genuine = json.loads(small.prove(1))
    event = genuine["events"][0]
    renamed = b64encode(b64decode(event["statement"]).replace(b"p0", b"p9")).decode()
    for change in [
        {"events": [event | {"statement": renamed}]},
        {"events": [event | {"event": 2}]},
        {"events": [event | {"proof": event["proof"][:-1]}]},
        {"events": []},
        {"checkpoint": genuine["checkpoint"].replace("\n25\n", "\n26\n")},
    ]:
        with pytest.raises(IntegrityError):
            check_proof(json.dumps(genuine | change), key=small.public_key)
    with pytest.raises(IntegrityError):
        check_proof(
            small.prove(1), key=Gallery.create(tmp_path / "other", model=weightless).public_key
        )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_receipt_as_a_shell_or_editor_saves_it(small, encoding):
    saved = small.prove(1).replace("\n", "\r\n").encode(encoding)
    assert check_proof(saved, key=f" {small.public_key}\n").size == 25


@pytest.mark.parametrize(
    "text", ["", "[]", "[" * 100_000, '{"format": 1}', " " * 21_000_000], ids=len
)
def test_other_files_are_bad_input(small, text):
    with pytest.raises(InputError):
        check_proof(text, key=small.public_key)


def test_a_receipt_cannot_vouch_for_itself(small):
    for key in (None, "not a key", small.public_key[:-4]):
        with pytest.raises(InputError, match="public key"):
            check_proof(small.prove(1), key=key)
