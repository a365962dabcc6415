"""Tables and sample files for the tests of the readers."""

import io
from pathlib import Path
from typing import Any

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq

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


def workbook(merge=None, **sheets):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
    book.save(out)
    return out.getvalue()


def parquet(**columns):
    out = io.BytesIO()
    pq.write_table(pa.table(columns), out)
    return out.getvalue()


def column(folder, kind, cells, delimiter="|", **options):
    """Load `cells` as one column of the type `kind`, and return its values."""
    content = "\n".join(f"{key}{delimiter}{cell}" for key, cell in [("k", "v"), *enumerate(cells)])
    return load(folder, content, table(f"(k int, v {kind}) stored as orc"), **options).rows["v"].to_pylist()
