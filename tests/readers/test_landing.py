import gzip
import json
import os
from datetime import date
from decimal import Decimal

import pytest

from sqlkit.engines.external_tables import landing_reader
from sqlkit.errors import InputError
from sqlkit.readers import Landing, LandingFile, ReadOptions, check_landing_file
from sqlkit.readers.landing import json_arrow, json_files
from sqlkit.sql.tables import FILE_COLUMN
from tests.readers.support import save, table, tuples
from tests.support import RESPONSES, quote

QUOTES = table(
    """(retCode int, data array<struct<secID: string, tradeDate: date, price: double, lots: bigint>>)
    stored as jsonfile tblproperties (
        'sqlkit.file.date' = 'data.tradeDate', 'sqlkit.file.required' = 'data.secID,data.tradeDate')"""
)
YEAR = (date(2015, 1, 1), date(2015, 12, 31))


def response(*days, indent=None):
    rows = [{"secID": "001", "tradeDate": day, "price": 1.5, "lots": 2**53 + 1} for day in days]
    return json.dumps({"retCode": 1, "data": rows}, indent=indent)


@pytest.fixture(params=["whole", "cut up"])
def landing(request, tmp_path, monkeypatch):
    if request.param == "cut up":
        monkeypatch.setattr(json_arrow, "BATCH_BYTES", 100)
    (tmp_path / "in").mkdir()
    return Landing(tmp_path / "in", QUOTES, tmp_path / "cache" / "index.json")


def names(file):
    return file.rows[FILE_COLUMN].to_pylist()


TWO = response("2015-01-05", "2015-01-06")
SAVED = {
    "clean": TWO,
    "pretty": "\ufeff\n" + response("2015-01-05", "2015-01-06", indent=2).replace("\n", "\r\n"),
    "gzip": gzip.compress(TWO.encode()),
    "lower case": TWO.lower(),
    "mixed case": TWO.replace("secID", "SECID", 1),
    "quoted numbers": TWO.replace("1.5", '"1.5"'),
    "whole floats": TWO.replace("993", "993.0"),
    "other dates": TWO.replace("2015-01-05", "2015/1/5").replace("-06", "-06 00:00:00"),
    "unknown keys": TWO.replace('"price"', '"x": {"y": 1}, "price"'),
}


@pytest.mark.parametrize("way", SAVED)
def test_responses_as_programs_save_them(landing, way):
    save(landing.folder, SAVED[way], "a.json")
    file = landing.read()
    rows = [{"secID": "001", "tradeDate": date(2015, 1, d), "price": 1.5, "lots": 2**53 + 1} for d in (5, 6)]
    assert tuples(file) == [(1, rows, "a.json")]
    assert file.notes == ["in: left out keys that t lacks: data.x."] * (way == "unknown keys")


def test_one_row_for_each_response(landing):
    save(landing.folder, f'{TWO}\n\n{{"retCode": -1}}\n{response()}\n', "b.json")
    save(landing.folder, TWO.replace("1.5", "NaN"), "a.json")
    for name in (".hidden", "_SUCCESS"):
        save(landing.folder, "", name)
    assert [path.name for path in landing.files()] == ["a.json", "b.json"]
    rows = tuples(landing.read())
    assert [(code, data and len(data), name) for code, data, name in rows] == [
        (1, 2, "a.json"),
        (1, 2, "b.json"),
        (-1, None, "b.json"),
        (1, [], "b.json"),
    ]
    assert rows[0][1][0]["price"] is None


def test_only_files_known_to_be_out_of_range_are_skipped(landing, monkeypatch):
    files = {
        "around": response("2014-12-31", "2016-01-01"),
        "edge": response("2014-01-01", "2015-12-31"),
        "failed": '{"retCode": -7}',
        "half failed": response("2014-01-01") + '\n{"retCode": -7}',
        "old": response("2014-12-31"),
        "undated": response("2014-01-01", None),
    }
    for name, content in files.items():
        save(landing.folder, content, name)
    expected = ["edge", "failed", "half failed", "half failed", "undated"]
    assert names(landing.read(*YEAR)) == expected
    opened, read = [], json_files.read
    monkeypatch.setattr(json_files, "read", lambda paths, t: opened.extend(paths) or read(paths, t))
    assert names(landing.read(*YEAR)) == expected
    assert {path.name for path in opened} == set(expected)


def test_the_index_follows_the_files(landing):
    path = save(landing.folder, response("2014-01-05"), "a")
    signature = landing.signature()
    assert (names(landing.read(*YEAR)), landing.signature()) == ([], signature)
    save(landing.folder, response("2015-01-05"), "a")
    os.utime(path, ns=(1, 1))
    assert names(landing.read(*YEAR)) == ["a"]
    assert landing.signature() != signature
    for damage in (b"", b"\xff{", b'{"format": 0, "table": "", "files": {}}', b"[]"):
        landing.index_path.write_bytes(damage)
        assert names(landing.read(*YEAR)) == ["a"]
        assert landing.index_path.read_bytes() != damage


def test_a_missing_folder_is_empty(tmp_path):
    landing = Landing(tmp_path / "none", QUOTES, tmp_path / "index")
    assert (landing.files(), landing.describe(), len(landing.read().rows)) == ([], [], 0)
    assert landing.read().rows.column_names == ["retCode", "data", FILE_COLUMN]


def test_describe(landing):
    good = save(landing.folder, response("2015-03-01", "1991-10-21"), "a")
    save(landing.folder, TWO[:-9], "b")
    for _ in "cold", "cached":
        a, b = landing.describe()
        assert a == LandingFile(
            "a", good.stat().st_size, 2, date(1991, 10, 21), date(2015, 3, 1), {1991, 2015}
        )
        assert "cut short" in b.error


def test_decimals_stay_exact(tmp_path):
    save(tmp_path, '{"v": 12345678901234567890.12}\n{"v": "0.10"}', "a")
    landing = Landing(tmp_path, table("(v decimal(38, 2))"), tmp_path / ".index")
    assert landing.read().rows["v"].to_pylist() == [Decimal("12345678901234567890.12"), Decimal("0.1")]


def test_one_file_does_not_decide_the_date_order_of_another(landing):
    save(landing.folder, response("13/01/2015"), "a")
    save(landing.folder, response("01/02/2015"), "b")
    with pytest.raises(InputError, match=r"b, line 1.*day or its month first. Write dates year first"):
        landing.read()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", " is empty"),
        (TWO[:-9], ", line 1.*cut short"),
        ("<html>", ", line 1, character 1: not valid JSON"),
        (f"{TWO}\nnull", ", line 2: expected a JSON object"),
        (
            response("2015-01-05", "soon", indent=1),
            ", line 12, data, item 2, tradeDate: 'soon' is not a date",
        ),
        (TWO.replace("1.5", "1e999"), ".*too large"),
        (TWO.replace('"price"', '"lots"'), ".*'lots' has two values"),
        (TWO.replace("001", "\\ud83d"), ".*half of a Unicode"),
        ('{"data": {"secID": "a"}}', ".*is not a list"),
        (TWO.replace("001", "深").encode("gbk"), ", line 1: this is not UTF-8"),
        pytest.param('{"x":' * 5000 + "1" + "}" * 5000, " is nested too deeply", id="deep"),
    ],
)
def test_a_bad_file_is_named(landing, content, message):
    save(landing.folder, TWO, "a.json")
    path = save(landing.folder, content, "b.json")
    for attempt in (landing.read, landing.read, lambda: check_landing_file(path, QUOTES, ReadOptions())):
        with pytest.raises(InputError, match=f"^b.json{message}"):
            attempt()


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("_a.json", TWO, "ignores names"),
        ("a.json", '{"id": 1}', "has id, but t expects the keys retCode, data"),
        (
            "a.json",
            f"{TWO}\n{response('2015-01-05', None)}",
            "line 2, data, item 2, tradeDate: it is missing",
        ),
        ("a.json", TWO.replace("001", " "), "data, item 1, secID: it is missing"),
    ],
)
def test_files_that_a_load_refuses(tmp_path, name, content, message):
    with pytest.raises(InputError, match=f"^{name}.*{message}"):
        check_landing_file(save(tmp_path, content, name), QUOTES, ReadOptions())


def test_a_response_without_data_may_land(tmp_path):
    file = check_landing_file(save(tmp_path, '{"retCode": -1, "why": ""}', "a.json"), QUOTES, ReadOptions())
    assert (tuples(file), file.notes) == ([(-1, None)], ["a.json: left out keys that t lacks: why."])


def test_a_file_that_is_read_often_is_parsed_only_when_it_or_its_copy_changes(ws, monkeypatch):
    def deliver(name, close):
        quotes = [quote(f"s{n}", "2015-01-05", close, extra=1) for n in range(1000)]
        return ws.write(f"landing/equd/{name}", json.dumps({"data": quotes}))

    def read():
        parsed.clear()
        files = landing_reader(ws.project(), ws.project().table(RESPONSES)).read()
        assert "data.extra" in files.notes[0]
        return [row[0]["closePrice"] for row in files.rows["data"].to_pylist()], sorted(parsed)

    parsed, parse = [], json_files.read
    monkeypatch.setattr(
        json_files, "read", lambda paths, t: parsed.extend(p.name for p in paths) or parse(paths, t)
    )
    first = deliver("a.json", 1)
    deliver("b.json", 2)
    assert [read(), read(), read()] == [([1, 2], ["a.json", "b.json"])] * 2 + [([1, 2], [])]
    deliver("b.json", 3)
    assert read() == ([1, 3], ["b.json"])
    [copy] = ws.root.glob(".sqlkit/cache/*.rows/*")
    copy.write_bytes(copy.read_bytes().replace(b"s999", b"s000"))
    assert read() == ([1, 3], ["a.json", "b.json"])
    first.unlink()
    assert read() == ([3], []) and not copy.exists()
