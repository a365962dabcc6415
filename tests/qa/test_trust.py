"""Roles, what was not examined, expected findings, and the findings of previews and recent writes."""

import json

import pytest

from sqlkit import cli
from sqlkit.errors import InputError, RefusedError
from sqlkit.qa.findings import inspect_table, list_findings
from sqlkit.qa.run_findings import recent_writes, written_findings
from tests.qa.sales import COLUMNS, day, days, sales
from tests.qa.shop import rewrite
from tests.runs import shapes
from tests.runs.backfills.support import task
from tests.support import DWS

TABLE = "own.sales"


@pytest.fixture
def shop(ws):
    tables = (shapes.ddl(name, COLUMNS, "dt string", "yyyy-MM-dd") for name in ("sales", "copied"))
    shapes.define(ws, *tables)
    return ws


def warnings(ws, table=TABLE):
    return {each["check"]: each["partitions"] for each in ws.check(table) if each["status"] == "warning"}


def test_a_role_is_told_and_can_be_corrected(shop):
    rows = sales(range(10))
    rewrite(shop, TABLE, [{**row, "fee": 1e299} if row["dt"] == day(5) else row for row in rows])
    roles = {each["column"]: each["role"] for each in shop.profile(TABLE)}
    assert list(roles.values()) == ["key", "measure", "measure", "code", "key", "measure", "time"]
    assert [(each.columns, each.partitions) for each in list_findings(shop.table_range(TABLE))] == [
        (("fee",), [day(5)])
    ]
    shop.set_role(TABLE, "FEE", "time")
    assert warnings(shop) == {}
    with pytest.raises(InputError, match="Did you mean measure"):
        shop.set_role(TABLE, "fee", "mesure")

    [path] = (shop.root / ".sqlkit/qa").glob("*/*.json")
    path.write_text(json.dumps({**json.loads(path.read_text()), "format": 2}))
    with pytest.raises(RefusedError, match="from a newer sqlkit"):
        shop.set_role(TABLE, "fee", None)


def test_what_was_not_examined_is_said(ws):
    ws.write("tables/own.sql", "create table own.people (id int, born date, joined date)")
    rewrite(ws, "own.people", [{"id": n} for n in range(9)])
    [note] = [each for each in ws.check("own.people") if each["check"] == "not_examined"]
    assert note["status"] == "note" and note["message"].startswith("No days were compared")


@pytest.mark.large
def test_a_festival_is_expected_every_year_and_downstream_but_a_wrong_unit_is_not(shop):
    def year_of(year):
        return sales(set(range(28)) - {14}, year=year) + sales([14], 100, year)

    rewrite(shop, TABLE, year_of(2021))
    assert warnings(shop) == {"many_rows": [day(14)]}
    with pytest.raises(InputError, match="Say why"):
        shop.expect(TABLE, "many_rows", day(14), reason=" ")
    [mark] = shop.expect(TABLE, "many_rows", day(14), reason="Spring sale", yearly=True)
    assert (mark["start"], mark["end"]) == (day(14), day(14)) and shop.expectations(TABLE) == [mark]
    [note] = shop.check(TABLE)
    assert note["status"] == "note" and note["message"].endswith("Expected every year: Spring sale.")

    task(
        shop,
        "copied",
        "own.copied",
        "select order_id, amount, price, city, ref, fee from own.sales where dt = ${dt}",
    )
    later = [{**row, "fee": row["fee"] * 100} if row["dt"] == day(14, 2022) else row for row in year_of(2022)]
    rewrite(shop, "own.copied", later)
    assert warnings(shop, "own.copied") == {"huge_sum": [day(14, 2022)]}
    shop.unexpect(TABLE, mark["id"])
    assert set(warnings(shop, "own.copied")) == {"huge_sum", "many_rows"}


@pytest.mark.large
def test_a_day_is_missing_only_if_the_source_has_it(shop):
    task(
        shop,
        "copied",
        "own.copied",
        "select order_id, amount, price, city, ref, fee from own.sales where dt = ${dt}",
    )
    rows = sales(set(range(28)) - {5, 6})
    rewrite(shop, TABLE, rows)
    rewrite(shop, "own.copied", [row for row in rows if row["dt"] != day(17)])
    assert warnings(shop) == {"missing_partitions": days(5, 6)}
    assert warnings(shop, "own.copied") == {"missing_partitions": [day(17)]}


@pytest.mark.large
def test_a_preview_warns_and_its_write_is_a_new_finding(shop, capsys):
    rewrite(shop, TABLE, [{**row, "fee": None} if row["dt"] == day(3) else row for row in sales(range(10))])
    preview = shop.load_rows(TABLE, [{**row, "city": "unknown"} for row in sales([10])], dry_run=True)
    message = f"city is 'unknown' in every row on {day(10)}; usually none is."
    with pytest.raises(SystemExit):
        cli.main(["-w", str(shop.root), "show", str(preview.id)])
    assert [line for line in capsys.readouterr().err.splitlines() if "Unusual" in line] == [
        f"Unusual in {TABLE}: {message}"
    ]
    shop.confirm(preview.id)
    [(table, runs)] = recent_writes(shop.ledger, shop.connection).items()
    new = written_findings(shop.project(), shop.engine(), shop.ledger, table, runs, quick=True)
    assert [each.message for each in new.findings] == [message]
    assert set(inspect_table(shop.table_range(TABLE)).flagged) == {"fee", "city"}
    shop.undo(preview.id)
    assert recent_writes(shop.ledger, shop.connection) == {}


@pytest.mark.large
def test_the_demos_marts_have_no_warning(demo):
    assert [warnings(demo, table) for table in (DWS, "dm_sale", "rpt_channel_share")] == [{}] * 3
