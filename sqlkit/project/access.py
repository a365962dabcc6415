"""The roles of a shared app: a viewer may read, and an operator may also write."""

import getpass
import time
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import ip_address, ip_network
from typing import Annotated, Literal

from msgspec import Meta, Struct

from sqlkit.errors import RefusedError

LOOPBACK_NAMES = ("127.0.0.1", "localhost")
Role = Literal["viewer", "operator"]


class Sharing(Struct, frozen=True, forbid_unknown_fields=True):
    """The [sharing] section of sqlkit.toml."""

    sign_in: Literal["oidc", "header"] | None = None
    hosts: list[Annotated[str, Meta(pattern=r"^(\*\.)?[A-Za-z0-9][A-Za-z0-9.-]*$")]] = []
    operators: list[str] = []
    viewers: list[str] = []
    claim: str = "email"
    header: Annotated[str, Meta(pattern=r"^[A-Za-z0-9-]+$")] = "X-Forwarded-User"
    proxies: tuple[str, ...] = ("127.0.0.1",)
    sign_in_hours: Annotated[float, Meta(gt=0, le=720)] = 12

    def __post_init__(self) -> None:
        if (self.operators or self.viewers) and not self.sign_in:
            raise ValueError(f"`{'operators' if self.operators else 'viewers'}` needs sign_in")
        for proxy in self.proxies:
            try:
                ip_network(proxy)
            except ValueError as error:
                raise ValueError(
                    f"`proxies` lists addresses or networks, and '{proxy}' is neither"
                ) from error

    def role(self, name: str) -> Role | None:
        def matches(patterns: list[str]) -> bool:
            return any(fnmatchcase(name.lower(), pattern.strip().lower()) for pattern in patterns)

        # lower() turns a few other letters, such as the Kelvin sign, into ASCII: a way to pose as someone.
        if any(not letter.isascii() and letter.lower().isascii() for letter in name):
            return None
        return "operator" if matches(self.operators) else "viewer" if matches(self.viewers) else None

    def is_recent(self, signed_in_at: object) -> bool:
        """Return whether a sign-in at that Unix time is still valid. One with no time is never valid."""
        return (
            isinstance(signed_in_at, int | float) and time.time() - signed_in_at < self.sign_in_hours * 3600
        )

    def trusts(self, address: str) -> bool:
        """Return whether `address` belongs to one of the proxies."""
        return any(ip_address(address) in ip_network(proxy) for proxy in self.proxies)

    def require_safe(self, address: str, read_only: bool) -> None:
        """Refuse to serve the app to other machines if anyone could write in it."""
        others = [name for name in (address, *self.hosts) if name.lower() not in LOOPBACK_NAMES]
        if others and not (self.sign_in or read_only):
            raise RefusedError(
                f"On {others[0]}, anyone who reaches the app could write. Set sign_in under [sharing] "
                "in sqlkit.toml, or serve it with `sqlkit ui --read-only`."
            )


@dataclass(frozen=True)
class User:
    """A person who uses a shared app. Someone with access to the workspace's files needs no role."""

    name: str | None
    """None if the app has no sign-in."""
    read_only: bool = False

    def role(self, sharing: Sharing) -> Role:
        if self.name is None:
            return "viewer"
        if not (role := sharing.role(self.name)):
            raise RefusedError(
                f"{self.name} has no role here. Ask to be listed under [sharing] in sqlkit.toml."
            )
        return "viewer" if self.read_only else role

    def refusal(self, sharing: Sharing) -> str | None:
        """Return why this person may not write, or None for an operator."""
        if self.role(sharing) == "operator":
            return None
        viewer = f"{self.name} is a viewer. Only operators can run, load, undo and write."
        return "This app is read-only." if self.read_only else viewer


def local_user() -> str:
    """Return the login name of this process."""
    # A container may run under an id that has no name.
    with suppress(KeyError, OSError):
        return getpass.getuser()
    return "unknown"
