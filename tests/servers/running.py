"""Start an engine, wait until it answers, and stop it."""

import json
import os
import socket
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection

from tests.servers.commands import HOST, SERVERS

_START_SECONDS = 240


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


@contextmanager
def running(name, folder, port, settings=None):
    """Yield the server's process. Its output is in server.log."""
    engine, make_command = SERVERS[name]
    folder.mkdir(parents=True, exist_ok=True)
    command, environment = make_command(folder, port, settings or {})
    log = folder / "server.log"
    with log.open("ab") as output:
        environment = {**os.environ, "LC_ALL": "C.UTF-8", **environment}
        server = subprocess.Popen(command, cwd=folder, env=environment, stdout=output, stderr=output)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while not (_has_started if engine in ("trino", "presto") else listens)(port):
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"{name} did not start:\n{log.read_text(errors='replace')[-4000:]}")
            time.sleep(0.3)
        yield server
    finally:
        server.kill()
        server.wait()


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _has_started(port):
    with suppress(OSError, ValueError), closing(HTTPConnection(HOST, port, timeout=5)) as connection:
        connection.request("GET", "/v1/info")
        return not json.load(connection.getresponse())["starting"]
    return False
