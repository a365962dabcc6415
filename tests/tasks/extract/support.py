"""Source databases that tests can fill, and the rows to fill them with."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

from sqlkit.sql.files.sql_file import named_statements
from sqlkit.starter.demo import source_database

ACCESS, EMPLOYEES = "access_extract", "employee_extract"


class Source:
    """`run` sends a statement in the database's own SQL."""

    mark = "?"

    def put(self, table, *rows):
        for names in dict.fromkeys(tuple(row) for row in rows):
            statement = (
                f"replace into {table} ({', '.join(names)}) values ({', '.join([self.mark] * len(names))})"
            )
            self.run(statement, [list(row.values()) for row in rows if tuple(row) == names])

    def swipes(self, *rows):
        """Each is (id, OpDT) or (id, OpDT, other columns)."""
        self.put(
            "access_record", *({"id": n, "OpDT": at, "OutId": "0042", **dict(*more)} for n, at, *more in rows)
        )

    def employees(self, *rows):
        """Each is (emp_id, emp_posi, modifytime)."""
        names = ("emp_id", "emp_posi", "modifytime")
        self.put(
            "biz_emp",
            *({**dict(zip(names, row, strict=True)), "createtime": "2018-03-01 09:00:00"} for row in rows),
        )


class SqliteSource(Source):
    """A SQLite source, at the path that the built-in workspace expects."""

    def __init__(self, ws):
        self.path = ws.root / "sources" / "demo.sqlite"
        self.path.parent.mkdir()
        self.run(named_statements(Path(source_database.__file__).with_suffix(".sql"))["create"])

    def run(self, sql, rows=None):
        with closing(sqlite3.connect(self.path)) as connection, connection:
            connection.executescript(sql) if rows is None else connection.executemany(sql, rows)


def point_at(ws, **settings):
    """Give both built-in sources these settings."""
    text = re.sub(r"\[sources\.\w+\][^\[]*", "", (ws.root / "sqlkit.toml").read_text(encoding="utf-8"))
    lines = "".join(
        f"{name} = {json.dumps(value)}\n" for name, value in settings.items() if value is not None
    )
    ws.write("sqlkit.toml", f"{text}\n[sources.campus]\n{lines}[sources.hr]\n{lines}")


def own_extract(ws, columns, settings="watermark = 'id'"):
    """The task `own`, from the source's table `own` into own.rows."""
    ws.write("tables/own.sql", f"create table own.rows ({columns}) stored as orc")
    usual = "kind = 'extract'\nsource = 'campus'\ntable = 'own'\ntarget = 'own.rows'\nkey = ['id']"
    ws.write("tasks/own/task.toml", f"{usual}\n{settings}")


def ids(ws, table="access_record"):
    return sorted(ws.sql(f"select id from {table}")["id"].to_pylist())


def watermark(ws, table="access_record"):
    found = ws.sql(f"select value from {table}_watermark where fact = 'watermark'")[0].to_pylist()
    return found[0] if found else None


def delivered(ws):
    return sorted(
        tuple(row.values()) for row in ws.sql("select ds, emp_id, emp_posi from biz_emp").to_pylist()
    )


def wrote(run):
    return run.added, run.changed, run.removed
