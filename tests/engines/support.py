"""A workspace on a test server."""

import json
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import trino
from pyhive import presto

from sqlkit.engines import MissingError
from sqlkit.engines.clients.base import ClientRequest
from sqlkit.engines.cluster.base import Cluster
from sqlkit.errors import EngineError
from sqlkit.sql import build
from sqlkit.tasks import defined_tables
from tests.servers.commands import HOST, JOB_LINES, SERVERS
from tests.support import Bench, bag

CLUSTERS = ("hive", "spark", "trino", "presto")
DAILY, PLAIN = "own.daily", "own.plain"
# The databases that tests create, beside those in tables/.
_DATABASES = {"default", "own", "ods", "dw", "sqlkit_work"}
_TASKS = {"employees": "employee_zipper", "sales": "sale_daycount", "stocks": "stock_reload"}


@dataclass(frozen=True)
class Server:
    name: str
    port: int
    folder: Path

    @property
    def engine(self):
        return SERVERS[self.name][0] if self.name in SERVERS else "duckdb"

    @property
    def speaks_hiveql(self):
        return self.engine in ("hive", "spark")

    def jobs(self):
        """Count the jobs in the server's log."""
        line = JOB_LINES.get(self.engine)
        return (self.folder / "server.log").read_bytes().count(line) if line else 0


class Warehouse(Bench):
    @classmethod
    def on(cls, server, root, name="test", **settings):
        """Add a connection to the workspace, and open it there."""
        usual = {"host": HOST, "port": server.port, "user": "etl"}
        pairs = {
            "engine": server.engine,
            "writable": True,
            **(usual if server.engine != "duckdb" else {}),
            **settings,
        }
        lines = [f"{key} = {json.dumps(value)}" for key, value in pairs.items() if value is not None]
        with (root / "sqlkit.toml").open("a") as file:
            print(f"\n[connections.{name}]", *lines, sep="\n", file=file)
        opened = cls(root, name)
        opened.server = server
        return opened

    def through(self, name, **settings):
        """Add a second connection to the same server, and open the workspace on it."""
        return self.on(self.server, self.root, name, **settings)

    def allow(self, writable):
        """Change what this connection may write."""
        head, heading, section = (
            (self.root / "sqlkit.toml").read_text().partition(f"[connections.{self.connection}]")
        )
        section = re.sub(r"writable = .*", f"writable = {json.dumps(writable)}", section, count=1)
        self.write("sqlkit.toml", head + heading + section)

    def by_hand(self, script):
        """Run a script as a user would in the engine's own client."""
        statements = [line for line in script.splitlines() if not line.startswith("--")]
        if self.server.engine == "duckdb":
            with self.outside() as client:
                client.execute("\n".join(statements))
        elif self.server.speaks_hiveql:
            self.admin(*(statement.rstrip(";") for statement in statements))
        else:
            # sqlkit's own client forgets SET SESSION, as it sends its settings with each statement.
            client = trino.dbapi if self.server.engine == "trino" else presto
            cursor = client.connect(HOST, self.server.port, "etl", catalog="hive").cursor()
            for statement in statements:
                cursor.execute(statement.rstrip(";"))
                cursor.fetchall()

    def keep_only(self, *subjects, tasks=()):
        """Delete all but these files of tables/, their usual tasks and the named tasks, to save time."""
        kept = {f"tables/{subject}.sql" for subject in subjects}
        kept |= {f"tasks/{task}" for task in [*tasks, *(_TASKS[s] for s in subjects if s in _TASKS)]}
        present = {*self.root.glob("tables/*"), *self.root.glob("tasks/*")}
        assert {self.root / name for name in kept} <= present
        for path in present - {self.root / name for name in kept}:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        return self

    def ready(self):
        """Create the tables."""
        problems = [remark for remark in self.setup() if remark["status"] == "problem"]
        assert not problems, problems
        return self

    def admin(self, *statements):
        """Send SQL in the engine's dialect, bypassing the write path. Return the last statement's rows."""
        engine = self.engine(writing=True)
        with engine.session():
            for sql in statements:
                is_query = re.match(r"(?i)show|describe|select|set [^=]*$", sql)
                rows = engine._send(ClientRequest(sql, "query" if is_query else "write")).rows
        return rows

    def wipe(self):
        """Drop every table and view that a test may have left on the server."""
        engine = self.engine(writing=True)
        databases = _DATABASES | {name.partition(".")[0] for name in self.project().tables}

        def names(database):
            try:
                rows = engine._send_named("tables", database=build.column(database)).rows
            except MissingError:
                return []
            return [f"{database}.{row[min(1, len(row) - 1)]}" for row in rows]

        with engine.session():
            for database in sorted(databases) if engine.capabilities.remote else ():
                tables = names(database)
                for name in tables:
                    # DROP TABLE on a view fails on some engines, and does nothing on others.
                    with suppress(EngineError):
                        engine._write("drop", table=build.table(name))
                for name in names(database) if tables else ():
                    engine.replace_view(name, None)

    def partitions(self, table):
        return [value for (value,) in self.engine().partitions(self.project().table(table))]

    def everything(self, *names):
        """Return the rows of these tables, which may be sqlkit's own."""
        tables = [table for table in defined_tables(self.project()) if table.short_name in names]
        assert len(tables) == len(names)
        return [bag(self.read(build.select(build.columns(t.names), t.name)).to_pylist()) for t in tables]

    def unneeded_work_tables(self):
        """Return the work tables that no undo and no open preview can use."""
        runs = [run for run in map(self.ledger.get, self.ledger.needed_runs()) if run.keeps_rows]
        needed = {name for run in runs for step in self.ledger.steps(run.id) for name in step.kept_tables}
        return set(self.engine(writing=True).work_tables()) - needed


def spoil_first_insert(monkeypatch, condition):
    """Add a WHERE, in the engine's own SQL, to the next statement that fills a whole table."""
    render, left = Cluster._sql, [condition]

    def spoilt(engine, name, /, **nodes):
        sql = render(engine, name, **nodes)
        return f"{sql} WHERE {left.pop()}" if left and name in ("overwrite_table", "append") else sql

    monkeypatch.setattr(Cluster, "_sql", spoilt)


def notes(*pairs):
    """Return rows of own.daily from (id, dt) or (id, dt, note)."""
    return [{"id": id, "dt": dt, "note": "".join(note)} for id, dt, *note in pairs]
