"""A real PostgreSQL as the store, shared by two machines with a trust directory each."""

import itertools
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx
import pytest
from attacks import ON_EITHER_COPY, ON_THE_INDEX
from servers import funded_key, serving, start_postgres
from support import eventually, random_templates, run, upload

from earmark import Gallery, GalleryError, IntegrityError

PROBES = random_templates(24)
# The attacks on SQLite, in this dialect.
SPELLINGS = {
    "zeroblob(length(sealed))": "decode(repeat('00', length(sealed)), 'hex')",
    "randomblob(length(content))": "sha256(content)",
    "leaf = 7": "leaf = '7'",
    "replace(content, '25', '24')": "substr(content, 2)",
    """replace(content, '"spread"', '"level"')""": "content || 'x'",
}
SKIP = "CREATE FUNCTION skip() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END'"
ATTACKS = [
    *(
        attack
        for attack in ON_EITHER_COPY + ON_THE_INDEX
        if attack.split()[0] not in ("PRAGMA", "REPLACE", "CREATE")
    ),
    "UPDATE events e SET sealed = o.sealed FROM events o WHERE e.position + o.position = 7",
    f"{SKIP}; CREATE TRIGGER keep BEFORE UPDATE ON events FOR EACH ROW EXECUTE FUNCTION skip()",
    "ALTER TABLE events RENAME TO hidden; CREATE VIEW events AS SELECT * FROM hidden",
    "ALTER TABLE events ALTER sealed TYPE integer USING 1",
    "ALTER TABLE events DROP CONSTRAINT events_pkey",
    "DROP SCHEMA earmark CASCADE",
]


@pytest.fixture(scope="module")
def server():
    with start_postgres() as started:
        yield started


@pytest.fixture
def name(server):
    server.sql("postgres", f"CREATE DATABASE {(name := 'g' + secrets.token_hex(4))}")
    yield name
    # A restart syncs every file of every database, which outlasts its timeout on a slow disk.
    server.sql("postgres", f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def first(server, name, weightless):
    with Gallery.create(server.address(name), model=weightless) as gallery:
        gallery.enroll_templates([f"p{row // 3}" for row in range(24)], PROBES)
        yield gallery


def join(gallery, address, folder):
    gallery.backup(file := folder / secrets.token_hex(4), "passphrase")
    return Gallery.restore(file, "passphrase", address, home=folder / "second")


@pytest.fixture
def second(first, server, name, tmp_path):
    with join(first, server.address(name), tmp_path) as gallery:
        yield gallery


@pytest.mark.parametrize("attack", ATTACKS)
def test_altered_rows_change_no_answer(first, server, name, attack):
    expected = first.search(PROBES)
    for old, new in SPELLINGS.items():
        attack = attack.replace(old, new)
    server.sql(name, attack)
    with Gallery.open(server.address(name)) as gallery:
        assert not gallery.audit()
        assert gallery.search(PROBES) == expected
        assert gallery.erase("p0").templates == 3
        assert gallery.audit(repair=True) and first.audit() and first.people == 7


def test_two_machines_write_at_once(first, second):
    def write(number):
        gallery = (first, second)[number % 2]
        gallery.enroll_templates([f"n{number}"], random_templates(1, number + 1))
        number > 7 or gallery.erase(f"p{number}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(40)))
    for gallery in (first, second):
        assert gallery.subjects() == {f"n{number}": 1 for number in range(40)}
        assert gallery.audit() and not gallery.repairs()


def test_the_contract_exposes_a_database_that_hides_a_write(first, server, name, anvil, tmp_path):
    first.chain.deploy(anvil.url, key=funded_key(anvil))
    with join(first, server.address(name), tmp_path) as second:
        server.sql(
            name, "CREATE TABLE old_events AS TABLE events; CREATE TABLE old_parts AS TABLE parts"
        )
        first.erase("p0")
        first.close()
        server.sql(
            name,
            "TRUNCATE events, parts; INSERT INTO events TABLE old_events; "
            "INSERT INTO parts TABLE old_parts",
        )
        with pytest.raises(IntegrityError, match="the chain has 26 events"):
            second.erase("p1")
        assert first.people == 7  # which repairs the database from the replica that has the write
        assert second.people == 7 and second.audit()


def test_after_a_rekey_the_other_machine_refuses_until_it_has_the_key(
    first, second, server, name, tmp_path
):
    first.rekey()
    with pytest.raises(IntegrityError, match="earmark restore"):
        second.subjects()
    join(first, server.address(name), tmp_path).close()
    assert second.people == 8 and second.audit() and first.audit() and not first.repairs()


def test_no_message_holds_the_password(first, server, name):
    assert "secret" not in first.location
    for address in (server.address("absent"), server.address(name) + "?secret"):
        refused = run("list", "--gallery", address)
        assert refused.returncode == 2 and "secret" not in refused.stderr
    with pytest.raises(GalleryError, match="earmark restore"):
        Gallery.open(server.address(name), home=first.home / "another")


def test_two_servers_outlive_a_kill_a_restart_and_tampering(
    server, name, anvil, visitors, drawn_templates, tmp_path
):
    address = server.address(name)
    with Gallery.open(address, create=True) as gallery:
        gallery.enroll_templates(*drawn_templates)
        gallery.chain.deploy(anvil.url, key=funded_key(anvil))
        join(gallery, address, tmp_path).close()

    def named(client, who):
        return client.post("/v1/identify", files=upload(visitors[who])).json().get("subject")

    def write_until_killed(client):
        with suppress(httpx.TransportError):
            for number in itertools.count():
                client.post(
                    f"/v1/subjects/n{number}/photos?allow=duplicate", files=upload(visitors["hana"])
                ).raise_for_status()
                acknowledged.append(f"n{number}")

    with ExitStack() as stack:
        a, b = (
            stack.enter_context(
                serving(
                    tmp_path / f"{home}.log", EARMARK_GALLERY=address, EARMARK_HOME=tmp_path / home
                )
            )
            for home in ("home", "second")
        )
        a.post("/v1/subjects/ines/photos", files=upload(visitors["stranger"]))
        b.delete("/v1/subjects/ada")
        assert (named(b, "stranger"), named(a, "ada")) == ("ines", None)

        acknowledged = []
        (writer := threading.Thread(target=write_until_killed, args=[a])).start()
        eventually(lambda: len(acknowledged) > 5)
        a.process.kill()
        writer.join()
        server.control("stop", "-m", "immediate")
        assert b.get("/v1/subjects").json()["code"] == "gallery_unavailable"
        server.start()
        assert named(b, "bao") == "bao"
        server.sql(
            name,
            "UPDATE events SET sealed = leaf; DELETE FROM parts WHERE name LIKE 'index%'",
        )
        assert [named(b, who) for who in ("stranger", "ada", "bao")] == ["ines", None, "bao"]
        assert b.delete("/v1/subjects/bao").status_code == 200
        eventually(lambda: (status := b.get("/v1/anchor").json())["mined"] == status["local"])
    with Gallery.open(address) as gallery:
        assert gallery.subjects().keys() >= {*acknowledged, "ines"} and gallery.audit()
        assert not gallery.subjects().keys() & {"ada", "bao"}
