"""Two servers through every fault, on loopback: python -m benchmarks.soak [SECONDS]

It needs the `test` extra, PostgreSQL, PgBouncer and anvil, on Linux. It exits 1 if a check fails.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import httpx2

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # for its servers and rendered people

from servers import funded_key, listens, running, serving, start_pgbouncer, start_postgres
from support import EARMARK, eventually, free_port, program

import earmark
from benchmarks.soak_traffic import Traffic
from earmark.ledger.node import Node

OUTAGE_SECONDS = 15
MOST_GROWTH = 1.05
SLOWEST_REPLY, PATIENCE = 30, 300  # seconds


class Chain:
    """anvil with a block every two seconds, and finality 8 blocks later."""

    def __init__(self, stack: ExitStack) -> None:
        self._port, self._running = free_port(), stack.enter_context(ExitStack())
        self.url = f"http://127.0.0.1:{self._port}"
        self.node = Node(self.url, PATIENCE)
        self._start()

    def _start(self) -> None:
        options = "--port", self._port, "--silent", "--block-time=2", "--slots-in-an-epoch=4"
        self._process = self._running.enter_context(running(program("anvil"), *options))
        eventually(lambda: listens(self._port), PATIENCE)

    @contextmanager
    def stalled(self) -> Iterator[None]:
        os.killpg(self._process.pid, signal.SIGSTOP)
        yield
        os.killpg(self._process.pid, signal.SIGCONT)

    @contextmanager
    def killed(self) -> Iterator[None]:
        """It comes back without its waiting transactions, and for a moment with no contract."""
        state = self.node.ask("anvil_dumpState")
        self._running.close()
        yield
        self._start()
        self.node.ask("anvil_loadState", state)


def seconds_until(condition: Callable[[], object]) -> float:
    start = time.monotonic()
    while not condition():
        assert time.monotonic() - start < PATIENCE, "a server did not get there"
        time.sleep(0.25)
    return time.monotonic() - start


def megabytes(servers: list[httpx2.Client]) -> list[float]:
    pages = (Path(f"/proc/{own.process.pid}/statm").read_text().split()[1] for own in servers)
    return [int(own) * os.sysconf("SC_PAGESIZE") / 1e6 for own in pages]


def steady_memory(servers: list[httpx2.Client], seconds: float) -> list[float]:
    samples = []
    for _ in range(20):
        time.sleep(seconds / 20)
        samples.append(megabytes(servers))
    return [median(own) for own in zip(*samples, strict=True)]


def main(scratch: Path, seconds: int = 600) -> bool:
    """`seconds` is the time of calm, to which the faults' own is added."""
    homes, stopping, began = [scratch / "a", scratch / "b"], threading.Event(), time.monotonic()

    def tell(text: str) -> None:
        print(f"{time.monotonic() - began:4.0f} s  {text}", flush=True)

    def health_is(status: int) -> Callable[[], bool]:
        return lambda: all(own.get("/health").status_code == status for own in servers)

    @contextmanager
    def database_killed() -> Iterator[None]:
        database.control("stop", "-m", "immediate")
        yield
        database.start()

    def anchored() -> bool:
        state = servers[0].get("/v1/anchor").json()
        return "local" in state and state["mined"] == state["local"]

    with ExitStack() as stack:
        database, chain = stack.enter_context(start_postgres()), Chain(stack)
        database.sql("postgres", "CREATE DATABASE ears")
        address = stack.enter_context(start_pgbouncer(database, pool=20))("ears")
        with earmark.Gallery.create(address, home=homes[0]) as gallery:
            gallery.chain.deploy(chain.url, key=funded_key(chain.node))
            gallery.journal.keep(1)
            gallery.backup(scratch / "join", "passphrase")
        earmark.Gallery.restore(scratch / "join", "passphrase", address, home=homes[1]).close()
        settings = [{"EARMARK_GALLERY": address, "EARMARK_HOME": str(home)} for home in homes]
        servers = [
            stack.enter_context(serving(home / "log", "--audit-every", 60, **own))
            for home, own in zip(homes, settings, strict=True)
        ]
        traffic, pool = Traffic(servers), stack.enter_context(ThreadPoolExecutor(8))
        stack.callback(stopping.set)
        jobs = [pool.submit(job, stopping) for job in traffic.jobs()]
        time.sleep(seconds / 10)
        # With a card of its own, so that the upgrade cannot turn out to have nothing to do.
        other = replace(earmark.Model.load("open").bundle, card="The soak's.").pack()
        (scratch / "other.earmark").write_bytes(other)
        upgrade = [EARMARK, "upgrade", "--model", scratch / "other.earmark"]
        subprocess.run(upgrade, env=os.environ | settings[1], check=True)
        tell("upgraded")
        time.sleep(seconds / 5)
        before = steady_memory(servers, seconds / 10)

        for name, fault, status in [
            ("database stalled", database.stalled, 503),
            ("database killed", database_killed, 503),
            ("chain stalled", chain.stalled, 200),
            ("chain killed", chain.killed, 200),
        ]:
            with fault():
                written = traffic.counts["acknowledged writes"]
                noticed = seconds_until(health_is(status))
                time.sleep(OUTAGE_SECONDS)
                written = traffic.counts["acknowledged writes"] - written
            back = seconds_until(health_is(200))
            tell(f"{name}: {status} in {noticed:.1f} s, {written} writes, well in {back:.1f} s")
            time.sleep(seconds / 10)

        time.sleep(seconds / 10)
        after = steady_memory(servers, seconds / 10)
        stopping.set()
        for job in jobs:
            job.result()
        traffic.check_everyone()
        seconds_until(anchored)
        for own in servers:
            own.process.terminate()
        exits = [own.process.wait(PATIENCE) for own in servers]
        audits = []
        for home in homes:
            with earmark.Gallery.open(address, home=home) as gallery:
                audits.append(gallery.audit())
                tell(f"{home.name}: {audits[-1].events} events, repairs: {gallery.repairs()}")
        logs = "".join(own.log.read_text() for own in servers)

    print(*(f"{count:>7,} {name}" for name, count in sorted(traffic.counts.items())), sep="\n")
    print(
        *traffic.faults,
        *(f"{old:.0f} MB, then {new:.0f}" for old, new in zip(before, after, strict=True)),
        sep="\n",
    )
    print(f"the slowest reply took {traffic.slowest:.1f} s")
    checks = {
        "no lost write, wrong name or unexpected reply": not traffic.faults,
        "both cameras named somebody": all(
            traffic.counts[f"visits named by camera {own}"] for own in (0, 1)
        ),
        f"no reply took over {SLOWEST_REPLY} s": traffic.slowest < SLOWEST_REPLY,
        "flat memory": all(new < MOST_GROWTH * old for old, new in zip(before, after, strict=True)),
        "clean audits that the chain agrees with": all(
            own and own.chain == "agrees" for own in audits
        ),
        "clean exits, and no traceback": exits == [0, 0] and "Traceback" not in logs,
    }
    for name, passed in checks.items():
        print("passed" if passed else "FAILED", name)
    return all(checks.values())


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        sys.exit(not main(Path(folder), *map(int, sys.argv[1:])))
