"""A profile gives the same figures on every engine."""

from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal

import pytest

from sqlkit.masking import MASK
from sqlkit.qa import profile as profiling
from sqlkit.qa.findings import list_findings
from sqlkit.sql.analysis.sources import table_references
from tests.engines.support import CLUSTERS
from tests.qa.shop import rewrite

TABLE, DAYS = "own.kinds", ["2021-08-01", "2021-08-02"]
DDL = """
create table own.kinds (
    n int, amount decimal(38, 2), rate double, city string, phone string, paid boolean, born date,
    seen timestamp, tags array<string>, unused string, same bigint
) partitioned by (dt string) stored as orc tblproperties ('sqlkit.sensitive.columns' = 'phone')
"""
CELLS = {
    "n": [-2, 0, 0, 1, 1, None],
    "amount": [Decimal(text) for text in ("0", "0.01", "8", "8", "15.99", "16")],
    "rate": [0.5, float("nan"), float("inf"), 1.5, None, None],
    "city": ["北京", "北京", "北京\u3000", "it's", "IT'S", ""],
    "phone": ["13800000001", "13800000001", "13800000001 ", "13900000002", None, None],
    "paid": [True, True, True, False, None, None],
    "born": [date(1969, 12, 31), date(1970, 1, 2), *[None] * 4],
    "seen": [datetime(2021, 8, 1, 23, 59, 59), datetime(2021, 8, 2), datetime(2021, 8, 2, 9), *[None] * 3],
    "tags": [["a"], [], [], None, None, None],
    "unused": [None] * 6,
    "same": [9007199254740993] * 6,
    "dt": [DAYS[0]] * 2 + [DAYS[1]] * 4,
}


@pytest.fixture
def kinds(blank):
    blank.keep_only().write("tables/own.sql", DDL)
    rewrite(
        blank.ready(),
        TABLE,
        [dict(zip(CELLS, row, strict=True)) for row in zip(*CELLS.values(), strict=True)],
    )
    return blank


def facts(columns, *names):
    return {column["column"]: tuple(column[name] for name in names) for column in columns}


@pytest.mark.essential
def test_the_figures_of_each_type(kinds):
    found = kinds.profile(TABLE)
    assert facts(found, "null_share", "empty_share", "zero_share", "distinct", "min", "max", "flags") == {
        "n": (1 / 6, None, 2 / 6, 3, -2, 1, []),
        "amount": (0, None, 1 / 6, 5, 0, 16, []),
        "rate": (2 / 6, None, 0, 4, 0.5, 1.5, ["NaN or infinite"]),
        "city": (0, 1 / 6, None, 5, "", "北京\u3000", ["spellings"]),
        "phone": (2 / 6, 0, None, 3, MASK, MASK, ["spellings"]),
        "paid": (2 / 6, None, None, 2, False, True, []),
        "born": (4 / 6, None, None, 2, *CELLS["born"][:2], []),
        "seen": (3 / 6, None, None, 3, CELLS["seen"][0], CELLS["seen"][2], []),
        "tags": (3 / 6, 2 / 6, None, None, None, None, []),
        "unused": (1, 0, None, 0, None, None, ["all NULL"]),
        "same": (0, None, 0, 1, 9007199254740993, 9007199254740993, ["constant"]),
        "dt": (0, 0, None, 2, *DAYS, []),
    }
    assert {column["distinct_is"] for column in found} == {"exact", None}
    assert {column["column"]: column["histogram"] for column in found if column["histogram"]} == {
        "n": [1, 0, 2, 2],
        "amount": [2, *[0] * 7, 2, *[0] * 6, 2],
        "rate": [1, *[0] * 14, 1],
        "born": [1, 0, 1],
        "seen": [1, 2],
        "same": [6],
    }
    top = facts(found, "top")
    assert top["city"][0][0] == {"value": "北京", "rows": 2}
    assert top["paid"] == ([{"value": "true", "rows": 3}, {"value": "false", "rows": 1}],)
    assert "1380" not in repr(found)


def test_findings_name_their_rows_and_no_sensitive_value(kinds):
    queries, table_range = [], kinds.table_range(TABLE)
    found = list_findings(
        replace(table_range, fetch=lambda query: queries.append(query.sql()) or kinds.fetch(query))
    )
    by_column = {each.columns[0]: each for each in found}
    assert {name: each.check for name, each in by_column.items()} == {
        "unused": "all_null",
        "rate": "not_finite",
        "city": "spellings",
        "phone": "spellings",
        "same": "constant",
    }
    assert sorted(kinds.fetch(by_column["city"].rows)["city"].to_pylist()) == ["it's", "北京\u3000"]
    assert by_column["city"].partitions == [DAYS[1]]
    assert [kinds.fetch(by_column[name].rows).num_rows for name in ("rate", "phone")] == [2, 1]
    assert "1380" not in repr([queries, [(each.message, each.rows.sql()) for each in found]])


def test_a_large_table_says_what_is_estimated_or_sampled(own, monkeypatch):
    for name, limit in {"EXACT_CELLS": 100, "FEW_VALUES": 50, "SAMPLE_ROWS": 200}.items():
        monkeypatch.setattr(profiling, name, limit)
    rewrite(own, "own.daily", [{"id": n, "note": f"n{n}", "dt": DAYS[n == 0]} for n in range(1000)])
    id, note, day = own.profile("own.daily")
    rough, least = ("at least", 100) if own.server.engine == "hive" else ("estimate", 600)
    assert (id["distinct_is"], note["distinct_is"], note["top_sample"]) == (rough, rough, 0.2)
    assert least < id["distinct"] <= 1000 and least < note["distinct"] <= 1000
    assert sum(id["histogram"]) == 1000
    # A sample would miss the one row of the second day.
    assert (day["distinct"], day["distinct_is"], day["top_sample"]) == (2, "exact", 1)


@pytest.mark.large
def test_300_columns_take_no_more_queries_than_three(blank):
    values = {"int": int, "string": str, "double": float}
    blank.keep_only()
    counts = []
    for width in (3, 300):
        types = {f"c{n}": list(values)[n % 3] for n in range(width)}
        listed = ", ".join(f"{name} {kind}" for name, kind in types.items())
        blank.write(
            f"tables/{width}.sql",
            f"create table own.w{width} ({listed}) partitioned by (dt string) stored as orc",
        )
        rows = [
            {"dt": DAYS[0], **{name: values[kind](n % (int(name[1:]) + 2)) for name, kind in types.items()}}
            for n in range(9)
        ]
        rewrite(blank.ready(), f"own.w{width}", rows)
        queries = []
        table_range = replace(
            blank.table_range(f"own.w{width}"),
            fetch=lambda q, queries=queries: queries.append(q) or blank.fetch(q),
        )
        columns = profiling.profile(table_range).columns[:-1]
        assert [each.distinct for each in columns] == [min(n + 2, 9) for n in range(width)]
        assert list_findings(table_range) == []
        counts.append([len(list(table_references(query))) for query in queries])
    assert counts[0] == counts[1]


@pytest.mark.only(*CLUSTERS)
def test_a_table_that_the_workspace_does_not_define(own):
    days = [f"202108{day:02}" for day in range(1, 11) if day != 4]
    rewrite(own, "own.daily", [{"id": n, "note": f"{day} {n}", "dt": day} for day in days for n in range(5)])
    (own.root / "tables/own.sql").unlink()
    assert own.profile("own.daily", start="20210810")[0]["rows"] == 5
    assert [each.message for each in list_findings(own.table_range("own.daily"))] == ["20210804 has no rows."]
