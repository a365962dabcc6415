"""dbt's snapshot and SQLMesh's SCD type 2. Each starts from our versions, and reads only a day's changes."""

import json
import shutil
from datetime import date
from pathlib import Path

from benchmarks import databases
from benchmarks.measuring import Cost, apart, of_command
from benchmarks.peers.environments import program

SQL = databases.statements(__file__)
_QUIET = {"DO_NOT_TRACK": "1", "SQLMESH__DISABLE_ANONYMIZED_ANALYTICS": "true"}


class Dbt:
    title, versions = "`dbt snapshot`", SQL["dbt_versions"]

    def __init__(self, cache: Path, folder: Path, warehouse: Path, merged: str) -> None:
        self._program = program(cache, "dbt", "dbt-core==1.10.*", "dbt-duckdb==1.10.*")
        self.file = _project("dbt", folder)
        apart(_copy, warehouse, self.file, "source", "history", "dbt")
        # So that no timed trial parses the project from nothing.
        self._run("parse", "--vars", json.dumps({"day": merged}))

    def merge(self, day: str) -> Cost:
        return self._run("snapshot", "--vars", json.dumps({"day": day}))

    def _run(self, *arguments: str) -> Cost:
        return of_command([self._program, "--no-version-check", *arguments], self.file.parent, _QUIET)


class SqlMesh:
    title, versions = "SQLMesh's SCD type 2", SQL["sqlmesh_versions"]

    def __init__(self, cache: Path, folder: Path, warehouse: Path, merged: str) -> None:
        self._program = program(cache, "sqlmesh", "sqlmesh")
        self.file, day = _project("sqlmesh", folder), date.fromisoformat(merged)
        self._settings = {
            **_QUIET,
            "SQLMESH__MODEL_DEFAULTS__START": str(day),
            "SQLMESH_HOME": str(folder / "home"),
        }
        apart(_copy, warehouse, self.file, "source")
        self._run(
            "plan", "--auto-apply", "--no-prompts", "--execution-time", date.fromordinal(day.toordinal() + 1)
        )
        apart(_replace_rows, warehouse, self.file)

    def merge(self, day: str) -> Cost:
        return self._run("run", "--skip-janitor", "--end", date.fromisoformat(day))

    def _run(self, *arguments: object) -> Cost:
        return of_command([self._program, *arguments], self.file.parent, self._settings)


def _project(name: str, folder: Path) -> Path:
    shutil.copytree(Path(__file__).with_name(name), folder, dirs_exist_ok=True)
    return folder / "peer.duckdb"


def _copy(warehouse: Path, file: Path, *steps: str) -> None:
    with databases.connect(file) as db:
        databases.attach(db, warehouse)
        for step in steps:
            db.execute(SQL[step])


def _replace_rows(warehouse: Path, file: Path) -> None:
    from sqlglot import exp

    with databases.connect(file) as db:
        databases.attach(db, warehouse)
        [(schema, name)] = db.execute(SQL["history"]).execute(SQL["sqlmesh_table"]).fetchall()
        table = exp.table_(name, schema, quoted=True)
        rows = exp.select(exp.Star(), exp.column("valid_from").as_("updated_at")).from_("history")
        db.execute(exp.delete(table).sql("duckdb"))
        db.execute(exp.Insert(this=table, expression=rows, by_name=True).sql("duckdb"))
