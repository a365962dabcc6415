"""The engines, behind one interface: `Engine`, in base.py.

To add an engine, write its class, add it to `_ENGINES`, and add its entry in sql/capabilities.py.
"""

from pkgutil import resolve_name

from sqlkit.engines.base import ConnectError, DataError, Engine, MissingError, Replacement
from sqlkit.project import Project

__all__ = ["ConnectError", "DataError", "Engine", "MissingError", "Replacement", "connect"]

# A class is imported on first use, so that a command loads only its own engine's libraries.
_ENGINES = {
    "duckdb": "sqlkit.engines.duckdb:DuckDB",
    "hive": "sqlkit.engines.cluster.hive:Hive",
    "spark": "sqlkit.engines.cluster.spark:Spark",
    "trino": "sqlkit.engines.cluster.trino:Trino",
    "presto": "sqlkit.engines.cluster.trino:Presto",
}


def connect(project: Project, name: str, writing: bool = False) -> Engine:
    """Return the engine of a connection, for use by one thread. It connects when it is first used.

    On a cluster, only an engine that is `writing` can stage or write. Any other signs in as the reader.
    """
    return resolve_name(_ENGINES[project.connection(name).engine])(project, name, writing)
