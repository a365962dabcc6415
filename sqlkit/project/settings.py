"""The settings of `sqlkit.toml`, and their validation."""

from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct

from sqlkit.project.access import Sharing
from sqlkit.sql.capabilities import CAPABILITIES, Capabilities
from sqlkit.sql.periods import is_timezone
from sqlkit.sql.tables import full_name

WORKSPACE_FORMAT = 1
EMBEDDED = "local"
"""The name of the connection that every workspace has."""

Name = Annotated[str, Meta(pattern=r"^[A-Za-z_]\w*$")]
Seconds = Annotated[float, Meta(gt=0, le=1_000_000)]
Host = Annotated[str, Meta(pattern=r"^[\w.-]+$|^[0-9a-fA-F:]+$")]
Port = Annotated[int, Meta(ge=1, le=65_535)]
HostAndPort = Annotated[str, Meta(pattern=r"^([\w.-]+|\[[0-9a-fA-F:]+\])(:[1-9][0-9]{0,4})?$")]
Heading = Annotated[str, Meta(pattern=r"^[\w-]+$")]
if TYPE_CHECKING:
    EngineName = str
else:
    EngineName = Literal[tuple(CAPABILITIES)]


class Account(Struct, frozen=True, forbid_unknown_fields=True):
    user: str | None = None
    password_secret: str | None = None
    """The name of an environment variable, or of one of Streamlit's secrets."""
    token_secret: str | None = None
    """The same for a JWT."""
    password: str | None = None
    """Declared only so that it can be refused with advice."""

    def __post_init__(self) -> None:
        if self.password is not None:
            raise ValueError(
                "a `password` does not belong in this file. Put it in an environment variable or in "
                '.streamlit/secrets.toml, and name that here, as in: password_secret = "HIVE_PASSWORD"'
            )


class Connection(Account, frozen=True):
    """A [connections.NAME] section: the engine, how to reach it, and which tables may be written."""

    engine: EngineName = "duckdb"
    host: Host | None = None
    port: Port | None = None
    zookeeper: list[HostAndPort] = []
    """In place of `host` and `port`: the ZooKeeper servers with which the HiveServer2s register."""
    zookeeper_namespace: Annotated[str, Meta(pattern=r"^/?[\w.-]+(/[\w.-]+)*$")] = "hiveserver2"
    auth: Annotated[str, Meta(pattern=r"(?i)^(none|nosasl|ldap|kerberos|jwt)$")] = "none"
    kerberos_service: str | None = None
    reader: Account | None = None
    """The account for queries. Only runs and writes then use the main one."""
    transport: Literal["binary", "http"] | None = None
    http_path: str = "cliservice"
    tls: bool = False
    ca_file: str | None = None
    catalog: Name = "hive"
    work_database: Name = "sqlkit_work"
    writable: bool | list[str] | None = None
    settings: dict[str, object] = {}
    connect_timeout: Seconds = 20
    reply_timeout: Seconds = 300
    query_timeout: Seconds | None = None
    millisecond_tables: list[str] = []
    """For Presto: tables whose times are known to be no finer than a millisecond. `*` matches any text."""
    timezone: str = "UTC"
    """The embedded engine and Trino give the results of a Hive server in this time zone."""
    schedule: dict[str, object] | None = None
    """On this connection, it replaces the workspace's schedule."""

    def __post_init__(self) -> None:
        super().__post_init__()
        accounts = [self, self.reader] if self.reader else [self]
        has_password = [account.password_secret is not None for account in accounts]
        has_token = [account.token_secret is not None for account in accounts]
        capabilities = self.capabilities
        *others, last = (name for name, engine in CAPABILITIES.items() if engine.remote)
        rules = [
            (
                self.host and not capabilities.remote,
                f"say which `engine` runs on that host: {', '.join(others)} or {last}",
            ),
            (self.zookeeper and not capabilities.hiveserver, "`zookeeper` is only for Hive and Spark"),
            (self.zookeeper and (self.host or self.port), "`zookeeper` takes the place of host and port"),
            (capabilities.remote and not (self.host or self.zookeeper), "missing setting `host`"),
            (
                self.sign_in == ("jwt" if capabilities.hiveserver else "nosasl"),
                f"{self.engine} does not take the `auth` {self.sign_in}",
            ),
            (
                self.sign_in == "jwt" and not (all(has_token) and all(account.user for account in accounts)),
                "the `auth` jwt needs a token_secret for each account, and the user that the token is for",
            ),
            (self.sign_in != "jwt" and any(has_token), '`token_secret` needs auth = "jwt"'),
            (
                self.sign_in == "ldap" and not all(has_password),
                "LDAP needs a `password_secret` for each account",
            ),
            (self.sign_in != "ldap" and any(has_password), '`password_secret` needs auth = "ldap"'),
            (self.ca_file and not self.tls, "`ca_file` needs tls = true"),
            (
                self.transport == "binary" and not capabilities.hiveserver,
                f"{self.engine} has no binary `transport`",
            ),
            (
                self.sign_in != "none" and not self.tls and not capabilities.hiveserver,
                f"{self.engine} takes this `auth` only with tls = true",
            ),
            (self.work_database.lower() == "default", "`work_database` must be a database of sqlkit's own"),
            (
                self.millisecond_tables and not capabilities.millisecond_times,
                "`millisecond_tables` is only for Presto",
            ),
            (
                self.timezone != "UTC" and not capabilities.session_timezone,
                f"{self.engine} takes no `timezone`: it uses its server's",
            ),
            (
                self.timezone != "UTC" and not is_timezone(self.timezone),
                f"the `timezone` '{self.timezone}' is not known. Write a name of the tz database, "
                'such as "Asia/Shanghai"',
            ),
        ]
        for is_broken, message in rules:
            if is_broken:
                raise ValueError(message)

    @property
    def capabilities(self) -> Capabilities:
        return CAPABILITIES[self.engine]

    @property
    def sign_in(self) -> str:
        return self.auth.lower()

    @property
    def server_port(self) -> int:
        if self.capabilities.hiveserver:
            return self.port or (10001 if self.transport == "http" else 10000)
        return self.port or (8443 if self.tls else 8080)

    @property
    def address(self) -> str:
        if self.zookeeper:
            return f"{','.join(self.zookeeper)}/{self.zookeeper_namespace.lstrip('/')}"
        return _format_address(str(self.host), self.server_port)

    @property
    def read_only(self) -> bool:
        return self.capabilities.remote if self.writable is None else not self.writable

    @property
    def engine_settings(self) -> dict[str, str]:
        """Return the `settings` that are sent to the server, as flat names and texts."""
        return _flatten(self.settings)

    def may_write(self, table: str) -> bool:
        if isinstance(self.writable, list):
            return any(fnmatchcase(full_name(table), full_name(pattern)) for pattern in self.writable)
        return not self.read_only


class SourceSettings(Account, frozen=True, kw_only=True):
    """A [sources.NAME] section: a database that extract tasks read."""

    engine: Literal["mysql", "mariadb", "sqlite"]
    path: str | None = None
    host: Host | None = None
    port: Port = 3306
    database: str | None = None
    tls: bool = False
    ca_file: str | None = None
    time_zone: str | None = None
    connect_timeout: Seconds = 20
    reply_timeout: Seconds = 300

    def __post_init__(self) -> None:
        super().__post_init__()
        needed = ["path"] if self.engine == "sqlite" else ["host", "database", "user"]
        server_settings = ["host", "database", "user", "password_secret", "tls", "time_zone"]
        for name in ["token_secret", *(server_settings if self.engine == "sqlite" else ["path"])]:
            if getattr(self, name):
                raise ValueError(f"{self.engine} takes no `{name}`")
        for name in needed:
            if not getattr(self, name):
                raise ValueError(f"a source on {self.engine} needs {name} = ...")
        if self.ca_file and not self.tls:
            raise ValueError("`ca_file` needs tls = true")

    @property
    def address(self) -> str:
        return self.path or _format_address(str(self.host), self.port)


class Limits(Struct, frozen=True, forbid_unknown_fields=True):
    undo_days: Annotated[int, Meta(ge=1, le=36_500)] = 14
    preview_hours: Annotated[int, Meta(ge=1, le=8_760)] = 24
    undo_reruns: Annotated[int, Meta(ge=1)] = 20
    replay_dates: Annotated[int, Meta(ge=1, le=10_000)] = 45
    memory_gb: Annotated[float, Meta(ge=1, le=100_000)] | None = None


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    format: int = WORKSPACE_FORMAT
    default_connection: str = EMBEDDED
    connections: dict[Heading, Connection] = {}
    sources: dict[Heading, SourceSettings] = {}
    limits: Limits = Limits()
    sharing: Sharing = Sharing()
    schedule: dict[str, object] | None = None
    """The schedule of all tasks. The scheduler checks it, so that an error in it stops no other command."""


def _format_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _flatten(settings: dict[str, object], prefix: str = "") -> dict[str, str]:
    """Return nested tables as dotted names. TOML reads an unquoted tez.queue.name as tables within tables."""
    flat: dict[str, str] = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            flat |= _flatten(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = str(value).lower() if isinstance(value, bool) else str(value)
    return flat
