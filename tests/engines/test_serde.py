"""Files with edge cases give the same rows on a real Hive and in sqlkit's readers."""

import random
import re
from datetime import date

import pyarrow as pa
import pytest

from sqlkit.readers import read_hive_files
from sqlkit.sql.ddl import create_text, parse_tables
from tests.hive_files import alike, printed

pytestmark = pytest.mark.only("hive2")
LINES = 3000
NUMBERS = [*"0159.-+eE dfx", "00", "127", "128", "32768", "2147483647", "922337203685477580", ".995", "99"]
NUMBERS += ["NaN", "Infinity", "0x1", "p2", "\\N", "e-4", "e38", "9" * 19, "\t"]
MARKED = [*"ab12,,;;::||  \\\\", "\\N", "\x04", "\x05", "\x06", "é", "n", "r"]
MARKS = "fields terminated by '|' {} collection items terminated by ',' map keys terminated by ':'"
NESTED = "a array<string>, m map<string,int>, s struct<x:int,y:array<string>>, k map<int,array<string>>"


def jumble(pieces, max_pieces):
    return lambda rng: "".join(rng.choices(pieces, k=rng.randint(0, max_pieces)))


def repeated(make, times):
    return lambda rng: "\x01".join([make(rng)] * times)


def one_of_each(*choices):
    return lambda rng: "".join(rng.choice(c[:2] if rng.random() < 0.7 else c) for c in choices)


DAY = (
    ["2019", "2020", "1900", "1700", "19", "+019", "02019", " 2019", "-2019"],
    ["-", "-", "/"],
    ["02", "12", "7", "+7", "13", "0", "007", ""],
    ["-", "-", "--"],
    ["28", "01", "5", "29", "31", "32", "0", "+5", "5 ", "005"],
)
TIME = (
    [" ", " ", "T", "  "],
    ["00", "23", "24", "1", "-1", "+1", "100", ""],
    [":"],
    ["00", "59", "60", "-5", "7"],
    [":", ":", ""],
    ["00", "59", "61", "1", "-1", ""],
    ["", ".5", ".", ".123456", ".123456789", ".1234567890", ".000", ".+5", " ", "Z", ".5 "],
)
FILES = {
    "numbers": (
        "(a tinyint, b smallint, c int, d bigint, e float, f double, g decimal(5,2), h decimal(38,0), "
        "i decimal(38,37), j decimal(2,2))",
        repeated(jumble(NUMBERS, 4), 10),
    ),
    "dates": ("(d date)", one_of_each(*DAY)),
    "times": ("(t timestamp)", one_of_each(*DAY, *TIME)),
    "texts": (
        "(a char(3), b varchar(3), c boolean, d binary)",
        repeated(jumble([*"aQ=  +/-_é😀", "true", "FALSE", "\\N", "QUJD"], 5), 4),
    ),
    "nested": (f"({NESTED}) row format delimited {MARKS.format('')}", jumble(MARKED, 30)),
    "escaped": (
        f"(t string, i int, {NESTED}) row format delimited " + MARKS.format(r"escaped by '\\'"),
        jumble(MARKED, 40),
    ),
    "no_null_mark": (
        f"({NESTED}) row format delimited {MARKS.format('')} null defined as ''",
        jumble(MARKED, 20),
    ),
    "last_takes_rest": (
        f"(s struct<a:string,b:string>, t string) row format delimited {MARKS.format('')} "
        "tblproperties ('serialization.last.column.takes.rest'='true')",
        jumble(MARKED, 12),
    ),
    "unions": (
        f"(u uniontype<int,string,array<string>>) row format delimited {MARKS.format('')}",
        lambda rng: rng.choice(["0,", "1,", "2,"]) + jumble(MARKED, 5)(rng),
    ),
    "numbered_delimiters": (
        "(a string, b array<string>) row format delimited fields terminated by '44' "
        "collection items terminated by '59x' "
        "tblproperties ('skip.header.line.count'='2', 'skip.footer.line.count'='3')",
        jumble([*"ab4459;,,", "\r", "\r\n"], 8),
    ),
}


def is_impossible(line):
    day = re.match(r"\s*\+?(\d+)-\+?(\d+)-\+?(\d+)", line)
    try:
        return bool(day) and not date(*map(int, day.groups()))
    except ValueError:
        return True


def as_printed(sent, kind):
    if sent is None or isinstance(sent, bool):
        return {None: "NULL", True: "true", False: "false"}[sent]
    if isinstance(sent, float | bytes):
        return printed(pa.table([pa.array([sent], kind)], ["value"]))[0][0]
    if pa.types.is_decimal(kind):
        return printed(pa.table([pa.array([sent]).cast(kind)], ["value"]))[0][0]
    return str(sent)


@pytest.mark.parametrize("name", FILES)
def test_a_file_gives_hives_rows(blank, tmp_path, name):
    ddl, make = FILES[name]
    rng = random.Random(name)
    lines = list(dict.fromkeys(make(rng) for _ in range(LINES)))
    if name in ("dates", "times"):
        # Hive rolls these over. Nanoseconds leave room for only some centuries.
        lines = [
            line for line in lines if not is_impossible(line) and (name == "dates" or "+019" not in line)
        ]
    (folder := tmp_path / "files").mkdir()
    (folder / "data").write_bytes("\n".join(lines).encode())
    ddl = re.sub(r"(?= tblproperties|\Z)", f" location '{folder.as_uri()}'", ddl, count=1)
    (table,) = parse_tables(f"create external table t {ddl}", name)
    # The client would cut a timestamp to microseconds.
    outputs = "cast(t as string)" if name == "times" else "*"
    theirs = blank.admin(create_text(table), f"select {outputs} from t")
    rows = read_hive_files([folder], table).rows
    kinds, ours = rows.schema.types, printed(rows, table)
    assert len(ours) == len(theirs) > 300
    differences = [
        (line, column, mine, hives)
        for line, our_row, their_row in zip([*lines, *[""] * len(ours)], ours, theirs, strict=False)
        for column, kind, mine, sent in zip(table.names, kinds, our_row, their_row, strict=True)
        if alike(mine, kind) != alike(hives := as_printed(sent, kind), kind)
    ]
    assert not differences, "\n".join([f"{len(differences)} differ", *map(str, differences[:25])])
