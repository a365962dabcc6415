"""Find a HiveServer2 through ZooKeeper, and stay with it. A session exists on one server only."""

import logging
import random
import re
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import msgspec

from sqlkit.engines.base import ConnectError, SignInError
from sqlkit.engines.clients.base import Credentials
from sqlkit.engines.clients.errors import explain_errors

T = TypeVar("T")
SERVER_FORMAT = 1
# The namespace also has other nodes, such as "leader".
_SERVER_NODE = re.compile(r"serverUri=\[?([\w.:-]+)\]?:(\d{1,5})(?:;|$)")

# kazoo logs each attempt that fails.
logging.getLogger("kazoo").setLevel(logging.CRITICAL)


class Server(msgspec.Struct, frozen=True):
    """A HiveServer2. It is stored during a write, so that recovery can end the session there."""

    host: str
    port: int
    format: int = SERVER_FORMAT


def connect_to_listed(
    credentials: Credentials, current: Server | None, connect: Callable[[Credentials], T]
) -> tuple[Server, T]:
    """Connect to `current`, or else to any server that ZooKeeper lists.

    `current` is left only when it neither answers nor is listed. Until then it may still run a write.
    """

    def attempt(server: Server) -> tuple[Server, T]:
        # ZooKeeper gives only the address. Its other settings could turn off TLS or the sign-in.
        direct = msgspec.structs.replace(
            credentials.connection, host=server.host, port=server.port, zookeeper=[]
        )
        with explain_errors(account := replace(credentials, connection=direct), opening=True):
            return server, connect(account)

    try:
        if current:
            return attempt(current)
        servers = list_servers(credentials)
    except ConnectError as error:
        if not current or isinstance(error, SignInError) or current in (servers := list_servers(credentials)):
            raise
    *others, last = random.sample(servers, len(servers))
    for server in others:
        try:
            return attempt(server)
        except SignInError:
            # Trying a wrong password on every server could lock the account.
            raise
        except ConnectError:
            continue
    return attempt(last)


def list_servers(credentials: Credentials) -> list[Server]:
    """Return the servers that ZooKeeper lists. There is at least one."""
    matches = map(_SERVER_NODE.match, _read_namespace(credentials))
    if servers := [Server(match[1], int(match[2])) for match in matches if match]:
        return servers
    raise ConnectError(f"{_describe(credentials)} lists no HiveServer2. Check zookeeper_namespace.")


def _read_namespace(credentials: Credentials) -> list[str]:
    from kazoo import exceptions
    from kazoo.client import KazooClient
    from kazoo.handlers.threading import KazooTimeoutError

    connection, seconds = credentials.connection, credentials.connection.connect_timeout
    client = KazooClient(connection.zookeeper, timeout=seconds, read_only=True)
    try:
        client.start(seconds)
        return client.get_children_async(f"/{connection.zookeeper_namespace.lstrip('/')}").get(
            timeout=seconds
        )
    except exceptions.NoNodeError:
        return []
    except KazooTimeoutError:
        message = f"{_describe(credentials)} did not answer within {seconds:g} s (connect_timeout)."
        raise ConnectError(message) from None
    except exceptions.KazooException as error:
        raise ConnectError(f"{_describe(credentials)} cannot be read ({type(error).__name__}).") from None
    finally:
        client.stop()
        client.close()


def _describe(credentials: Credentials) -> str:
    return f"The ZooKeeper of {credentials.name} ({credentials.connection.address})"
