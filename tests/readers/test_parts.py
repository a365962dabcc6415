"""A file that is read in parts gives the rows of one that is read whole, or is refused as it is."""

import gzip
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sqlkit.errors import InputError
from sqlkit.readers import ReadOptions, parts, read_file
from sqlkit.sql.ddl import parse_tables
from tests.support import seeds

DDL = """create table t (id int, code string, amount decimal(18, 3), rate double, paid date, at timestamp)
partitioned by (dt string) stored as orc"""
[TABLE] = parse_tables(DDL, "t.sql")
# For each column, some usual values, and the rare ones that may change how those are read.
COLUMNS = {
    "id": (["7", "1,234", "-"], ["0", "(5)", "NULL", "1.5", ""]),
    "code": (
        ["N/A", "NULL", '"NULL"', '""', "", "'007", '="07"', "'+86", '"a\n""b"", c"', 'a"b', "北京"],
        ["NULL", '"NULL"', "", '""', "x", "+86", "'=1", '"open'],
    ),
    "amount": (['"1,234"', "1.234", "5"], ['"1,5"', "1.5", "N/A", '""']),
    "rate": (["1", '"1,234"'], ['"2,5"', "2.5"]),
    "paid": (["01/02/2021", "2021-02-01"], ["13/02/2021", "02/13/2021", "NULL"]),
    "at": (["2021-01-01 10:00:00+08:00", "2021-01-01 00:00:00+01:00"], ["2021-01-01 10:00:00+02:00", ""]),
    "dt": (["2021-01-01", "20210101"], ["2021-01-02", "2021/01/01"]),
}
PLAIN = dict(zip(COLUMNS, ["1", "a", "2", "3", "2021-01-01", "2021-01-01", "2021-01-01"], strict=True))


def outcome(path, monkeypatch, part_bytes, **options):
    monkeypatch.setattr(parts, "PART_BYTES", part_bytes)
    try:
        return read_file(path, TABLE, ReadOptions(**options)).rows.to_pylist()
    except InputError as error:
        return error


def csv_file(folder, rows, separator=",", end="\n", footer=""):
    path = folder / "f.csv"
    lines = [separator.join(row) for row in (COLUMNS, *(row.values() for row in rows))]
    path.write_bytes((end.join(lines) + end + footer).encode())
    return path


@pytest.mark.parametrize("seed", seeds(10))
def test_what_a_late_row_proves_holds_for_the_early_ones(tmp_path, monkeypatch, seed):
    random, kinds = Random(seed), []
    for _ in range(40):
        varied = random.sample(sorted(COLUMNS), 2)
        usual = {**PLAIN, **{name: random.choice(COLUMNS[name][0]) for name in varied}}
        rows = [dict(usual) for _ in range(40)]
        for name in random.choices(varied, k=random.randint(1, 3)):
            random.choice(rows)[name] = random.choice(COLUMNS[name][1])
        path = csv_file(tmp_path, rows, random.choice(",,;\t"), random.choice(["\n", "\r\n"]))
        whole, split = (outcome(path, monkeypatch, size) for size in (10**6, 450))
        kinds.append(type(whole))
        assert split == whole if isinstance(whole, list) else isinstance(split, InputError), path.read_text()
    assert kinds.count(list) > 5 < kinds.count(InputError)


def test_an_error_in_a_late_part_has_its_line(tmp_path, monkeypatch):
    rows = [{**PLAIN, "code": '"two\r\nlines"'} for _ in range(60)]
    rows[50]["id"] = "x1"
    path = csv_file(tmp_path, rows, end="\r\n")
    assert [outcome(path, monkeypatch, size).line for size in (10**6, 300)] == [102, 102]
    path.write_bytes(path.read_bytes().replace(b"x1", b"\xff"))
    assert "line 102: this is not UTF-8 text" in str(outcome(path, monkeypatch, 300))


def test_an_encoding_gzip_and_a_footer(tmp_path, monkeypatch):
    text = csv_file(tmp_path, [{**PLAIN, "code": "北京"}] * 90, footer="Source: the shop\n").read_text()
    (path := tmp_path / "f.csv.gz").write_bytes(gzip.compress(text.encode("utf-16")))
    rows = outcome(path, monkeypatch, 701, encoding="utf-16")
    assert [row["code"] for row in rows] == ["北京"] * 90


@pytest.mark.parametrize("label", ["Total", ""])
def test_a_row_of_totals_is_never_loaded(tmp_path, monkeypatch, label):
    path = csv_file(tmp_path, [*[PLAIN] * 90, {**PLAIN, "id": "90", "code": label, "amount": "180"}])
    assert "--skip-footer 1" in str(outcome(path, monkeypatch, 500))
    assert len(outcome(path, monkeypatch, 500, skip_footer=1)) == 90


def test_parquet_and_a_load_that_starts_again(ws, monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 1000)
    ws.write("tables/t.sql", DDL)
    days = ["2021-01-01"] * 5000
    pq.write_table(
        pa.table({"amount": ["1,234"] * 4999 + ["1,5"], "dt": days}), path := ws.root / "f.parquet"
    )
    assert ws.load("t", ws.write("first.csv", "amount,dt\n1,2021-01-02"), path).added == 5001
    assert str(ws.one("select sum(amount) from t")) == "6171.266"
