"""Files that other programs export: their NULL markers, quotes, footers and date formats."""

import json
import random
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from sqlkit.cli import main
from sqlkit.errors import InputError
from sqlkit.output.exports import csv_download, csv_lines
from sqlkit.readers import ReadOptions, check_landing_file
from tests.readers.support import ORDERS, STAFF, column, load, parquet, save, table, tuples, workbook

ITEMS = table("(n int, s string) stored as orc")
NAMED = table("(s string, n int) stored as orc")
DAY = date(2019, 7, 26)


@pytest.mark.parametrize(
    "marker", ["None", "--", "-", "NA", "n/a", "#N/A", "NULL", "nan", "..", "—", "无", ":"]
)
def test_a_null_marker_in_a_number_column_is_null_in_text_too(tmp_path, marker):
    file = load(tmp_path, f"n,s\n1,{marker}\n {marker},a\n", ITEMS)
    assert tuples(file) == [(1, None), (None, "a")]
    assert f"in s, read '{marker}' as NULL too" in file.notes[1]
    assert tuples(load(tmp_path, f"n,s\n1,{marker}\n,a\n", ITEMS)) == [(1, marker), (None, "a")]


@pytest.mark.parametrize("kind", ["double", "decimal(9,2)", "date", "timestamp", "boolean"])
def test_markers_in_each_type(tmp_path, kind):
    assert column(tmp_path, kind, ["None", "--", "N/A"]) == [None] * 3


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("f.xlsx", workbook(S=[["n", "s"], [1, "--"], ["--", "a"]])),
        ("f.json", '[{"n": 1, "s": "N/A"}, {"n": "N/A", "s": "a"}]'),
        ("f.parquet", parquet(n=["1", "None"], s=["None", "a"])),
        ("f.txt", "1\x01NULL\nNULL\x01a\n"),
    ],
    ids=range(4),
)
def test_markers_in_each_format(tmp_path, name, content):
    assert tuples(load(tmp_path, content, ITEMS, name)) == [(1, None), (None, "a")]


def test_the_option_says_what_means_null(tmp_path):
    content = "n,s\nNA,NA\n-999,gone\n"
    assert tuples(load(tmp_path, content, ITEMS, null=("",))) == [(None, "NA"), (-999, "gone")]
    assert tuples(load(tmp_path, content, ITEMS, null=("-999", "gone"))) == [(None, "NA"), (None, None)]
    assert "'NA' is text" in load(tmp_path, "n,s\n1,NA\n", ITEMS).notes[0]
    assert column(tmp_path, "int", ["(1)", " -  "], null=("-",)) == [-1, None]
    errors = workbook(S=[["n", "s"], ["#N/A", "a"]])
    assert tuples(load(tmp_path, errors, ITEMS, null=("#N/A",))) == [(None, "a")]
    assert tuples(load(tmp_path, parquet(n=[1, -999]), ITEMS, null=("-999",))) == [(1, None), (None, None)]


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ('n,s\n1,""\n2,\n', ["", None]),
        ('n,s,,\n1,"",,\n2,,,\n', ["", None]),
        ('n,s\n1,"a,"",b"\n2,""\n', ['a,",b', ""]),
        ('n,s\n1,""\n"",a\n', [None, "a"]),
        ('"n","s"\n1,""\n"",""\n2,"\\N"\n', [None, None]),
        ('"n","s"\nNA,"NA"\n2,NA\n3,""\n', ["NA", None, ""]),
        ('"n","s"\n"NULL","NULL"\n', [None]),
    ],
)
def test_quotes_distinguish_text_from_null_if_the_file_uses_them_so(tmp_path, content, texts):
    assert load(tmp_path, content, ITEMS).rows["s"].to_pylist() == texts


def test_our_own_csv_loads_back(tmp_path):
    rng = random.Random(3)
    texts = [None, "", " ", "NULL", "NA", "\\N", '"', '""', ',"",', "a\nb", '"NULL"', "-", "王"]
    kinds = table("(n int, s string, t string, x double, l array<string>) stored as orc")
    for count in (1, 2, 3, 60):
        rows = [
            (
                n,
                *rng.choices(texts, k=2),
                rng.choice([None, 0.1]),
                rng.choice([None, [], ["", None]]),
            )
            for n in range(count)
        ]
        written = pa.table(list(zip(*rows, strict=True)), kinds.schema)
        assert tuples(load(tmp_path, "\r\n".join(csv_lines(written)), kinds)) == rows


def test_a_download_loads_back_without_its_guards(tmp_path):
    texts = ["+86 138", "=1+1", "@me", "-x", "-12.50", "'tis", "plain", ""]
    file = load(tmp_path, csv_download(pa.table({"n": range(len(texts)), "s": texts})), ITEMS)
    assert file.rows["s"].to_pylist() == texts and "keeps a cell text" in file.notes[0]
    # If one formula has no guard, then the apostrophes are not guards.
    assert tuples(load(tmp_path, "n,s\n1,'+1\n2,=a\n", ITEMS)) == [(1, "'+1"), (2, "=a")]
    assert tuples(load(tmp_path, "n,s\n1,'+'\n", ITEMS)) == [(1, "'+'")]


def test_the_command_line_and_the_api_take_the_options(ws, tmp_path):
    ws.write("tables/stamps.sql", "create table stamps (s string, day date) stored as orc")
    path = save(tmp_path, 'a,b\ns,day\n"x,2019-07-25T16:00Z\ngone,gone\nend\n', "f.csv")
    rows = [{"s": '"x', "day": DAY}, {"s": None, "day": None}]
    flags = "--header-line 2 --skip-footer 1 --null gone --no-quotes --time-zone Asia/Shanghai"
    with pytest.raises(SystemExit, match="0"):
        main(["-w", str(ws.root), "load", "stamps", str(path), *flags.split()])
    options = {"header_line": 2, "skip_footer": 1, "null": "gone", "quotes": False}
    ws.load("stamps", path, append=True, time_zone="Asia/Shanghai", **options)
    assert ws.sql("select * from stamps order by s desc").to_pylist() == [rows[0]] * 2 + [rows[1]] * 2


@pytest.mark.parametrize("delimiter", "\t|")
def test_a_stray_quote_does_not_join_rows(tmp_path, delimiter):
    content = 'n,s\n1,"Deluxe lamp\n2,chair\n3,screen 24"\n4,desk\n'.replace(",", delimiter)
    with pytest.raises(InputError, match=r"line 2: a quote makes one cell.*--no-quotes.*--quotes"):
        load(tmp_path, content, ITEMS)
    assert tuples(load(tmp_path, content, ITEMS, quotes=False)) == [
        (1, '"Deluxe lamp'),
        (2, "chair"),
        (3, 'screen 24"'),
        (4, "desk"),
    ]
    assert [row[0] for row in tuples(load(tmp_path, content, ITEMS, quotes=True))] == [1, 4]


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ('n\ts\n1\t"Deluxe" lamp\n', ['"Deluxe" lamp']),
        ('n\ts\n1\t"Help!"\n2\tscreen 24"\n', ['"Help!"', 'screen 24"']),
        ('n\ts\n1\t"open\n2\tb\n', ['"open', "b"]),
        ('n\ts\n1\t"two\nlines"\n2\t"24"""\n', ["two\nlines", '24"']),
        ('n,s\n"1"\t,"a" \n', ["a"]),
        ("n,s\n1,'007\n2,'010\nSource: HR\n", ["007", "010"]),
    ],
)
def test_quotes_are_text_where_no_program_would_quote_so(tmp_path, content, texts):
    assert load(tmp_path, content, ITEMS).rows["s"].to_pylist() == texts


@pytest.mark.parametrize(
    "footer",
    [
        "数据来源:样例",
        "#数据来源:样例",
        "Source: HR,",
        '\n"Generated by Reports, 2019-07-26"',
        "(2 rows)",
        "Page 1 of 1,",
        "Data from database: Indicators,\nLast Updated: 07/26/2019,",
        "2 rows selected (0.1 seconds)",
        "--------\n共2笔记录\n已收入:1笔,0.00元,x\n1. 本明细仅供对账使用",
        "制表人：张三,审核：李四",
        "Total,3",
        "合计,3\nSource: HR",
    ],
)
def test_a_footer_is_skipped_and_reported(tmp_path, footer):
    file = load(tmp_path, f"s,n\na,1\nb,2\n{footer}\n", NAMED)
    assert tuples(file) == [("a", 1), ("b", 2)]
    assert "skipped the" in file.notes[0]


@pytest.mark.parametrize("footer", ["All figures are provisional", "Total,", "人民币合计"])
def test_words_below_a_column_of_numbers_are_a_footer(tmp_path, footer):
    assert tuples(load(tmp_path, f"n,s\n1,a\n2,b\n{footer}\n", ITEMS)) == [(1, "a"), (2, "b")]


def test_totals_on_top_and_a_workbooks_footer(tmp_path):
    rows = [["s", "n"], ["合计", 3], ["a", 1], ["b", 2], [], ["Note: in thousands"]]
    assert tuples(load(tmp_path, workbook(S=rows), NAMED)) == [("a", 1), ("b", 2)]
    with pytest.raises(InputError, match="line 4, column n"):
        load(tmp_path, "n,s\nTotal,\n1,a\n1.5,b\n", ITEMS)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("a,1\nb", "line 3: 'b' has 1 field.*--skip-footer 1"),
        ("1,1\n2", "line 3: '2' has 1 field"),
        ("a,1\nSource: HR\nb,2", "line 3: 'Source: HR' has 1 field"),
        ("Alien,1\nStar Wars: A New Hope,", "line 3: .* could be a footer.*--skip-footer 1.*--skip-footer 0"),
        ("Note: milk,1\nNote: eggs,", "line 3: .* could be a footer"),
        ("a,1\nb,2\nc,4\n,7", "line 5: this row adds up.*--skip-footer 1"),
        ("a,1\nb,2\nc,4\nAll,7", "line 5: this row adds up.*--skip-footer 1"),
        ("a,1\nb,2\nc,4\nTotal (3 shops),7", "line 5: this row adds up.*--skip-footer 1"),
        ("---+---\na,1", "line 2: .* drawn for the screen"),
    ],
)
def test_what_could_be_a_row_is_never_skipped(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, f"s,n\n{rows}\n", NAMED)


@pytest.mark.parametrize("below", [",7\nSource: HR", "EOF\nSource: HR\n(3 rows)"])
def test_the_advised_skip_footer_makes_the_file_load(tmp_path, below):
    content = f"s,n\na,1\nb,2\nc,4\n{below}\n"
    with pytest.raises(InputError, match=f"give --skip-footer {(count := len(below.splitlines()))}"):
        load(tmp_path, content, NAMED)
    assert tuples(load(tmp_path, content, NAMED, skip_footer=count)) == [("a", 1), ("b", 2), ("c", 4)]


def test_options_say_where_the_rows_start_and_end(tmp_path):
    content = "Shop,North\ns,n\na,1\nb,2\nTotal,3\n"
    with pytest.raises(InputError, match="--header-line 2"):
        load(tmp_path, content, NAMED)
    assert tuples(load(tmp_path, content, NAMED, header_line=2, skip_footer=0))[-1] == ("Total", 3)
    assert tuples(load(tmp_path, content + "end\n", NAMED, header_line=2, skip_footer=3)) == [("a", 1)]
    with pytest.raises(InputError, match="line 1 does not name the columns"):
        load(tmp_path, content, NAMED, header_line=1)
    with pytest.raises(InputError, match="only 3 rows"):
        load(tmp_path, content, NAMED, header_line=2, skip_footer=4)


@pytest.mark.parametrize(
    "top", ["# made by me, today\nn,s", "Account:,7\nn,s", "# n,s", "n,s\n万元,-", "Title\n  n\t  s"]
)
def test_titles_comments_and_units_are_skipped(tmp_path, top):
    assert tuples(load(tmp_path, f"{top}\n1,a\n", ITEMS)) == [(1, "a")]


@pytest.mark.parametrize(
    "stamp",
    [
        "2019-07-26 00:00:00-04:00",
        "2019-07-26T00:00:00.000+0800",
        "2019-07-26T00:00+08:00[Asia/Shanghai]",
        "2019-07-26 00:00:00 +0800 CST",
        "2019-07-26 00:00:00 CST",
        "2019-07-26 00:00:00 CET",
        "2019-07-26 00:00:00.000 America/New_York",
        "2019-07-26+08:00",
        "2019-07-26-00.00.00.000000",
        "Fri Jul 26 00:00:00 CST 2019",
        "Fri Jul 26 2019 00:00:00 GMT+0800 (China Standard Time)",
        "26-JUL-2019 12.00.00.000000 AM",
        "26JUL2019",
        "26JUL2019:00:00:00",
    ],
)
def test_a_local_midnight_is_its_date(tmp_path, stamp):
    winter = "2019-01-02 00:00:00-05:00"
    assert column(tmp_path, "date", [winter, stamp]) == [date(2019, 1, 2), DAY]
    partitions = load(tmp_path, f"id,ds\n1,{winter}\n2,{stamp}\n", STAFF).rows["ds"]
    assert partitions.to_pylist() == ["20190102", "20190726"]


@pytest.mark.parametrize("stamp", ["2019-07-25T16:00:00.000Z", "1564070400", "1564070400000"])
def test_a_midnight_in_utc_needs_its_zone(tmp_path, stamp):
    with pytest.raises(InputError, match="--time-zone"):
        column(tmp_path, "date", [stamp])
    assert column(tmp_path, "date", [stamp], time_zone="Asia/Shanghai") == [DAY]


def test_a_time_zone_converts_different_offsets(tmp_path):
    cells = ["2019-07-26T10:00:00.5Z", "Fri Jul 26 2019 10:00:00 GMT+0800 (CST)", "2019-07-26 10:00"]
    assert column(tmp_path, "timestamp", cells, time_zone="Europe/Berlin") == [
        datetime(2019, 7, 26, 12, 0, 0, 500000),
        datetime(2019, 7, 26, 4),
        datetime(2019, 7, 26, 10),
    ]
    regions = ["2019-07-26 10:00:00.000 America/New_York", "2019-01-02 10:00:00.000 America/New_York"]
    assert [each.hour for each in column(tmp_path, "timestamp", regions, time_zone="UTC")] == [14, 15]
    stored = parquet(day=pa.array([datetime(2019, 7, 25, 16)], pa.timestamp("ms", "UTC")))
    assert tuples(load(tmp_path, stored, ORDERS, time_zone="Asia/Shanghai"))[0][3] == DAY
    with pytest.raises(InputError, match="--time-zone: 'Mars' is not known"):
        ReadOptions(time_zone="Mars")


@pytest.mark.parametrize(
    ("value", "expected"),
    [(100.1 - 100, "0.10"), (1e6 + 0.1 - 1e6, "0.10"), (0.1 + 0.2 - 0.3, "0"), (-4.35 * 100, "-435")],
)
def test_a_floats_noise_is_rounded_off(tmp_path, value, expected):
    for content in (workbook(S=[["amount"], [value]]), f"amount\n{value!r}\n", parquet(amount=[value])):
        assert tuples(load(tmp_path, content, ORDERS))[0][1] == Decimal(expected)


def test_noise_with_an_exponent(tmp_path):
    assert column(tmp_path, "decimal(9,2)", ["7.0000000000000007E-2"]) == [Decimal("0.07")]


@pytest.mark.parametrize("value", [0.125, 1 / 3, 0.100000001, 1e-12, 12345678901.239])
def test_real_digits_are_not_rounded_off(tmp_path, value):
    with pytest.raises(InputError, match="more decimal places"):
        load(tmp_path, workbook(S=[["amount"], [value]]), ORDERS)


@pytest.mark.parametrize("kind", ["array<string>", "map<string,string>", "struct<a:string>"])
def test_text_in_json_is_no_collection(tmp_path, kind):
    content, target = '{"v": null}\n{"v": "oops"}', table(f"(v {kind}) stored as orc")
    with pytest.raises(InputError, match="line 2, column v: 'oops' is not"):
        load(tmp_path, content, target, "f.json")
    landing = table(f"(v {kind}) stored as jsonfile")
    with pytest.raises(InputError, match="line 2, v: 'oops' is not"):
        check_landing_file(save(tmp_path, content, "f.json"), landing, ReadOptions())
    with pytest.raises(InputError, match="item 1: 'oops' is not"):
        column(tmp_path, f"array<{kind}>", [json.dumps(["oops"])])
