"""Declared checks and sign-offs hold on every engine."""

import pytest

from tests.engines.support import DAILY
from tests.qa.shop import rewrite
from tests.support import refusal

CHECKS = """
[block]
not_null = "note"
unique = "id"
range.id = { min = 1 }
accepted.note = ["a", "it's"]
references.id = "own.plain.id"
"""


@pytest.mark.large
def test_checks_guard_a_table_and_a_sign_off_sees_another_writer(own, tmp_path):
    own.write(f"checks/{DAILY}.toml", CHECKS)
    own.load_rows("own.plain", [{"id": n} for n in range(3)])
    own.load_rows(DAILY, sound := [{"id": 1, "note": "it's", "dt": "d1"}, {"id": 2, "note": "a", "dt": "d2"}])
    bad = [{"id": id, "note": note, "dt": "d2"} for id, note in ((0, "a"), (1, None), (9, "b"))]
    expected = {"not_null:note", "unique:id", "range:id", "accepted:note", "references:id"}
    assert own.findings(refusal(own.load_rows, DAILY, bad)).keys() == expected

    own.sign(DAILY)
    assert "was signed off" in refusal(own.load_rows, DAILY, [{**sound[1], "note": "it's"}]).message
    rewrite(own, DAILY, [sound[0], *bad])
    assert own.signoffs(DAILY)[0]["changed"] == ["d2"]
    results = own.check(DAILY, report=tmp_path / "qa.html")
    assert {each["check"] for each in results if each["status"] == "blocking"} == {
        *expected,
        "signed_rows_unchanged",
    }


@pytest.mark.large
def test_300_columns_are_loaded_signed_and_watched(blank):
    kinds = {"int": int, "string": str, "double": float}
    types = {f"c{n}": list(kinds)[n % 3] for n in range(300)}
    listed = ", ".join(f"{name} {kind}" for name, kind in types.items())
    blank.keep_only().write(
        "tables/own.sql", f"create table own.wide ({listed}) partitioned by (dt string) stored as orc"
    )
    rows = [{"dt": f"d{n}", **{name: kinds[kind](n) for name, kind in types.items()}} for n in range(2)]
    blank.ready().load_rows("own.wide", rows)
    blank.sign("own.wide")
    rewrite(blank, "own.wide", [rows[0], {**rows[1], "c299": 7.0}])
    assert blank.signoffs("own.wide")[0]["changed"] == ["d1"]
