"""Reading a Hive table's own files, directly and through CREATE TABLE, LOAD DATA and SELECT."""

import gzip
import re
import shutil

import pytest

from sqlkit.errors import Error, InputError
from sqlkit.readers import read_hive_files
from sqlkit.readers.serde import reader
from sqlkit.sql.ddl import parse_tables
from tests.hive_files import APACHE, OWN_CASES, assert_prints, expected_lines, needs_apache_files, printed

COMMAS = "row format delimited fields terminated by ','"
JSON = "row format serde 'org.apache.hive.hcatalog.data.JsonSerDe'"


@pytest.fixture
def read(tmp_path):
    def read(ddl, data, name="a.txt"):
        (tmp_path / name).write_bytes(data.encode() if isinstance(data, str) else data)
        return read_hive_files([tmp_path / name], parse_tables(f"create table t {ddl}", "t.sql")[0])

    return read


def check_case(case):
    ddl = (case / "ddl.sql").read_text()
    settings = dict(re.findall(r"^set (.*)=(.*);", ddl))
    (table,) = parse_tables(re.sub(r"^set .*", "", ddl), "ddl.sql")
    result = read_hive_files([case / "data.txt"], table, settings)
    assert result.rows.schema == result.table.schema
    assert_prints(result.rows, expected_lines(case), table)


@pytest.mark.parametrize("case", OWN_CASES, ids=lambda case: case.name)
def test_text_is_read_as_hive_read_it(case):
    check_case(case)


@needs_apache_files
@pytest.mark.parametrize("ddl", sorted(APACHE.glob("text/*/ddl.sql")), ids=lambda ddl: ddl.parent.name)
def test_hives_own_test_files(ddl):
    check_case(ddl.parent)


@pytest.mark.parametrize("block", [1, 9, 1000])
def test_bad_values_are_counted_with_their_lines(read, monkeypatch, block):
    monkeypatch.setattr(reader, "_BLOCK_BYTES", block)
    result = read(
        f"(id int, marks map<int,date>, name varchar(2)) {COMMAS} collection items terminated by ';' "
        "map keys terminated by ':' "
        "tblproperties ('skip.header.line.count'='1', 'skip.footer.line.count'='1')",
        "id,marks,name\r\n1,1:2019-02-29;k:2019-02-28,abc\r\nx,\\N,a\ry\n,,a,b\nz,,\nw,,\ntotal",
    )
    assert (result.rows.num_rows, result.bad_values) == (6, 6)
    assert result.notes == [
        "6 bad values are NULL.",
        "Column id (int): 4 bad values are NULL: a.txt, line 3 ('x'); a.txt, line 4 ('y'); "
        "a.txt, line 6 ('z'); and 1 more.",
        "Column marks (map<int,date>): 1 bad value is NULL: a.txt, line 2 ('2019-02-29').",
        "Column marks (map<int,date>): 1 map entry is left out for its bad key: a.txt, line 2 ('k').",
        "Column id (int): 1 empty value is NULL: a.txt, line 5.",
        "Column name (varchar(2)): 1 value is cut to length: a.txt, line 2 ('abc').",
        "1 line lacks its last fields, which are NULL: a.txt, line 4 ('y').",
        "1 line has more fields than the table: a.txt, line 5 (',,a,b').",
    ]


def test_a_clean_file_has_no_warning(read):
    result = read(f"(id int, name string) {COMMAS}", gzip.compress(b"1,\\N\n\\N,\n"), "a.gz")
    assert (printed(result.rows), result.notes) == ([("1", "NULL"), ("NULL", "")], [])
    assert read("(id int, tags array<int>)", "").rows.num_rows == 0


def test_text_in_another_encoding_is_pointed_out(read):
    data = "重庆\n".encode("gbk")
    assert "not UTF-8" in read("(city string)", data).notes[0]
    result = read("(city string) tblproperties ('serialization.encoding'='GBK')", data)
    assert (printed(result.rows), result.notes) == ([("重庆",)], [])


def test_only_a_column_with_nanoseconds_has_a_narrower_range(read):
    ddl = f"(a array<timestamp>, b timestamp) {COMMAS}"
    result = read(ddl, "2019-01-01 00:00:00.000000001,9999-12-31 23:59:59.999999000")
    assert printed(result.rows) == [('["2019-01-01 00:00:00.000000001"]', "9999-12-31 23:59:59.999999")]
    assert result.table.properties == {"sqlkit.nanoseconds": "a"}
    with pytest.raises(InputError, match=r"a.txt, line 2: Column b .* 1678 to 2261, unlike 9999-12-31"):
        read(ddl, ",2019-01-01 00:00:00.000000001\n,9999-12-31 00:00:00")


def test_json_keys_match_in_any_case_and_a_bad_value_is_null(read):
    result = read(
        f"(id int, Name string, paid boolean, sum decimal(22,1), pets array<struct<Born:date>>, "
        f"m map<int,double>) {JSON}",
        '{"ID": 1.9, "name": 1.50, "paid": true, "sum": 12345678901234567890.15, '
        '"pets": [{"born": "2019-7-5"}, null]}\n'
        '\n{"_col0": 1e3, "other": [{}], "paid": "TRUE", "m": {"1": 2, "x": 3}, "pets": []}\n'
        '{"id": 3000000000, "name": {"a": 1}, "paid": 1, "pets": 5, "m": {"2": "0.5"}}\n',
    )
    assert printed(result.rows) == [
        ("1", "1.50", "true", "12345678901234567890.2", '[{"born":"2019-07-05"},null]', "NULL"),
        ("1000", "NULL", "true", "NULL", "[]", "{1:2.0}"),
        ("NULL", "NULL", "false", "NULL", "NULL", "{2:0.5}"),
    ]
    assert result.bad_values == 4
    assert "Column Name (string): 1 bad value is NULL: a.txt, line 4 ('{...}')." in result.notes
    assert sum("is false" in note or "in quotes" in note for note in result.notes) == 2


def test_a_json_table_may_ignore_broken_lines(read):
    serde = "'org.openx.data.jsonserde.JsonSerDe' with serdeproperties ('ignore.malformed.json'='true')"
    result = read(f"(id int) row format serde {serde}", '{"id": 1}\n{"id":\n')
    assert (printed(result.rows), result.bad_values) == ([("1",), ("NULL",)], 1)


@pytest.mark.parametrize(
    ("ddl", "data", "message"),
    [
        (f"(id int) {JSON}", '{"id": 1}\n{\n"id": 2}', "a.txt, line 2: '{' is not valid JSON"),
        (f"(id int) {JSON}", '[{"id": 1}]', "line 1: .* not an object"),
        (f"(id int) {JSON}", '{"id":' * 5000, "nested too deeply"),
        (f"(u uniontype<int>) {JSON}", "{}", "cannot hold the union in u"),
        (f"(id int) {JSON} with serdeproperties ('mapping.id'='k')", "{}", "mapping.id"),
        ("(id int) stored as orc", "1", "stored as orc"),
        ("(id int) row format serde 'x.RegexSerDe'", "1", "has the SerDe x.RegexSerDe"),
        ("(id int)", b"PAR1\x15\x00", "is a Parquet file"),
        ("(id int)", "1\n2\n".encode("utf-16"), "UTF-16"),
        ("(id int) tblproperties ('serialization.encoding'='hex')", "1", "serialization.encoding hex"),
        ("(at timestamp) tblproperties ('timestamp.formats'='millis')", "1", "timestamp.formats"),
        (f"(a {'array<' * 8}int{'>' * 8})", "1", "nested more deeply than the 8 delimiters"),
    ],
    ids=range(12),
)
def test_what_cannot_be_read_as_hive_would_is_refused(read, ddl, data, message):
    with pytest.raises(InputError, match=message):
        read(ddl, data)


def test_a_folder_is_read_without_its_hidden_files(tmp_path):
    (table,) = parse_tables("create table t (id int) tblproperties ('skip.header.line.count'='1')", "t.sql")
    for name, text in {"b": "id\n2", "a": "id\n1", "_SUCCESS": "x\nx", ".a.crc": "x\nx"}.items():
        (tmp_path / name).write_text(text)
    assert printed(read_hive_files([tmp_path], table).rows) == [("1",), ("2",)]
    (tmp_path / "c").symlink_to(__file__)
    with pytest.raises(InputError, match="c is a link that leads out"):
        read_hive_files([tmp_path], table)


def load_data(ws, case):
    (ws.root / "landing").mkdir(exist_ok=True)
    shutil.copyfile(case / "data.txt", ws.root / "landing/data.txt")
    ddl = (case / "ddl.sql").read_text()
    ws.sql(
        f"drop table if exists t; {ddl} load data local inpath 'landing/data.txt' into table t", write=True
    )


def check_with_scripts(ws, cases):
    for case in cases:
        load_data(ws, case)
        assert_prints(ws.sql("select * from t"), expected_lines(case))


@pytest.mark.large
def test_the_recorded_cases_through_a_script(ws):
    check_with_scripts(ws, OWN_CASES)


@needs_apache_files
@pytest.mark.large
def test_hives_own_test_files_through_a_script(ws):
    check_with_scripts(ws, [ddl.parent for ddl in sorted(APACHE.glob("text/*/ddl.sql"))])


@needs_apache_files
@pytest.mark.large
def test_hives_own_bucket_samples(ws):
    for ddl in sorted(APACHE.glob("buckets/*/ddl.sql")):
        load_data(ws, ddl.parent)
        for sample in ddl.parent.glob("bucket_*"):
            _, x, _, y = sample.name.partition(".")[0].split("_")
            rows = ws.sql(f"select * from t tablesample (bucket {x} out of {y} on key)")
            assert_prints(rows, sample.read_text().splitlines())


@pytest.mark.large
def test_a_scripts_json_table_reads_a_bad_value_as_null(ws):
    ws.write("landing/j/a.json", '{"id": 1}\n{"id": "x"}\n')
    ws.sql("create external table j (id int) stored as jsonfile location 'landing/j'", write=True)
    assert ws.sql("select id from j order by id")["id"].to_pylist() == [None, 1]
    with pytest.raises(Error, match="depends on a table's files"):
        ws.sql("select * from j tablesample (10 percent)")
