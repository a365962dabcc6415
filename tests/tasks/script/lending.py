"""A small project of DDL files and shell scripts, with the tables that real Hive built from it."""

import pyarrow.csv

from tests.support import CASES, bag

LENDING = CASES / "lending"
FIRST, CORRECTED, LAST = "2024-02-28", "2024-02-29", "2024-03-02"


def load(ws, delivery):
    for file in (LENDING / delivery).glob("*.csv"):
        ws.load(f"lend.{file.stem}", file)


def assert_as_on_hive(ws, delivery):
    files = sorted((LENDING / delivery / "expected").glob("*.csv"))
    assert len(files) == 8
    for file in files:
        table = ws.project().table(f"lend.{file.stem}")
        options = pyarrow.csv.ConvertOptions(column_types=table.schema, strings_can_be_null=True)
        rows = pyarrow.csv.read_csv(file, convert_options=options).select(table.names).to_pylist()
        assert ws.rows(table.name) == bag(rows), file.stem
