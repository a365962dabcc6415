"""While its SQL and its sources are unchanged, noise in a task's last digits is no change."""

import pytest
from sqlglot import exp

from sqlkit.engines.duckdb import DuckDB
from sqlkit.sql import build
from tests.runs.support import DAY, NEXT_DAY, define
from tests.support import bag

SUM = "select dt, id, sum(v) as v from src where dt in (${partitions}) group by dt, id"
COLUMNS, BOTH = "id int, v double", {"start": DAY, "end": NEXT_DAY}


@pytest.fixture
def add_noise(monkeypatch):
    """Make the engine return `v * factor + shift` for the SELECT's v, as another order of its rows might."""
    stage = DuckDB.stage_scratch

    def set_to(factor=1.0, shift=0.0):
        def with_noise(engine, name, query):
            v = exp.cast(build.column("v"), "double") * build.literal(factor) + build.literal(shift)
            stage(engine, name, build.select([*build.columns(["dt", "id"]), build.named(v, "v")], query))

        monkeypatch.setattr(DuckDB, "stage_scratch", with_noise)

    return set_to


def built(ws, target=COLUMNS, settings='key = ["id"]'):
    define(ws, SUM, target, COLUMNS, settings)
    ws.load_text("src", f"id,v,dt\n1,1e9,{DAY}\n2,5,{DAY}\n2,-5,{DAY}\n3,,{DAY}\n1,7.5,{NEXT_DAY}")
    ws.run("t", **BOTH)
    return ws.rows("tgt")


@pytest.mark.parametrize(
    ("target", "settings"), [(COLUMNS, 'key = ["id"]'), (COLUMNS, ""), ("id int, v decimal(38,18)", "")]
)
def test_noise_is_not_a_change_and_the_days_stay_done(ws, add_noise, target, settings):
    before = built(ws, target, settings)
    add_noise(1 + 1e-14, 1e-11)
    run = ws.run("t", **BOTH)
    assert (run.outcomes, ws.findings(run), ws.rows("tgt")) == ({"unchanged": 2}, {}, before)
    assert [day["state"] for day in ws.status("t")] == ["done", "done"]


def test_the_least_change_of_a_source_is_published_and_other_days_keep_their_rows(ws, add_noise):
    built(ws)
    ws.load_text("src", f"id,v,dt\n1,7.500000000001,{NEXT_DAY}")
    add_noise(shift=1e-16)
    run = ws.run("t", **BOTH)
    assert (list(ws.outcomes(run).values()), ws.findings(run)) == (["unchanged", "changed"], {})
    assert ws.rows("tgt") == bag([(1, 1e9, DAY), (2, 0, DAY), (3, None, DAY), (1, 7.500000000001, NEXT_DAY)])
    assert [day["state"] for day in ws.status("t")] == ["done", "done"]


@pytest.mark.parametrize("cause", ["sql", "edit", "adoption"])
def test_a_small_difference_with_a_cause_is_a_change(ws, cause):
    built(ws)
    if cause == "sql":
        ws.edit("tasks/t/select.sql", "sum(v)", "sum(v) + 1e-12")
    else:
        ws.load_text("tgt", f"id,v,dt\n1,7.500000000001,{NEXT_DAY}")
    if cause == "adoption":
        ws.adopt("t", NEXT_DAY)
    run = ws.run("t", NEXT_DAY)
    assert (run.changed, ws.findings(run)) == (1, {})


def test_other_rows_from_the_same_sources_warn_that_the_select_is_not_repeatable(ws, add_noise):
    built(ws)
    add_noise(shift=0.01)
    run = ws.run("t", **BOTH)
    found = ws.findings(run)["not_repeatable"]
    assert (run.changed, found.partitions) == (3, [DAY, NEXT_DAY])
    assert "not repeatable" in found.message
