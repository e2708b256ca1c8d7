"""A real PostgreSQL as the store, shared by two machines with a trust directory each."""

import itertools
import multiprocessing
import secrets
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import httpx2
import psycopg
import pytest
from attacks import ON_EITHER_COPY, ON_THE_DETAILS, ON_THE_INDEX
from clinics import everything, filled, named, writes
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import rule, run_state_machine_as_test
from machine import GalleryMachine
from servers import funded_key, provider, serving, start_pgbouncer, start_postgres
from support import ROOT, eventually, random_templates, run, sql, upload

from earmark import Enrolment, Gallery, GalleryError, IntegrityError
from earmark.gallery.api_keys import key_hash
from earmark.gallery.log import opening
from earmark.gallery.storage.postgres import PostgresStore
from earmark.service.server import _first_key

pytestmark = pytest.mark.usefixtures("quick_passphrases")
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
KEEP = "DROP TABLE IF EXISTS e, p; SELECT * INTO e FROM events; SELECT * INTO p FROM parts"
PUT_BACK = "TRUNCATE events, parts; INSERT INTO events TABLE e; INSERT INTO parts TABLE p"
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


def spelt(attack):
    for old, new in SPELLINGS.items():
        attack = attack.replace(old, new)
    return attack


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
    server.sql(name, spelt(attack))
    with Gallery.open(server.address(name)) as gallery:
        assert not gallery.audit()
        assert gallery.search(PROBES) == expected
        assert gallery.erase("p0").templates == 3
        assert gallery.audit(repair=True) and first.audit() and first.people == 7


def test_altered_grids_and_crops_change_no_answer(server, name, stand_in):
    with filled(Gallery.create(server.address(name), model=stand_in)) as gallery:
        expected = everything(gallery)
        for attack in ON_THE_DETAILS:
            server.sql(name, spelt(attack))
            assert not gallery.audit() and everything(gallery) == expected
            assert gallery.audit(repair=True) and gallery.audit()


def test_every_kind_of_write_behind_pgbouncer(server, name, versions, stand_in, tmp_path):
    """Beside another application's tables, which have the same names."""
    theirs = "SELECT * FROM public.events, public.parts"
    server.sql(
        name, "CREATE TABLE public.events AS SELECT 1 a; CREATE TABLE public.parts AS SELECT 2"
    )
    with ExitStack() as stack:
        address = stack.enter_context(start_pgbouncer(server))(name)
        first = stack.enter_context(filled(Gallery.create(address, model=stand_in)))
        second = stack.enter_context(join(first, address, tmp_path))
        for kind, write in writes(versions[1]).items():
            server.sql(name, KEEP)
            write(first)
            if kind == "rekey":
                join(first, address, tmp_path).close()
            expected = everything(first)
            assert everything(second) == expected and second.audit()
            repairs = len(second.repairs())
            server.sql(
                name,
                PUT_BACK,
            )
            assert everything(second) == expected and len(second.repairs()) == repairs + 1
        assert not first.repairs()

        def enrol(number):
            return (first, second)[number % 2].enroll_many(
                [(f"n{number}", b"x%d/0" % (number // 2))]
            )

        with ThreadPoolExecutor(4) as pool:
            added = [own for [own] in pool.map(enrol, range(12)) if isinstance(own, Enrolment)]
        assert len(added) == 6 and first.audit() and second.audit()
    assert server.sql(name, theirs) == [(1, 2)]
    assert server.sql(name, "SELECT count(*) FROM pg_tables WHERE schemaname = 'public'") == [(2,)]


def test_a_role_that_owns_only_a_ready_made_schema(server, name, stand_in):
    server.sql(name, f"CREATE ROLE {name} LOGIN; CREATE SCHEMA earmark AUTHORIZATION {name}")
    with filled(
        Gallery.create(server.address(name).replace("tester", name), model=stand_in)
    ) as own:
        server.sql(name, "ALTER TABLE events DROP CONSTRAINT events_pkey")
        own.rekey()
        assert named(own, "p1") == "p1" and own.audit() and own.health()
        server.sql(name, f"REVOKE INSERT ON events FROM {name}")
        assert named(own, "p1") == "p1" and not own.health() and not own.audit()


def test_a_repair_drops_nothing_that_earmark_did_not_make(first, server, name):
    server.sql(name, "CREATE VIEW public.report AS SELECT count(*) FROM events")
    server.sql(name, "DROP TABLE details; CREATE TABLE details AS SELECT 'theirs' AS note")
    assert first.audit(repair=True).repaired and first.audit()
    [(kept,)] = server.sql(name, "SELECT tablename FROM pg_tables WHERE tablename ~ 'details_set'")
    assert server.sql(name, f"SELECT * FROM {kept}, public.report") == [("theirs", 25)]


def test_a_machine_does_not_overwrite_a_fork_in_a_shared_database(first, second, server, name):
    server.sql(name, KEEP)
    first.erase("p0")
    server.sql(name, PUT_BACK)
    second.erase("p1")
    with pytest.raises(IntegrityError, match="another history"):
        first.subjects()
    assert "p1" not in second.subjects() and not second.repairs()


def test_a_connection_lost_at_any_statement_leaves_a_write_whole_or_undone(
    server, name, versions, stand_in, monkeypatch
):
    real, countdown, undone = PostgresStore._connected, [-1], 0

    def cut(store):
        connection = real(store)
        countdown[0] -= 1
        if countdown[0] == 0:
            server.sql(name, f"SELECT pg_terminate_backend({connection.info.backend_pid}, 5000)")
        return connection

    monkeypatch.setattr(PostgresStore, "_connected", cut)
    with filled(Gallery.create(server.address(name), model=stand_in)) as gallery:
        for write in writes(versions[1]).values():
            before, size = everything(gallery), gallery.checkpoint.size
            for statement in itertools.count(7, 5):
                countdown[0] = statement
                with suppress(GalleryError):
                    write(gallery)
                countdown[0] = -1
                if gallery.checkpoint.size > size:
                    break
                assert everything(gallery) == before
                undone += 1
            assert gallery.audit() and not gallery.repairs()
    assert undone > 9


def test_the_gallery_behaves_as_a_dictionary(
    server, name, versions, stand_in, tmp_path_factory, monkeypatch
):
    monkeypatch.setattr("earmark.gallery.index.index.SEGMENT_PEOPLE", 3)
    monkeypatch.setattr(GalleryMachine, "versions", versions, raising=False)

    class Machine(GalleryMachine):
        def __init__(self):
            server.sql(name, "DROP SCHEMA IF EXISTS earmark CASCADE")
            super().__init__(server.address(name), tmp_path_factory.mktemp("machine"))
            server.sql(name, KEEP)

        @rule(
            attack=st.sampled_from([*[PUT_BACK] * 9, *ATTACKS[:8], *ON_THE_INDEX, *ON_THE_DETAILS])
        )
        def attack(self, attack):
            with suppress(psycopg.Error):  # an earlier attack took what this one needs
                server.sql(name, spelt(attack))

        def used(self):
            super().used()
            assert self.gallery.audit(repair=True)

    run_state_machine_as_test(Machine, settings=settings(max_examples=3, stateful_step_count=25))


def test_a_format_1_database_is_migrated(server, name, tmp_path):
    shutil.unpack_archive(ROOT / "tests/data/format-1.zip", tmp_path)
    server.sql(
        name,
        """CREATE SCHEMA earmark;
        CREATE TABLE events (
            position bigint PRIMARY KEY, leaf bytea NOT NULL, sealed bytea NOT NULL);
        CREATE TABLE parts (name text PRIMARY KEY, content bytea NOT NULL)""",
    )
    for table in ("events", "parts"):
        for row in sql(tmp_path / "gallery/events.sqlite", f"SELECT * FROM {table}"):
            values = (f"'\\x{own.hex()}'" if isinstance(own, bytes) else repr(own) for own in row)
            server.sql(name, f"INSERT INTO {table} VALUES ({', '.join(values)})")
    with Gallery.attach(server.address(name)) as gallery:
        assert gallery.subjects() == {"Zoë": 2, "李": 1} and not gallery.repairs()
        assert gallery.rename("Zoë", "Zoe").subject == "Zoe" and gallery.audit()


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
        server.sql(name, KEEP)
        first.erase("p0")
        first.close()
        server.sql(name, PUT_BACK)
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


def test_a_server_that_stops_answering_is_given_up_on(first, server, monkeypatch):
    monkeypatch.setattr("earmark.gallery.storage.connection.SILENCE_SECONDS", 0.2)
    monkeypatch.setattr("earmark.gallery.storage.postgres.SILENCE_SECONDS", 0.5)
    first._log.store._select("1 FROM pg_sleep(0.5)")  # slow is not silent
    with server.stalled(), ThreadPoolExecutor(4) as pool:
        for waiting in [pool.submit(first.health) for _ in range(4)]:
            assert "does not answer" in str(waiting.exception(20))

    def answers():
        with suppress(GalleryError):
            return first.erase("p0")

    eventually(answers)
    assert first.audit() and not first.repairs()


def test_a_pooler_whose_server_has_died_is_given_up_on(server, name, weightless, monkeypatch):
    monkeypatch.setattr("earmark.gallery.storage.connection.SILENCE_SECONDS", 0.3)
    with (
        ThreadPoolExecutor(1) as pool,
        start_pgbouncer(server) as pooled,
        Gallery.create(pooled(name), model=weightless) as gallery,
    ):
        server.control("stop", "-m", "immediate")
        try:
            assert isinstance(pool.submit(gallery.health).exception(20), GalleryError)
        finally:
            server.start()


def test_a_chain_that_is_down_is_not_asked_before_every_write(first, anvil, monkeypatch):
    asked, down = [], []
    with provider(anvil.url, lambda method, _: asked.append(method) or (*down,)) as url:
        monkeypatch.setattr("earmark.gallery.anchor.pusher.Pusher.ask", lambda pusher: None)
        first.chain.deploy(url, key=funded_key(anvil))
        down += [503, "down"]
        asked.clear()
        for subject in ("p0", "p1", "p2"):
            first.erase(subject)
        assert len(asked) == 1


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_workers_share_no_connection(first):
    assert first.people == 8
    process = multiprocessing.get_context("fork").Process
    workers = [process(target=first.erase, args=[f"p{number}"], daemon=True) for number in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(30)
    assert (
        [worker.exitcode for worker in workers] == [0] * 4 and first.people == 4 and first.audit()
    )


def test_of_two_machines_that_start_a_gallery_at_once_the_later_is_told_to_join(
    server, name, weightless, tmp_path, monkeypatch
):
    monkeypatch.setattr("earmark.gallery.log.opening.Model.load", lambda: weightless)
    address, registered = server.address(name), threading.Barrier(2)
    begin = opening._begin

    def begin_together(*arguments, **options):
        registered.wait(20)
        begin(*arguments, **options)

    with monkeypatch.context() as patch, ThreadPoolExecutor(2) as pool:
        patch.setattr(opening, "_begin", begin_together)
        homes = [tmp_path / "a", tmp_path / "b"]
        starts = [pool.submit(Gallery.open, address, create=True, home=home) for home in homes]
    [lost] = [place for place, start in enumerate(starts) if start.exception()]
    assert "earmark restore" in str(starts[lost].exception())
    with starts[1 - lost].result() as winner:
        winner.backup(tmp_path / "join", "passphrase")
        with Gallery.restore(tmp_path / "join", "passphrase", address, home=homes[lost]) as joined:
            assert joined.public_key == winner.public_key and joined.audit() and winner.audit()


def test_two_servers_make_one_first_key(first, second):
    told = []
    for gallery in (first, second):  # as when both have looked, and found none
        _first_key(gallery, told.append)
    [file] = [*first.home.glob("admin-key-*"), *second.home.glob("admin-key-*")]
    assert [*second.api_keys.by_hash()] == [key_hash(file.read_text().strip())]
    assert str(file) in told[0] and "Another server" in told[1]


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
        with suppress(httpx2.TransportError):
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


def test_the_journal_is_in_the_database(first, server, name):
    first.journal.keep(1)
    assert all(first.search(PROBES[[0, 3]], false_match_rate=0.2))
    first.rekey()
    first.erase("p0")
    assert [entry.subject for entry in first.journal()] == ["p1"]
    assert server.sql(name, "SELECT count(*) FROM journal") == [(1,)] and first.audit()
    first.journal.delete()
    assert list(first.journal()) == []
