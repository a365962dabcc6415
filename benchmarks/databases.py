"""Plain DuckDB, for generating rows, for the peers, and for comparing results."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from benchmarks.measuring import apart

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


class DisagreementError(Exception):
    pass


def connect(file: Path | None = None, **variables: Any) -> DuckDBPyConnection:
    """Statements read `variables` with getvariable."""
    import duckdb

    connection = duckdb.connect(file or ":memory:", config={"autoinstall_known_extensions": False})
    connection.execute("set enable_progress_bar = false")
    for name, value in variables.items():
        connection.execute(f"set variable {name} = ?", [value])
    return connection


def attach(connection: DuckDBPyConnection, file: Path) -> None:
    """Attach a database under its file's name. ATTACH takes no parameter."""
    from sqlglot import exp

    connection.execute(exp.Attach(this=exp.Literal.string(str(file))).sql("duckdb"))


def statements(module_file: str) -> dict[str, str]:
    """Return the statements of a module's SQL file, by the names in their `-- name:` lines."""
    module = Path(module_file)
    text = (module.parent / "sql" / f"{module.stem}.sql").read_text(encoding="utf-8")
    _, *parts = re.split(r"^-- name: (\w+)\n", text, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def require_same(sides: Mapping[str, tuple[Path, str]]) -> int:
    """Require that each side's query returns the same rows, and at least one. Return their number."""
    found = apart(_fingerprints, sides)
    rows = next(iter(found.values()))[0]
    if len(set(found.values())) > 1 or not rows:
        raise DisagreementError(f"The results differ or are empty; their rows and hashes are {found}.")
    return rows


def _fingerprints(sides: Mapping[str, tuple[Path, str]]) -> dict[str, tuple[int, int]]:
    found = {}
    for name, (file, query) in sides.items():
        with connect(file) as connection:
            [found[name]] = connection.sql(query).aggregate("count(*), sum(hash(*columns(*)))").fetchall()
    return found
