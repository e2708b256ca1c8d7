"""A clinic's year of records, through the command line and HTTP."""

import io
import json
import shutil
import zipfile
from dataclasses import replace

from PIL import Image
from support import eventually, records, run, upload

from earmark import Gallery, check_proof

RECORD = ["subject", "name", "consent", "expires", "details", "photos"]


def staff_list(folder, people):
    rows = ["Staff no;Photo;Name;Consent;Expires;Ward"]
    for photo in (0, 1):  # one person's rows need not be together
        rows.append(f"007;{people}/ada/{photo}.png;İbrahim Yılmaz;form 12;31/12/2099;3B")
        rows.append(f"008;{people}/bao/{photo}.png;Bao Li;;02/01/2020;")
    rows.append(f"009;{people}/chidi/0.png;Chidi Eze;no;;")
    (folder / "staff.csv").write_text("\n".join(rows), encoding="utf-8-sig")
    return ["--from", folder / "staff.csv", "--subject-column", "Staff no"]


def test_from_a_list_through_corrections_to_erasure(tmp_path, people, visitors):
    listed = staff_list(tmp_path, people)
    enrolled = run("enroll", *listed, "--consent", "at the desk", "--detail", "site=N", "--json")
    assert [each.get("subject") for each in records(enrolled)] == ["007", "008"] * 2 + [None]
    assert enrolled.returncode == 2 and "crop" in enrolled.stderr
    [record] = records(run("show", "007", "--json"))
    assert list(record)[:6] == RECORD and {"id", "added", "side"} <= record["photos"][0].keys()
    expected = ["007", "İbrahim Yılmaz", "form 12", "2099-12-31", {"Ward": "3B", "site": "N"}]
    assert [record[field] for field in RECORD[:5]] == expected
    assert run("list", "--containing", "YILMAZ").stdout.endswith("007 (İbrahim Yılmaz)\n")

    shown = run(
        "update", "007", "--expires", "1 Mar 2098", "--detail", "Ward=", "--name", ""
    ).stdout
    assert "2098-03-01" in shown and "3B" not in shown and "Yılmaz" not in shown
    assert "two ways" in run("update", "007", "--expires", "03/04/2098").stderr
    assert run("rename", "007", "ibo").stdout == "Renamed 007 to ibo.\n"
    assert run("erase", "ibo", "--photo", record["photos"][0]["id"]).returncode == 0
    assert run("export", "ibo", "--out", tmp_path / "ibo.zip").returncode == 0
    assert "form 12" in zipfile.ZipFile(tmp_path / "ibo.zip").read("record.json").decode()

    [gone] = records(run("erase", "--expired", "--receipt", tmp_path / "receipt", "--json"))
    with Gallery.open() as gallery:
        assert gone["subject"] == "008" and gallery.subjects() == {"ibo": 1}
        events = check_proof((tmp_path / "receipt").read_text(), key=gallery.public_key).events
        assert "at the desk" in json.dumps(events) and events[-1]["event"] == gone["event"]
        assert gallery.identify(visitors["ada"]).subject == "ibo"


def test_merging_and_erasing_several(gallery):
    slip = run("merge", "ada", "bao")
    assert slip.returncode == 2 and "--allow mismatch" in slip.stderr
    merged = run("merge", "ada", "bao", "--allow", "mismatch")
    assert merged.stdout == "Merged ada into bao, who has 6 photos.\n"
    for unclear in (["bao", "Chidi"], ["bao", "--expired"], ["bao", "chidi", "--photo", 4]):
        assert run("erase", *unclear).returncode == 2
    assert [each["erased"] for each in records(run("erase", "bao", "chidi", "--json"))] == [6, 3]
    assert gallery.people == 5


def test_a_gallery_without_crops_is_upgraded_from_the_photos(tmp_path, people, model):
    (tmp_path / "next").write_bytes(replace(model.bundle, card="The next model.").pack())
    shutil.copytree(people / "ada", tmp_path / "people/ada")
    assert run("init", "--no-crops").returncode == 0
    with Gallery.open() as gallery:
        gallery.enroll("ada", sorted((people / "ada").iterdir()))
        refused = run("upgrade", "--model", tmp_path / "next", "--json")
        assert (refused.returncode, records(refused)[0]["subjects"]) == (2, ["ada"])
        moved = run("upgrade", "--model", tmp_path / "next", "--from", tmp_path / "people")
        assert moved.stdout == f"Moved 3 photos of 1 person to model {gallery.model.sha256[:12]}.\n"
        assert gallery.model.sha256 != model.sha256
    assert records(run("crops", "--keep", "--json")) == [{"keeps_crops": True}]


def test_records_over_http(client, gallery, visitors):
    fields = {"name": "Inês", "expires": "31 Dec 2099", "detail": ["ward=3=B"], "consent": "form"}
    photo = upload(visitors["stranger"])
    added = client.post("/v1/subjects/a%2Fb/photos", files=photo, data=fields).json()
    record = client.get("/v1/subjects/A%2FB").json()
    expected = ["a/b", "Inês", "form", "2099-12-31", {"ward": "3=B"}]
    assert [record[field] for field in RECORD[:5]] == expected
    crop = client.get("/v1/crops/a%2Fb", params={"photo": added["id"]})
    assert Image.open(io.BytesIO(crop.content)).format == "JPEG"
    archive = zipfile.ZipFile(io.BytesIO(client.get("/v1/exports/a%2Fb").content))
    assert archive.read(f"ears/{added['id']}.jpg") == crop.content
    assert "3=B" in client.get("/v1/exports/a%2Fb?format=json").text

    for slip in ({"expiry": "2020-01-01"}, {"expires": "03/04/2020"}, {"name": "x" * 600_000}):
        assert client.patch("/v1/subjects/a%2Fb", json=slip).status_code in (413, 422)
    correction = {"name": None, "expires": "2020-01-01", "details": {"ward": None, "bed": "4"}}
    record = client.patch("/v1/subjects/a%2Fb", json=correction).json()
    assert [record[field] for field in RECORD[1:5]] == [None, "form", "2020-01-01", {"bed": "4"}]
    assert client.post("/v1/subjects/a%2Fb/verify", files=photo).json()["code"] == "expired"
    assert client.post("/v1/subjects/a%2Fb/rename", json={"to": "ines"}).json()["subject"] == "ines"
    merge, into = "/v1/subjects/ada/merge", {"into": "bao"}
    assert client.post(merge, json=into).json()["reason"] == "mismatch"
    assert client.post(f"{merge}?allow=mismatch", json=into).json()["templates"] == 6

    for slip in ("photo=", "photos=4", "photo=999"):
        assert client.delete(f"/v1/subjects/bao?{slip}").status_code in (404, 422)
    assert client.delete("/v1/subjects/bao?photo=4").json()["erased"] == 1
    assert client.post("/v1/erasures", json={"subjects": ["dana", "nobody"]}).status_code == 404
    [gone] = client.post("/v1/erasures", json={"expired": True}).json()["erasures"]
    receipt = client.get(f"/v1/receipts/events/{gone['event']}").text
    assert check_proof(receipt, key=gallery.public_key).events[0]["kind"] == "erase"
    assert gone["subject"] == "ines" and gallery.people == 7 and gallery.subjects()["bao"] == 5


def test_a_near_miss_is_queried_without_telling_who_is_enrolled(client, gallery, visitors):
    claim = "/v1/subjects/ÁDA/verify"
    assert client.post(claim, files=upload(visitors["ada"])).json()["similar"] == ["ada"]
    client.headers["Authorization"] = f"Bearer {gallery.api_keys.add('door')}"
    own, other = (
        client.post(claim, files=upload(visitors[name])).json() for name in ("ada", "bao")
    )
    assert (own["match"], own["similar"]) == (False, ["ada"])
    assert other == {"photo": "bao.png", "subject": "ÁDA", "match": False}


def test_health_fails_while_writes_would(client, gallery, visitors):
    away = gallery.replica.rename(gallery.replica.with_name("away"))
    gallery.replica.touch()  # so that nothing can be made in its place
    eventually(lambda: client.get("/health").json().get("code") == "read_only")
    assert client.get("/health?writes=false").status_code == 200
    assert client.post("/v1/identify", files=upload(visitors["ada"])).json()["subject"] == "ada"
    assert client.get("/v1/integrity").json()["write_fault"]
    assert "earmark_gallery_writable 0.0" in client.get("/metrics").text
    gallery.replica.unlink()
    away.rename(gallery.replica)
    eventually(lambda: client.get("/health").status_code == 200)
