from pathlib import Path
from typing import Any

from sqlkit.readers import FileRows, ReadOptions, read_file
from sqlkit.sql.ddl import parse_tables
from sqlkit.sql.tables import Table


def table(ddl: str) -> Table:
    return parse_tables(f"create table t {ddl}", "test")[0]


STAFF = table(
    r"""(id string comment '工号', name string comment 'Full name', score double, seen string)
    partitioned by (ds string) row format delimited fields terminated by '\t'
    tblproperties ('sqlkit.partition.format' = 'yyyyMMdd', 'sqlkit.time.columns' = 'seen')"""
)
ORDERS = table("(id string, amount decimal(36, 2), qty bigint, day date) stored as orc")
STUDENTS = table(
    r"""(id int, tel array<string>, scores map<string, int>, addrs struct<home: string, post: int>)
    row format delimited fields terminated by '\t' collection items terminated by ','
    map keys terminated by ':'"""
)


def save(folder: Path, content: str | bytes, name: str) -> Path:
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def load(folder: Path, content: str | bytes, target: Table, name: str = "f.csv", **options: Any) -> FileRows:
    file = read_file(save(folder, content, name), target, ReadOptions(**options))
    assert file.rows.schema == target.schema
    file.rows.validate(full=True)
    return file


def tuples(file: FileRows) -> list[tuple[Any, ...]]:
    return [tuple(row.values()) for row in file.rows.to_pylist()]
