"""The engines behind one small interface."""

from collections.abc import Callable

from sqlkit.engines.base import ConnectError, DataError, Engine, MissingError, Replacement
from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.project.access import local_user

__all__ = ["ConnectError", "DataError", "Engine", "MissingError", "Replacement", "connect"]


def connect(project: Project, name: str, writing: bool = False) -> Engine:
    """An engine for one thread. It touches nothing until it is used.

    On a cluster, only one that is `writing` can stage or write; any other signs in as the reader.
    """
    connection = project.connection(name)
    if connection.embedded:
        from sqlkit.engines.duckdb import DuckDB

        return DuckDB(project, name)

    from sqlkit.engines.clients.base import Credentials
    from sqlkit.engines.cluster import hive, spark, trino
    from sqlkit.project.config_files import read_secret

    account = connection if writing else connection.reader or connection
    password = read_secret(account.password_secret, project.root) if account.password_secret else None
    ca_file = project.root / connection.ca_file if connection.ca_file else None
    if ca_file and not ca_file.is_file():
        raise InputError(f"sqlkit.toml: the ca_file of {name}, {ca_file}, is not there.")
    credentials = Credentials(
        name, connection, account.user or local_user(), str(ca_file) if ca_file else None, password
    )
    kinds: dict[str, Callable[..., Engine]] = {
        "hive": hive.Hive,
        "spark": spark.Spark,
        "trino": trino.Trino,
        "presto": trino.Presto,
    }
    return kinds[connection.engine](project, credentials, writing)
