"""Hive's files, from CREATE TABLE and LOAD DATA through to a SELECT."""

import shutil

import pytest

from sqlkit.errors import Error
from tests.hive_files import APACHE, OWN_CASES, assert_prints, expected_lines, needs_apache_files

pytestmark = pytest.mark.large


def load(ws, case):
    (ws.root / "landing").mkdir(exist_ok=True)
    shutil.copyfile(case / "data.txt", ws.root / "landing/data.txt")
    ddl = (case / "ddl.sql").read_text()
    ws.sql(
        f"drop table if exists t; {ddl} load data local inpath 'landing/data.txt' into table t", write=True
    )


def check(ws, cases):
    for case in cases:
        load(ws, case)
        assert_prints(ws.sql("select * from t"), expected_lines(case))


def test_the_recorded_cases(ws):
    check(ws, OWN_CASES)


@needs_apache_files
def test_hives_own_text_files(ws):
    check(ws, [ddl.parent for ddl in sorted(APACHE.glob("text/*/ddl.sql"))])


@needs_apache_files
def test_hives_own_bucket_samples(ws):
    for ddl in sorted(APACHE.glob("buckets/*/ddl.sql")):
        load(ws, ddl.parent)
        for sample in ddl.parent.glob("bucket_*"):
            _, x, _, y = sample.name.partition(".")[0].split("_")
            rows = ws.sql(f"select * from t tablesample (bucket {x} out of {y} on key)")
            assert_prints(rows, sample.read_text().splitlines())


def test_a_scripts_json_table_reads_a_bad_value_as_null(ws):
    ws.write("landing/j/a.json", '{"id": 1}\n{"id": "x"}\n')
    ws.sql("create external table j (id int) stored as jsonfile location 'landing/j'", write=True)
    assert ws.sql("select id from j order by id")["id"].to_pylist() == [None, 1]
    with pytest.raises(Error, match="depends on a table's files"):
        ws.sql("select * from j tablesample (10 percent)")
