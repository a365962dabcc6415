"""The states of a zipper's days, and of the facts that join it by date."""

import shutil
import sqlite3
from contextlib import closing

import pytest

from sqlkit.runs.freshness.date_conditions import find_as_of_join
from sqlkit.sql.analysis.partition_dependencies import ANY_PARTITION
from sqlkit.sql.files.sql_file import parse_sql_file
from sqlkit.tasks import read_task
from tests.runs.backfills.shop import AS_OF, DAYS, FACTS, deliver, open_shop, sell, wanted
from tests.runs.backfills.support import built, states, task
from tests.support import Bench, refusal

EDIT = "insert overwrite table tiers select id, 'edited', note, start_date, end_date from tiers"


@pytest.fixture(scope="module")
def shop_folder(tmp_path_factory):
    """Member 1 is gold from the third day on, and buys each day."""
    ws = open_shop(tmp_path_factory.mktemp("shop"))
    deliver(ws, dict(zip(DAYS[:4], ["plain", "plain", "gold", "gold"], strict=True)))
    sell(ws, DAYS[:4])
    ws.run("tiers", DAYS[3])
    ws.run("facts", only="missing", downstream=True)
    return ws.root


@pytest.fixture
def shop(shop_folder, tmp_path):
    return Bench(shutil.copytree(shop_folder, tmp_path / "shop"))


@pytest.mark.large
def test_a_late_change_rebuilds_the_days_that_it_covers_and_no_others(shop):
    deliver(shop, {DAYS[1]: "silver"})
    assert states(shop, "facts") == ["done", "waiting", "waiting", "waiting"]
    preview = shop.run("tiers", DAYS[1], downstream=True, dry_run=True)
    assert built(shop, preview)[1:] == [("facts", {DAYS[1]: "changed"}), ("totals", {"2021-03": "changed"})]
    merge = shop.run("tiers", DAYS[1])
    assert wanted(shop, "facts") == {DAYS[1]: f"The versions of tiers changed for {DAYS[1]}."}
    assert wanted(shop, "totals") == {"2021-03": f"It waits on facts, which is stale in {DAYS[1]}."}
    assert built(shop, shop.run("tiers", DAYS[1], downstream=True))[1] == ("facts", {DAYS[1]: "changed"})
    assert not wanted(shop, "facts")
    shop.undo(merge.id)
    assert states(shop, "facts")[1] == "stale"


def test_a_daily_merge_leaves_history_done(shop):
    deliver(shop, {DAYS[4]: "black"}, note="other")
    assert built(shop, shop.run("tiers", DAYS[4], downstream=True)) == [("tiers", {DAYS[4]: "changed"})]
    assert {(each["state"], each["dimension_changed"]) for each in shop.status("facts")} == {("done", False)}


@pytest.mark.parametrize(
    ("select", "stale"),
    [
        (
            FACTS.replace(AS_OF.format("s.dt"), AS_OF.format("substr(s.sold_at, 1, 10)")),
            2,
        ),
        (f"select z.id, z.tier from tiers z where {AS_OF.format('date_add(${dt}, 1)')}", 0),
    ],
    ids=["by a column", "with no other source"],
)
@pytest.mark.large
def test_the_days_are_those_of_the_join_and_not_of_the_partition(shop, select, stale):
    task(shop, "facts", "facts", select)
    shop.run("facts", start=DAYS[0], end=DAYS[3])
    deliver(shop, {DAYS[1]: "silver"})
    shop.run("tiers", DAYS[1])
    assert list(wanted(shop, "facts")) == [DAYS[stale]]


@pytest.mark.parametrize(
    "select",
    [
        FACTS.replace(AS_OF.format("s.dt"), "s.dt between z.start_date and z.end_date"),
        "with s as (select id, substr(sold_at, 1, 10) as day from sales where dt = ${dt}) "
        f"select s.id, z.tier from s join tiers z on z.id = s.id and {AS_OF.format('s.day')}",
    ],
    ids=["with the end day", "through a step"],
)
@pytest.mark.large
def test_a_join_with_unknown_days_is_rebuilt_from_the_change_on(shop, select):
    task(shop, "facts", "facts", select)
    shop.run("facts", start=DAYS[0], end=DAYS[3], allow_shrink=True)
    deliver(shop, {DAYS[4]: "black"})
    shop.run("tiers", DAYS[4])
    assert not wanted(shop, "facts")
    deliver(shop, {DAYS[1]: "silver"})
    shop.run("tiers", DAYS[1])
    assert list(wanted(shop, "facts")) == DAYS[1:4]
    shop.run("tiers", DAYS[1], downstream=True)
    assert "silver" in {tier for _, tier, day in shop.rows("facts") if day == DAYS[2]}


@pytest.mark.large
def test_facts_whose_builds_name_no_days_go_stale_too(shop):
    with closing(sqlite3.connect(shop.root / ".sqlkit" / "ledger.sqlite")) as ledger, ledger:
        ledger.execute("delete from contents")
        for day in DAYS:
            path = f'$[2]."default.tiers"."{day.replace("-", "")}"'
            ledger.execute("update builds set record = json_remove(record, ?)", [path])
    assert not wanted(shop, "facts")
    deliver(shop, {DAYS[1]: "silver"})
    shop.run("tiers", DAYS[1])
    assert list(wanted(shop, "facts")) == [DAYS[1]]


@pytest.mark.parametrize(
    ("sql", "exact"),
    [
        (f"z.tier from sales s left join tiers z on {AS_OF.format('s.dt')}", True),
        ("tier from tiers where ${dt} >= cast(start_date as string) and end_date > ${dt}", True),
        (f"z.note from sales s join tiers z on {AS_OF.format('s.dt')}", False),
        (f"z.end_date from sales s join tiers z on {AS_OF.format('s.dt')}", False),
        (f"z.* from sales s join tiers z on {AS_OF.format('s.dt')}", False),
        (f"z.tier from tiers z left join sales s on {AS_OF.format('s.dt')}", False),
        ("tier from sales s join tiers z on s.dt between z.start_date and z.end_date", False),
        (
            "1 from sales s join (select start_date a, end_date b from tiers) z on dt >= a and dt < b",
            False,
        ),
        ("tier from sales s join tiers z on z.id = s.id and z.end_date = '9999-12-31'", None),
    ],
)
def test_which_selects_join_by_date(shop_folder, sql, exact):
    project = Bench(shop_folder).project()
    query = parse_sql_file(f"select {sql}", "test").bind({"dt": ANY_PARTITION})
    found = find_as_of_join(query, read_task(project, "tiers"), project.tables)
    assert (found and found.exact) is exact


def test_a_snapshot_is_done_only_as_the_deltas_hold_it(shop):
    deliver(shop, {DAYS[1]: "gold"})
    merge = shop.run("tiers", DAYS[1])
    # Against the corrected day before it, this one would have the delta that it once had.
    deliver(shop, {DAYS[1]: "plain", DAYS[2]: "plain"})
    assert list(wanted(shop, "tiers")) == DAYS[1:3]
    deliver(shop, {DAYS[1]: "gold", DAYS[2]: "gold"})
    assert not wanted(shop, "tiers")
    shop.undo(merge.id)
    assert wanted(shop, "tiers") == {DAYS[1]: f"The source members changed in {DAYS[1]}."}


@pytest.mark.large
def test_an_undone_rebuild_leaves_the_old_settings_stale(shop):
    shop.edit("tasks/tiers/task.toml", '["tier"]\nuntracked = ["note"]', '["tier", "note"]')
    shop.run("tiers", DAYS[3], rebuild=True)
    assert not wanted(shop, "tiers")
    shop.undo()
    assert states(shop, "tiers") == ["stale"] * 4


def test_an_edit_that_keeps_the_count_is_stale_and_no_merge_erases_it(shop):
    shop.sql(EDIT, write=True)
    assert set(wanted(shop, "tiers").values()) == {
        "tiers was written outside this task: some of its versions were edited."
    }
    deliver(shop, {DAYS[4]: "black"})
    edited = shop.rows("tiers")
    assert "edited_outside" in shop.findings(refusal(shop.run, "tiers", DAYS[4]))
    assert shop.rows("tiers") == edited
    shop.adopt("tiers", DAYS[3])
    shop.run("tiers", DAYS[4])
    assert sorted(row[1] for row in shop.rows("tiers")) == ["black", "edited", "edited"]
    assert not wanted(shop, "tiers")


def test_another_hash_function_is_not_an_edit(shop):
    with shop.outside() as cursor:
        cursor.execute("""update "default".tiers_state set value = '2:1' where fact = 'fingerprint'""")
    assert not wanted(shop, "tiers")
    assert not shop.run("tiers", DAYS[3]).write_order
