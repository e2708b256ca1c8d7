"""Runs `earmark` in real processes, forked from one that has imported its modules already.

Imports are most of a short command's time. This file is also the program of that first process.
"""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from functools import cache
from importlib import import_module

_RECOGNITION = "earmark.cli.recognition", "onnxruntime"
_SERVICE = *_RECOGNITION, "earmark.service.server"
_TRAINING = *_RECOGNITION, "earmark.training.run"
_MODULES = {"serve": _SERVICE} | dict.fromkeys(["train", "reproduce", "explain"], _TRAINING)
_one_request = threading.Lock()


class Command:
    """As `subprocess.Popen`, but its three streams are paths."""

    def __init__(self, arguments, streams, env=None, cwd=None):
        self._modules = _MODULES.get(next(iter(arguments), None), _RECOGNITION)
        self.returncode = None
        self.pid = self._ask([arguments, streams, dict(env or os.environ), cwd or os.getcwd()])

    def poll(self):
        if self.returncode is None:
            self.returncode = self._ask(self.pid)
        return self.returncode

    def wait(self):
        while self.poll() is None:
            time.sleep(0.01)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        self.wait()

    def _ask(self, request):
        with _one_request:
            parent = _parent(self._modules)
            print(json.dumps(request, default=str), file=parent.stdin, flush=True)
            return json.loads(parent.stdout.readline())


@cache
def _parent(modules):
    """It ends when this process does, which closes its input."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-P", __file__, *modules], **pipes)


def _answer_requests():
    """Returns only in a child, with what it is to run."""
    while line := sys.stdin.readline():
        if isinstance(request := json.loads(line), int):
            ended, status = os.waitpid(request, os.WNOHANG)
            reply = os.waitstatus_to_exitcode(status) if ended else None
        elif not (reply := os.fork()):
            return request
        print(json.dumps(reply), flush=True)
    os._exit(0)


if __name__ == "__main__":
    inherited = set(os.environ.items())
    for module in sys.argv[1:]:
        import_module(module)
    set_by_imports = dict(os.environ.items() - inherited)
    sys.argv[1:], streams, environment, folder = _answer_requests()
    for number, path in enumerate(streams):
        os.dup2(file := os.open(path, os.O_WRONLY if number else os.O_RDONLY), number)
        os.close(file)
    os.environ.clear()
    os.environ.update(environment | set_by_imports)
    os.chdir(folder)
    import_module("earmark.cli").main()
