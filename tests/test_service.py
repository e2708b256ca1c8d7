"""The HTTP API, through a real `earmark serve`."""

import re
import signal
import socket
import stat
import subprocess
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import quote

import pytest
from PIL import Image
from servers import funded_key, serving
from support import EARMARK, copies, database, eventually, files_below, records, run, sql, upload

from earmark import check_proof

NAMES = ["<b>Zoë</b>", "a/b/photos", "../x", 'O\'Neil "J" 100%?#', "=cmd|' /C calc'!A0", "李小龍"]


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def refusal(reply):
    assert reply.json()["error"]
    return reply.status_code, reply.json()["code"]


def test_replies_have_the_command_lines_shapes(client, visitors):
    ada, bao = visitors["ada"], visitors["bao"]
    for path, photos, command in [
        ("/v1/identify", [ada], ["identify"]),
        ("/v1/detect", [ada], ["detect"]),
        ("/v1/subjects/ada/verify", [bao], ["verify", "ada"]),
        ("/v1/compare", [ada, bao], ["compare"]),
    ]:
        printed = run(*command, *(photo.name for photo in photos), "--json", cwd=ada.parent)
        assert [client.post(path, files=upload(*photos)).json()] == records(printed)


def test_any_name_stays_text_from_enrolment_to_erasure(client, gallery, visitors):
    for name in NAMES:
        path, photo = f"/v1/subjects/{quote(name, safe='')}", upload(visitors["stranger"])
        assert client.post(f"{path}/photos", files=photo, data={"consent": name}).json()["added"]
        assert client.post("/v1/identify", files=photo).json()["subject"] == name
        assert client.post(f"{path}/verify", files=photo).json()["match"]
        assert client.get(path).json().items() >= {"subject": name, "templates": 1}.items()
        receipt = client.get(path.replace("v1", "v1/receipts")).text
        assert check_proof(receipt, key=gallery.public_key).events[0]["consent"] == name
        erased = client.delete(path, params={"receipt": True}).json()
        assert erased["receipt"]["events"][-1]["event"] == erased["event"]
        assert client.get(f"/v1/receipts/events/{erased['event']}").status_code == 200
        assert refusal(client.delete(path)) == (404, "unknown_subject")
    told = client.log.read_text() + client.get("/metrics").text
    assert 'route="/v1/subjects/{subject}/photos",status="200"} 6.0' in told
    assert not any(name in told or quote(name, safe="") in told for name in [*NAMES, "stranger"])


def test_lists_are_paged(client, gallery):
    names, after = [], ""
    while after is not None:
        page = client.get("/v1/subjects", params={"limit": 3, "after": after}).json()
        names, after = names + [entry["subject"] for entry in page["subjects"]], page["next"]
    assert names == list(gallery.subjects())


def test_a_recognition_key_sees_decisions_only_until_it_is_revoked(client, visitors):
    client.headers.update(bearer(run("keys", "add", "door").stdout.strip()))
    photo = upload(visitors["ada"])
    found = client.post("/v1/identify", files=photo).json()
    assert (found["subject"], found["candidates"]) == ("ada", [])
    for name, match in [("ada", True), ("bao", False), ("nobody", False)]:
        reply = client.post(f"/v1/subjects/{name}/verify", files=photo).json()
        assert reply == {"photo": "ada.png", "subject": name, "match": match}
    assert client.post("/v1/compare", files=photo * 2).json().keys() == {"photos", "match"}
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        for method, operation in methods.items():
            reply = client.request(method, re.sub("{.*}", "1", path))
            assert (reply.status_code == 403) == (operation["tags"] == ["admin key"])
            keyless = client.request(method, re.sub("{.*}", "1", path), headers=bearer("wrong"))
            assert keyless.status_code == (200 if path == "/health" else 401)
    assert records(run("keys", "list", "--json")) == [{"name": "door", "role": "recognition"}]
    assert run("keys", "revoke", "door").returncode == 0
    assert refusal(client.post("/v1/identify", files=photo)) == (401, "unauthorized")


def test_the_first_start_makes_a_gallery_and_a_key_and_stops_cleanly(tmp_path):
    keys = set()
    for number in (signal.SIGTERM, signal.SIGINT):
        with serving(tmp_path / f"{number}.log", key="") as client:
            [file] = (tmp_path / "home").glob("admin-key-*")
            keys.add(key := file.read_text().strip())
            assert client.url.startswith("http://127.0.0.1:")
            assert refusal(client.get("/v1/subjects")) == (401, "unauthorized")
            assert client.get("/v1/subjects", headers=bearer(key)).json()["subjects"] == []
            assert run("serve", "--port", client.url.rpartition(":")[2]).returncode == 2
            client.process.send_signal(number)
            assert client.process.wait() == 0 and key not in client.log.read_text()
    assert len(keys) == 1 and stat.S_IMODE(file.stat().st_mode) == 0o600


def test_bad_requests_get_a_code_and_store_nothing(client, gallery, visitors):
    ada, enrol = visitors["ada"], "/v1/subjects/new/photos"
    for reply, expected in [
        (client.post(enrol, files=[*upload(ada), ("photo", ("a.jpg", b"text"))]), "bad_photo"),
        (client.post(enrol, files={"photo": (str(ada), b"")}), "bad_photo"),
        (client.post(enrol, data={"photo": str(ada)}), "bad_input"),
        (client.post(enrol, json={"photo": f"{client.url}/page/icon.svg"}), "bad_input"),
        (client.post("/v1/subjects/%20/photos", files=upload(ada)), "bad_input"),
        (client.post("/v1/identify", files=upload(ada, ada)), "bad_input"),
        (client.get("/v1/anchor"), "no_chain"),
        (client.get("/v2"), "not_found"),
    ]:
        assert refusal(reply)[1] == expected
    assert gallery.people == 8


def test_quality_foretells_enrolment(client, visitors, tmp_path):
    Image.open(visitors["stranger"]).resize((12, 18)).save(tiny := tmp_path / "tiny.png")
    good = client.post("/v1/quality?crop=true", files=upload(visitors["stranger"])).json()
    enrolled = client.post("/v1/subjects/new/photos", files=upload(visitors["stranger"])).json()
    assert good["usable"] and (good["box"], good["side"]) == (enrolled["box"], enrolled["side"])
    assert b64decode(good["crop"]) == client.get(f"/v1/crops/new?photo={enrolled['id']}").content
    poor = client.post("/v1/quality?cropped=true", files=upload(tiny)).json()
    refused = client.post("/v1/subjects/new/photos?cropped=true", files=upload(tiny)).json()
    assert (poor["usable"], poor["advice"]) == (False, refused["error"])


def test_other_sites_cannot_drive_it(client):
    for headers, expected in [
        ({"Origin": "https://other.example"}, (403, "cross_site")),
        ({"Origin": "http://127.0.0.1:1"}, (403, "cross_site")),
        ({"Origin": "null"}, (403, "cross_site")),
        ({"Host": "other.example"}, (400, "unknown_host")),
    ]:
        assert refusal(client.delete("/v1/subjects/ada", headers=headers)) == expected
    assert client.delete("/v1/subjects/ada", headers={"Origin": client.url}).status_code == 200
    assert "frame-ancestors 'none'" in client.get("/").headers["content-security-policy"]


def test_limits_hold_before_the_work(gallery, visitors, tmp_path):
    options = "--rate", 1, "--allow-host", "desk.example"
    with serving(tmp_path / "log", *options) as client:
        for key, status in [("test key", b"413"), ("wrong", b"401")]:
            with socket.create_connection(("127.0.0.1", client.base_url.port), 20) as line:
                head = (
                    f"Host: desk.example\r\nAuthorization: Bearer {key}\r\nContent-Length: {10**9}"
                )
                line.sendall(f"POST /v1/identify HTTP/1.1\r\n{head}\r\n\r\n".encode())
                assert line.recv(12).endswith(status)  # with none of the body sent
        start = b'--x\r\nContent-Disposition: form-data; name="photo"; filename="a"\r\n\r\n'
        form = {"Content-Type": "multipart/form-data; boundary=x"}
        unsized = client.post(
            "/v1/identify", content=iter([start, *[bytes(10**6)] * 51]), headers=form
        )
        assert refusal(unsized) == (413, "too_large")
        huge = client.post("/v1/identify", files={"photo": ("a", b"P5 10000 10000 255 ")})
        assert "megapixels" in huge.json()["error"]
        for key in (gallery.api_keys.add("door"), "a guess"):
            replies = (client.get("/v1/key", headers=bearer(key)) for _ in range(1000))
            assert next(reply for reply in replies if reply.status_code == 429).headers[
                "retry-after"
            ]
        assert client.get("/v1/key").status_code == 200


@pytest.mark.skipif(not Path("/proc/self/io").exists(), reason="needs Linux's I/O counters")
def test_a_large_photo_never_touches_the_disk(client, visitors):
    def written():
        return int(
            re.search(r"wchar: (\d+)", Path(f"/proc/{client.process.pid}/io").read_text())[1]
        )

    before, padded = written(), visitors["ada"].read_bytes() + bytes(5_000_000)
    assert client.post("/v1/identify", files={"photo": ("a", padded)}).json()["subject"] == "ada"
    assert written() - before < 100_000


def test_it_follows_the_command_line_and_repairs_while_it_answers(
    gallery, visitors, tmp_path, anvil
):
    def named(name):
        return client.post("/v1/identify", files=upload(visitors[name])).json().get("subject")

    with serving(tmp_path / "log", "--audit-every", 1) as client:
        run("erase", "ada")
        run("enroll", "ines", visitors["stranger"])
        assert [named("ada"), named("stranger")] == [None, "ines"]
        sound = files_below(gallery.location, gallery.replica)
        sql(database(gallery), "DELETE FROM events WHERE position > 3")
        assert named("bao") == "bao"
        first = eventually(lambda: client.get("/v1/integrity").json()["last_audit"])
        eventually(lambda: client.get("/v1/integrity").json()["last_audit"]["time"] > first["time"])
        assert (
            client.get("/v1/integrity").json()["repairs"]
            and client.post("/v1/audit").json()["intact"]
        )

        for copy in copies(gallery):
            sql(copy, "DELETE FROM events WHERE position = 9")
        assert refusal(client.post("/v1/identify", files=upload(visitors["bao"]))) == (
            503,
            "integrity_failure",
        )
        eventually(lambda: client.get("/health").status_code == 503)
        gallery.replica.joinpath("events.sqlite").write_bytes(sound[copies(gallery)[1]])
        eventually(lambda: client.get("/health").status_code == 200)

        gallery.chain.deploy(anvil.url, key=funded_key(anvil))
        client.delete("/v1/subjects/bao")
        eventually(lambda: client.get("/v1/anchor").json()["mined"] == 28)


def test_32_clients_lose_nothing(client, gallery, visitors):
    def visit(number):
        if number % 4:
            return client.post("/v1/identify", files=upload(visitors["ada"])).status_code
        return client.post(
            f"/v1/subjects/n{number}/photos?allow=duplicate", files=upload(visitors["bao"])
        ).status_code

    with ThreadPoolExecutor(32) as pool:
        assert set(pool.map(visit, range(160))) == {200}
    assert gallery.people == 8 + 40 and gallery.audit() and not gallery.repairs()


def test_schemathesis_finds_no_server_error(client, tmp_path):
    checks = "not_a_server_error,response_schema_conformance,content_type_conformance"
    options = ["--checks", checks, "--seed=0", "--max-examples=15", "--phases=coverage,fuzzing"]
    command = [EARMARK.with_name("schemathesis"), "run", f"{client.url}/openapi.json", *options]
    command += ["--header", "Authorization: Bearer test key"]
    command += ["--exclude-path", "/v1/webhooks"]  # or the server would post to made-up addresses
    finished = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert finished.returncode == 0, finished.stdout[-5000:]
    assert "Traceback" not in client.log.read_text()
