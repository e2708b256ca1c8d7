"""Real servers for the tests, on loopback."""

import json
import os
import re
import secrets
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
import threading
from contextlib import ExitStack, contextmanager, suppress
from glob import glob
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.request import Request, urlopen

import httpx2
import psycopg
from eth_account import Account
from launcher import Command
from support import EARMARK, eventually, free_port, program

from earmark import ChainError
from earmark.ledger.node import Node


@contextmanager
def running(*command, **options):
    # In its own group, as npm's anvil is a script that starts the real one.
    with subprocess.Popen(list(map(str, command)), start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def start_anvil(*options, port=None):
    port = port or free_port()
    url = f"http://127.0.0.1:{port}"

    def answers():
        with suppress(ChainError):
            return Node(url).ask("eth_chainId")

    # A block is finalised two epochs later, so here two blocks later.
    with running(program("anvil"), "--port", port, "--silent", "--slots-in-an-epoch=1", *options):
        eventually(answers)
        yield url


@contextmanager
def provider(url, answer, rewrite=lambda method, result: result):
    """A node behind a provider's quirks. `answer(method, params)` gives a status and an error
    message, or None to pass the request on and `rewrite` its result."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(body := self.rfile.read(int(self.headers["Content-Length"])))
            status, message = answer(request["method"], request["params"]) or (200, None)
            reply = {"error": {"code": -32000, "message": message}}
            reply = (
                reply
                if message
                else json.load(urlopen(Request(url, body, {"Content-Type": "application/json"})))
            )
            if reply.get("result"):
                reply["result"] = rewrite(request["method"], reply["result"])
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    with http_server(Handler) as own_url:
        yield own_url


@contextmanager
def receiver(statuses=()):
    """A webhook's, which gives these replies and then 204. It hangs while `answering` is clear."""
    hook, replies = SimpleNamespace(received=[], answering=threading.Event()), iter(statuses)
    hook.answering.set()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            hook.answering.wait(20)
            hook.received.append((self.headers, body))
            self.send_response(next(replies, 204))
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    with http_server(Handler) as hook.url:
        yield hook


@contextmanager
def http_server(handler):
    handler.log_message = lambda *arguments: None
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def funded_key(node):
    key = secrets.token_hex(32)
    node.ask("anvil_setBalance", address_of(key), hex(10**20))
    return key


def address_of(key):
    return Account.from_key(key).address


@contextmanager
def serving(log, *options, key="test key", forked=False, **environment):
    """`earmark serve` on a free port, and a client with an admin key. `forked` starts it sooner."""
    settings = os.environ | {"EARMARK_API_KEY": key} | {k: str(v) for k, v in environment.items()}
    command = ["serve", "--port", "0", *map(str, options)]
    with (
        log.open("w") as file,
        Command(command, [os.devnull, os.devnull, log], settings)
        if forked
        else running(EARMARK, *command, stderr=file, env=settings) as process,
    ):
        eventually(lambda: "http://" in log.read_text() or process.poll() is not None)
        [url] = re.findall(r"http://\S+", log.read_text())
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        with httpx2.Client(base_url=url, headers=headers, timeout=60, trust_env=False) as client:
            client.process, client.log, client.url = process, log, url
            yield client


def certificate(folder, *names):
    """Self-signed, as certificate.pem and key.pem."""
    command = [program("openssl"), "req", "-x509", "-nodes", "-newkey", "ec", "-subj", "/CN=test"]
    command += ["-pkeyopt", "ec_paramgen_curve:P-256", "-keyout", "key.pem"]
    command += ["-addext", f"subjectAltName=DNS:{',DNS:'.join(names)}", "-out", "certificate.pem"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "certificate.pem"


@contextmanager
def start_nginx(site, folder, upstream, name, port):
    """A `server` block, with only its addresses and the certificate in `folder` put in. Gives a
    client that reaches it as `name`."""
    for setting, value in [
        ("listen", f"127.0.0.1:{port}"),
        ("ssl_certificate", folder / "certificate.pem"),
        ("ssl_certificate_key", folder / "key.pem"),
        ("proxy_pass", upstream),
    ]:
        site, changed = re.subn(rf"\b{setting} +[^ ;]+", f"{setting} {value}", site)
        assert changed == 1
    # Folders that stay empty, as no body may be written to disk.
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    spools = "".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    (file := folder / f"nginx-{port}.conf").write_text(
        f"daemon off; master_process off; pid {file}.pid; events {{}} http {{ {spools} {site} }}"
    )
    nginx = shutil.which("nginx", path="/usr/sbin") or program("nginx")
    with (
        running(nginx, "-e", "stderr", "-c", file),
        httpx2.Client(
            base_url=f"https://127.0.0.1:{port}",
            headers={"Host": f"{name}:{port}"},
            verify=ssl.create_default_context(cafile=folder / "certificate.pem"),
            event_hooks={"request": [lambda request: request.extensions.update(sni_hostname=name)]},
            timeout=60,
            trust_env=False,
        ) as client,
    ):
        eventually(lambda: listens(port))
        yield client


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


class Postgres:
    def __init__(self, folder):
        debian = glob("/usr/lib/postgresql/*/bin/pg_ctl")
        self._control = max(debian) if debian else program("pg_ctl")
        self._folder, self.port = folder, free_port()
        self._user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if self._user:
            shutil.chown(folder, self._user)

    def control(self, *arguments):
        command = [self._control, "--silent", "-D", self._folder / "data", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -k {self._folder}"
        self.control("start", "-o", options, "-l", self._folder / "log")

    @contextmanager
    def stalled(self):
        """Its processes stop, so that connections stay open and get no answer."""
        main = int((self._folder / "data/postmaster.pid").read_text().split()[0])
        others = "SELECT pid FROM pg_stat_activity WHERE pid <> pg_backend_pid()"
        with ExitStack() as stopped:
            for process in [main, *(pid for (pid,) in self.sql("postgres", others))]:
                with suppress(ProcessLookupError):
                    os.kill(process, signal.SIGSTOP)
                    stopped.callback(os.kill, process, signal.SIGCONT)
            yield

    def address(self, database):
        return f"postgresql://tester:secret@127.0.0.1:{self.port}/{database}"

    def sql(self, database, statement):
        with psycopg.connect(self.address(database), autocommit=True) as connection:
            connection.execute("SET search_path = earmark")
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None


@contextmanager
def start_pgbouncer(server, pool=2):
    """In transaction mode. It wipes each session after a transaction, so none can be relied on."""
    port, folder = free_port(), server._folder
    (folder / "users").write_text('"tester" ""\n')
    (folder / "pgbouncer.ini").write_text(
        f"[databases]\n* = host=127.0.0.1 port={server.port}\n[pgbouncer]\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = trust\n"
        f"auth_file = {folder}/users\npool_mode = transaction\ndefault_pool_size = {pool}\n"
        "server_round_robin = 1\nserver_reset_query_always = 1\n"
    )

    pgbouncer = shutil.which("pgbouncer", path="/usr/sbin") or program("pgbouncer")
    with running(pgbouncer, "--quiet", folder / "pgbouncer.ini", user=server._user):
        eventually(lambda: listens(port))
        yield lambda database: f"postgresql://tester@127.0.0.1:{port}/{database}"


@contextmanager
def start_postgres(tls=None):
    """`tls` is the folder of a `certificate`."""
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(Path(folder))
        server.control("init", "-o", "--username=tester --auth=trust --no-sync")
        for own, name in [("certificate.pem", "server.crt"), ("key.pem", "server.key")] * bool(tls):
            copy = shutil.copy(tls / own, f"{folder}/data/{name}")
            shutil.chown(copy, server._user or os.geteuid())
        Path(folder, "data/postgresql.auto.conf").write_text(f"ssl = {bool(tls)}\n")
        server.start()
        try:
            yield server
        finally:
            server.control("stop", "-m", "immediate")
