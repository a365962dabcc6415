"""What each engine can do.

Code outside `engines/` and `sql/` tests one of these properties, and never an engine's name or class.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Capabilities:
    remote: bool = True
    """It is a server that others share: it has an address and accounts, and is read-only by default."""
    cheap_queries: bool = False
    """A statement takes milliseconds and starts no job, so an extra one costs little."""
    transactions: bool = False
    """A write is all or nothing, and is over when its statement returns."""
    exclusive_sessions: bool = False
    """An open session locks everyone else out. No other writer can interfere, but it must be kept short."""
    own_metastore: bool = True
    """It keeps the tables' definitions. Without one, tables follow tables/ and the `LocalMetastore`."""
    landing_folders: bool = False
    """Its external tables read folders of the workspace."""
    exact_storage: bool = False
    """Its tables give back every value as it was written, whatever their STORED AS says."""
    hiveserver: bool = False
    """It speaks HiveServer2's protocol, and takes Hive's DDL and SET statements."""
    native_hiveql: bool = False
    """Users' HiveQL is sent as written. Other engines get a translation."""


CAPABILITIES = {
    "duckdb": Capabilities(
        remote=False,
        cheap_queries=True,
        transactions=True,
        exclusive_sessions=True,
        own_metastore=False,
        landing_folders=True,
        exact_storage=True,
    ),
    "hive": Capabilities(hiveserver=True, native_hiveql=True),
    "spark": Capabilities(hiveserver=True),
    "trino": Capabilities(),
    "presto": Capabilities(),
}
