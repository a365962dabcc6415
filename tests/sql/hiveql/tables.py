"""The tables on which Hive and the other engines are compared."""

import random
from datetime import date, datetime, timedelta
from decimal import Decimal
from itertools import cycle, islice

import pyarrow as pa

EDGE_ROWS = 36


def _parse(read, texts):
    return [None if text == "-" else read(text) for text in texts.split()]


# fmt: off
_EDGES = {
    "y": (pa.int8(), [1, 0, -1, None, 127, -128, 7]),
    "i": (pa.int32(), [1, 0, -1, 7, None, -7, 15, 25, 1250, 20190725, 2**31 - 1, -(2**31), 300]),
    "j": (pa.int32(), [2, 1, 0, -1, 3, None, -3, 5, 12, -40, 4]),
    "b": (pa.int64(), [1, None, 0, -5, 1564012800, 1564012800123, 2**53 + 1, -(2**40), 86399, 7]),
    "f": (pa.float32(), [0.1, 1.5, None, -2.5, 0.0, 1e7, 123456.79, 7.0, 1e-4]),
    "x": (pa.float64(), [0.1, 1.0, None, -2.5, 2.5, 0.0, 1.005, 2.675, 1e7, 1234567.891, 0.001, 9.9e-4,
                         -1e-7, 1 / 3, 7.0, 12345678901.5, -0.4, 0.5, 100.0]),
    "odd": (pa.float64(), [float("nan"), float("inf"), 1.0, -float("inf"), -0.0, None, 1e300, 0.0]),
    "d": (pa.decimal128(10, 2), _parse(Decimal, "1.50 0 - -2.50 0.05 99999999.99 7 -0.45 100 12.35 0.10 "
                                      "1.25 -1 2.50")),
    "e": (pa.decimal128(20, 6), _parse(Decimal, "3 0.000001 -7.125 - 0 12345678901234.567891 1.5 "
                                      "0.333333 8")),
    "w": (pa.decimal128(38, 18), _parse(Decimal, "0.1 - 1.000000000000000005 -12.5 7")),
    "t": (pa.bool_(), [True, False, None, True, False]),
    "s": (pa.string(), [
        "abc", "", None, "Hello World", "  a b  ", "a,b,,c,", "深发展A", "a😀b", "a_c", "50%", "a\\b",
        "it's", "one\ntwo", "end\n", "\ttab\t", "ÀÉß ñ", "a1b22c333", "k1:v1,k2:v2", "a.b|c", "NULL",
        "x", "ABC", ",", "b:1,a:2,c,b:3:4,", "mixed CASE_word-two", "aaa", " ", "a@b.com", "ΟΔΟΣ",
        "a\u3000b\u00a0c", "b",
    ]),
    "p": (pa.string(), ["b", "a", ",", None, "", "发", "aa", "a%", "c", " ", "_"]),
    "n": (pa.string(), [
        "1", "007", None, "", "1.9", "-1.9", " 1", "1 ", "+7", "1e2", "x", "1.", ".5", "-", "1,000",
        "2147483648", "9007199254740993", "1d", "0x10", "1.5", "1.50", "0", "20190725", "300", "1.x",
        "0.005", "-.5", ".", "12abc", "99999999999999999999", "true", "1.0", "7", "1e", "１", "0.1",
    ]),
    "ds": (pa.string(), [
        "2019-07-25", "2019-07-25 10:11:12", None, "", "2020-02-29", "2019-12-31 23:59:59",
        "2019-7-5", "20190725", "2019/07/25", "2019-07-25T10:11:12", "2019-07-25 10:11",
        "2019-07-25 10:11:12.345", "oops", "10:11:12", " 2019-07-25", "2019-07-25 ", "2019-07",
        "2021-01-03", "2018-12-30 00:00:00", "1969-12-31 23:59:59.5", "9999-12-31", "1900-01-01",
        "0001-01-01", "2019-07-25x", "2019-01-31", "2019-7-5 1:2:3", "25-07-2019",
        "2019-07-25 24:00:00", "20190725101112", "2019-07-25 10:11:12.123456789",
        "2019-02-28 12:00:00", "2019-07-25 10:11:12 UTC", "2019年07月25日", "2019-07-25T10:11:12Z",
        "201907", "2019-07-25 10:11:12.0",
    ]),
    "dt": (pa.date32(), _parse(date.fromisoformat, "2019-07-25 2020-02-29 - 2019-12-31 2021-01-03 1969-12-31 "
                              "2019-01-31 2018-12-30 2019-02-28 2024-12-30 1900-01-01")),
    "ts": (pa.timestamp("us"), _parse(datetime.fromisoformat, "2019-07-25T10:11:12 2019-07-25T00:00:00 "
                                     "2020-02-29T23:59:59.999 - 1969-12-31T23:59:59 "
                                     "2019-12-31T12:00:00.000123 2021-03-14T02:30:00 2021-11-07T01:30:00")),
    "js": (pa.string(), [
        '{"a":"x"}', '{"a":1,"b":{"c":[1,2,{"d":"e"}]}}', None, "", "not json", '{"a":null}',
        '{"a":1.50}', '{"a":true, "b": [] }', '{"a":[{"b":1},{"b":[2,3]},{"c":4}]}',
        '[{"a":1},{"a":2}]', '{"A":"upper"}', '{"a":"\\u5f20\\"q\\"\\n"}', '{"a":1e2}',
        '{"a":12345678901234567890123}', '{"a":1,}', "{'a':1}", '{"a":', '{"a":1} x', '{"a":1,"a":2}',
        '{"a":{"z": 1, "y": "é/", "x": 2.0}}', '{"a":""}', '{"a":[1,null,"s"]}', "7", '{"a":NaN}',
        '{"a":0.00001}', '{"a":"info, ]"}', '{"a":[[1,2],[3]]}', '{"a":"x\ty"}', "[1,2]",
        ' {"a":-0.5} ', '{"a":[{"b":"only"}]}', '{"a":[{"b":null}]}', '{"a":"null"}', '{"a":007}',
        '{"a":[]}', '{"a":{}}',
    ]),
    "url": (pa.string(), [
        "http://example.com/a/b.html?x=1&y=two#top", "https://u:p@example.com:8080", None,
        "example.com/a", "", "https://example.com/?y=&x=%20z", "http://example.com?x=1",
        "ftp://example.com/深", "HTTP://Example.com/a", "http://example.com/a#b?x=2",
        "http://example.com/a b", "app://open?x=1", "http://example.com/a?",
    ]),
    "arr": (pa.list_(pa.string()), [["a", "b"], [], None, ["b", None, "a"], [""],
                                    ["深", "Z", "a", "a"], [None]]),
    "nums": (pa.list_(pa.int32()), [[3, 1, 2], None, [], [7, None], [0]]),
    "m": (pa.map_(pa.string(), pa.int32()), [[("a", 1), ("b", 2)], [], None, [("b", None)]]),
    "st": (pa.struct([("city", pa.string()), ("zip", pa.int32())]),
           [{"city": "x", "zip": 1}, None, {"city": None, "zip": 2}]),
}
# fmt: on


def edges():
    """Each column cycles through its values. The cycles differ in length, so many combinations occur."""
    columns = {
        n: pa.array(list(islice(cycle(values), EDGE_ROWS)), kind) for n, (kind, values) in _EDGES.items()
    }
    return pa.table({"id": pa.array(range(EDGE_ROWS), pa.int32()), **columns})


def orders():
    generator, count = random.Random(7), 40

    def random_column(kind, *choices):
        return pa.array([generator.choice(choices) for _ in range(count)], kind)

    times = [datetime(2019, 12, 27) + timedelta(minutes=generator.randrange(12_000)) for _ in range(count)]
    amounts = [None, Decimal(0), *(Decimal(generator.randrange(-500, 90_000)) / 100 for _ in range(12))]
    return pa.table(
        {
            "id": pa.array(range(1, count + 1), pa.int32()),
            "uid": random_column(pa.int64(), 1, 1, 2, 3, 4, 5, 9, None),
            "city": random_column(pa.string(), "Oslo", "Oslo", "Lima", "北京", "", None),
            "channel": random_column(pa.string(), "ios", "web", "android"),
            "amount": random_column(pa.decimal128(10, 2), *amounts),
            "qty": random_column(pa.int32(), 1, 1, 2, 3, 10, 0, None),
            "rate": random_column(pa.float64(), 0.5, 0.25, 1.0, 0.075, None),
            "code": random_column(pa.string(), "1", "02", "3.5", "x", None),
            "tags": random_column(pa.string(), "a,b", "b", "", "c,a,a", None),
            "paid": random_column(pa.bool_(), True, True, False, None),
            "at": pa.array(times, pa.timestamp("us")),
            "dt": [time.date().isoformat() for time in times],
        }
    )


def users():
    return pa.table(
        {
            "uid": pa.array([1, 2, 3, 4, 5, 6, None], pa.int32()),
            "name": ["Ann", "bob", "张三", None, "Eve ", "Fay", "Nobody"],
            "city": ["Oslo", "Lima", "北京", "Oslo", None, "Rome", "Lima"],
            "born": pa.array(
                _parse(date.fromisoformat, "1990-02-28 2000-02-29 - 1985-12-31 1999-01-01 1970-01-01 -")
            ),
            "profile": [
                '{"age":29,"vip":true}',
                '{"age":"19"}',
                None,
                "{}",
                "bad",
                '{"vip":false}',
                '{"age":1.5}',
            ],
        }
    )


TABLES = {"v": edges, "orders": orders, "users": users}
