"""Real servers for the tests, on loopback."""

import os
import secrets
import signal
import subprocess
from contextlib import contextmanager, suppress

from eth_account import Account
from support import eventually, free_port, program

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


def funded_key(node):
    key = secrets.token_hex(32)
    node.ask("anvil_setBalance", address_of(key), hex(10**20))
    return key


def address_of(key):
    return Account.from_key(key).address
