"""The files in deploy/ and the manual's recipes, on real nginx, PostgreSQL and anvil."""

import math
import re
import shlex
import signal
import subprocess
import time
from contextlib import ExitStack

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families
from servers import certificate, funded_key, serving, start_nginx, start_postgres
from starlette.testclient import TestClient
from support import (
    EARMARK,
    ROOT,
    eventually,
    example,
    free_port,
    program,
    run,
    shell,
    sql,
    turning,
    upload,
)

from earmark import Gallery, InputError, IntegrityError
from earmark.gallery import backups
from earmark.gallery.api_keys import Role
from earmark.service.app import create_app
from earmark.service.sites import checked_host, checked_origin
from earmark.service.state import Options, Service

NAME = "ears.example.org"
UNITS = ROOT / "deploy/systemd"


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def in_process(gallery, hosts=(), origins=()):
    """An admin's client, without the server's own rounds."""
    key = gallery.api_keys.add("test", Role.ADMIN)
    allowed = [*map(checked_host, hosts)], [*map(checked_origin, origins)]
    service = Service(gallery, gallery, Options(dict.fromkeys(Role, 1000), 3600, *allowed))
    return TestClient(create_app(service), "http://localhost", headers=bearer(key))


def metrics(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {
        " ".join([sample.name.removeprefix("earmark_"), *sample.labels.values()]): sample.value
        for family in families
        for sample in family.samples
    }


def test_several_machines_as_the_manual_says(anvil, people, visitors, tmp_path, monkeypatch):
    _, export, *lines = example("docs/http.md", "sh", 2).strip().splitlines()  # after pip install
    first, others, serve = "\n".join(lines).strip().split("\n\n")
    (tmp_path / "chain-key").write_text(funded_key(anvil))
    authority = certificate(tmp_path, NAME, "db.example.org")
    homes = [tmp_path / "first", tmp_path / "other"]

    def typed(home, script):
        return shell(f"export EARMARK_HOME={home}\n{export}\n{script}", tmp_path).decode().strip()

    with ExitStack() as stack:
        database = stack.enter_context(start_postgres(tls=tmp_path))
        database.sql("postgres", "CREATE ROLE earmark LOGIN")
        database.sql("postgres", "CREATE DATABASE ears OWNER earmark")
        where = {"PGHOSTADDR": "127.0.0.1", "PGPORT": database.port, "PGSSLROOTCERT": authority}
        for name, value in (where | {"EARMARK_PASSPHRASE": "a passphrase"}).items():
            monkeypatch.setenv(name, str(value))
        typed(homes[0], first.replace("https://node.example.org", anvil.url))
        typed(homes[1], others)
        address, servers, doors = typed(homes[0], "echo $EARMARK_GALLERY"), [], []
        for home in homes:
            settings = {"key": "", "EARMARK_HOME": home, "EARMARK_GALLERY": address}
            servers.append(
                stack.enter_context(serving(home / "log", *serve.split()[2:], **settings))
            )
            site = example("docs/http.md", "nginx"), tmp_path, servers[-1].url, NAME, free_port()
            doors.append(stack.enter_context(start_nginx(*site)))
        [admin] = [file.read_text().strip() for file in tmp_path.glob("*/admin-key-*")]
        a = doors[0]

        def named(door, key):
            headers = bearer(key) | {"Origin": f"https://{door.headers['Host']}"}
            reply = door.post("/v1/identify", content=visitors["ada"].read_bytes(), headers=headers)
            return reply.json().get("subject", reply.status_code)

        photos = upload(*people.glob("ada/*"))
        a.post("/v1/subjects/ada/photos", files=photos, headers=bearer(admin)).raise_for_status()
        key = typed(homes[0], "earmark keys add door")
        assert [named(door, key) for door in doors] == ["ada", "ada"]
        typed(homes[1], "earmark keys revoke door")
        assert [named(door, key) for door in doors] == [401, 401]

        # After a rekey the other server cannot read revocations, so it must trust no key.
        typed(homes[0], "earmark rekey")
        for path in ("/v1/key", "/metrics", "/v1/subjects"):
            assert [door.get(path, headers=bearer(admin)).status_code for door in doors] == [
                200,
                503,
            ]

        with database.stalled():
            eventually(lambda: a.get("/health").status_code == 503)
            assert named(a, admin) == 503
            servers[0].process.send_signal(signal.SIGTERM)
            assert servers[0].process.wait(30) == 0


def test_the_compose_files_server_behind_its_proxy(gallery, tmp_path):
    services = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())["services"]
    assert [name for name, service in services.items() if "ports" in service] == ["proxy"]
    port, site = free_port(), (ROOT / "deploy/nginx.conf").read_text()
    command = " ".join(services["server"]["command"]).replace("0.0.0.0", "127.0.0.1")
    _, *options = re.sub(r"\$\{EARMARK_HOST.*?}", f"{NAME}:{port}", command).split()
    certificate(tmp_path, NAME)
    with (
        serving(tmp_path / "log", *options) as server,
        start_nginx(site, tmp_path, server.url, NAME, port) as door,
    ):
        door.headers.update(bearer("test key") | {"Origin": f"https://{NAME}:{port}"})
        assert door.delete("/v1/subjects/ada").json()["erased"] == 3
        assert door.get("/v1/key", headers={"Origin": f"https://{NAME}:1"}).status_code == 403
        check = re.search(r'HEALTHCHECK.*"(from .*)"', (ROOT / "Dockerfile").read_text())[1]
        shell(f'python -c "{check.replace("http://127.0.0.1:8000", server.url)}"', tmp_path)


def test_the_units_are_sound_and_the_backup_unit_runs(small, tmp_path):
    for unit in UNITS.iterdir():
        (tmp_path / unit.name).write_text(
            unit.read_text().replace("/opt/earmark/bin", str(EARMARK.parent))
        )
    units = [tmp_path / unit.name.replace("@.", "@door.") for unit in UNITS.iterdir()]
    checked = subprocess.run(
        [program("systemd-analyze"), "verify", *units], capture_output=True, text=True
    )
    assert checked.returncode == 0 and "earmark" not in checked.stderr
    line = re.search("ExecStart=(.*)", (UNITS / "earmark-backup.service").read_text())[1]
    command = shlex.split(line.replace("/var/backups/earmark", str(tmp_path)))
    assert run(*command[1:], input="a passphrase").returncode == 0
    assert len([*tmp_path.glob("*.earmark")]) == 1 and small.last_backup


def test_the_watch_unit_takes_its_camera_from_the_environment(door, tmp_path, monkeypatch):
    (frames := tmp_path / "frames").mkdir()
    for number, frame in enumerate(turning(0)):
        frame.save(frames / f"{number}.png")
    door.journal.keep(1)
    monkeypatch.setenv("EARMARK_SOURCE", str(frames))
    line = re.search("ExecStart=(.*)", (UNITS / "earmark-watch@.service").read_text())[1]
    assert "ada" not in run(*line.split()[1:]).stderr
    assert [entry.subject for entry in door.journal()] == ["ada"]


def test_old_backups_go_only_once_a_new_one_is_verified(
    small, tmp_path, monkeypatch, quick_passphrases
):
    days = (f"2030-01-{day:02}T03:15:00Z" for day in range(1, 9))
    monkeypatch.setattr(backups, "timestamp", lambda: next(days))
    (folder := tmp_path / "backups").mkdir()
    (other := folder / "gallery-00000000-2020-01-01T031500Z.earmark").touch()
    made = [small.rotate_backups(folder, "passphrase", 2) for _ in range(3)]
    assert {*folder.iterdir()} == {other, *made[1:]}
    assert Gallery.verify_backup(made[1], "passphrase").templates == 24

    def write_badly(log, file, passphrase, write=backups.write_backup):
        write(log, file, passphrase)
        sql(file, "DELETE FROM events WHERE position = 9")

    last = small.last_backup
    monkeypatch.setattr(backups, "write_backup", write_badly)
    with pytest.raises(IntegrityError):
        small.rotate_backups(folder, "passphrase", 1)
    assert {*folder.iterdir()} == {other, *made[1:]} and small.last_backup == last


def test_a_bare_image_is_a_photo_and_its_decisions_are_counted(gallery, visitors):
    client = in_process(gallery)
    ada, stranger = (visitors[name].read_bytes() for name in ("ada", "stranger"))
    as_form = client.post("/v1/identify", files={"photo": ("photo", ada)}).json()
    for kind in ("image/png", "application/octet-stream", "application/x-www-form-urlencoded"):
        reply = client.post("/v1/identify", content=ada, headers={"Content-Type": kind})
        assert reply.json() == as_form
    assert not client.post("/v1/subjects/ada/verify", content=stranger).json()["match"]
    client.post("/v1/subjects/ines/photos?consent=signed&detail=ward=3", content=stranger)
    assert (gallery.show("ines").consent, gallery.show("ines").details) == ("signed", {"ward": "3"})
    client.post("/v1/subjects/twin/photos", content=ada)
    client.post("/v1/identify", content=b"\xff\xd8 cut short")
    client.post("/v1/identify", content=str(visitors["ada"]))
    client.post("/v1/identify", content=ada, headers=bearer("wrong"))
    counted = {
        name: n for name, n in metrics(client).items() if re.match("(dec|ref).*_total", name)
    }
    assert {name.partition(" ")[2]: n for name, n in counted.items() if n} == {
        "identify match": 4,
        "verify no_match": 1,
        "duplicate": 1,
        "bad_photo": 1,
        "bad_input": 1,
        "unauthorized": 1,
    }


def test_the_ages_of_the_last_backup_and_anchor(small, anvil, tmp_path, quick_passphrases):
    client = in_process(small)
    before = metrics(client)
    assert before["backup_age_seconds"] == math.inf and math.isnan(before["anchor_age_seconds"])
    started = time.time()
    small.backup(tmp_path / "backup", "passphrase")
    small.chain.deploy(anvil.url, key=funded_key(anvil))
    mined = int(anvil.block()["timestamp"], 16)
    anvil.ask("anvil_mine", 2)
    after = metrics(client)
    assert after["backup_age_seconds"] <= time.time() - started and after["unanchored_events"] == 0
    assert after["anchor_age_seconds"] <= max(time.time() - mined, 0)
    assert small.chain.last_anchor() == mined


def test_only_listed_sites_may_call(small):
    app = "https://app.example.org"
    client = in_process(small, [f"{NAME}:8443", "Desk.example"], ["HTTPS://App.example.org:443/"])
    asking = {
        "Access-Control-Request-Method": "POST",
        "Access-Control-Request-Headers": "authorization,content-type",
    }
    for reply, status in [
        (client.options("/v1/identify", headers={"Origin": app} | asking | bearer("")), 200),
        (client.get("/v1/key", headers={"Origin": app}), 200),
        (client.get("/v1/key", headers={"Origin": app} | bearer("wrong")), 401),
    ]:
        assert (reply.status_code, reply.headers["access-control-allow-origin"]) == (status, app)
    for host, origin, status in [
        ("127.0.0.1:8000", f"https://{NAME}:8443", 200),  # as nginx sends it by default
        (NAME, f"https://{NAME}:8443", 200),  # and with $host
        ("desk.example", "https://desk.example:8443", 200),
        ("desk.example:8443", "https://desk.example:9443", 403),
        (NAME, "http://app.example.org", 403),
        (NAME, f"{app}.other.example", 403),
        ("localhost", "http://localhost:3000", 403),
        ("app.example.org", app, 400),
    ]:
        reply = client.get("/v1/key", headers={"Host": host, "Origin": origin})
        assert reply.status_code == status and "access-control-allow-origin" not in reply.headers
    for typed in ("*", "null", "app.example.org", f"{app}/page", "https://*.example.org"):
        with pytest.raises(InputError):
            checked_origin(typed)
