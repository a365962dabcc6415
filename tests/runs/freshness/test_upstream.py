"""States that depend on upstream tasks, on the values in source rows, and on renamed tasks."""

import json
import os
import tarfile
from pathlib import Path

import pytest

from sqlkit.runs.freshness.builds import BuildRecorder
from sqlkit.tasks import read_task
from sqlkit.tasks.lineage import Lineage
from sqlkit.ui.backfill.data import states_version
from sqlkit.ui.overview.data import all_states
from tests import releases
from tests.runs.backfills.shop import BY_DAY, wanted
from tests.runs.backfills.support import CLEAN, DAYS, MONTHLY, built, correct, states, task
from tests.support import Bench, refusal

LIT = ["2021-02-20", "2021-02-28", "2021-03-05"]


@pytest.mark.large
def test_what_is_built_on_a_stale_day_waits_all_the_way_down(chain):
    task(chain, "top", "own.top", f"select max(amount) as amount from {MONTHLY}", kind="view")
    chain.run("top")
    load = correct(chain, DAYS[2], 11)
    reason = f"It waits on clean, which is stale in {DAYS[2]}."
    assert (wanted(chain, "monthly"), wanted(chain, "top")) == ({"2021-03": reason}, {"": reason})
    assert chain.status("monthly", start="2021-03", end="2021-03")[0]["state"] == "waiting"
    overview = all_states(Lineage(chain.project()).tasks.values(), chain.engine(), chain)
    assert {name: [each.state for each in found] for name, found in overview.items()} == {
        name: states(chain, name) for name in ("clean", "monthly", "top")
    }
    chain.undo(load.id)
    assert not wanted(chain, "top")
    correct(chain, "2021-03-04", 1)
    assert wanted(chain, "monthly") == {"2021-03": "It waits on clean, which is missing in 2021-03-04."}
    chain.run("clean", "2021-03-04", downstream=True)
    assert (len(wanted(chain, "clean")), wanted(chain, "top")) == (2, {}), "nothing came for those two"


def test_a_page_sees_an_edit_upstream(chain):
    before = states_version([read_task(chain.project(), "monthly")], chain)
    chain.edit("tasks/clean/select.sql", "where", "where amount > 0 and")
    assert states_version([read_task(chain.project(), "monthly")], chain) != before


@pytest.fixture
def lamps(chain):
    chain.write(
        "tables/lamps.sql",
        f"create table own.arrived (lit_at string) {BY_DAY}; create table own.lamps (lit_at string) {BY_DAY};"
        f"create table own.lit (lit_at string) {BY_DAY};",
    )
    task(chain, "lamps", "own.lamps", "select lit_at from own.arrived where dt = ${dt}")
    chain.load_rows("own.arrived", [{"lit_at": f"{day} 21:00:00", "dt": DAYS[1]} for day in LIT])
    return chain


def test_a_partition_that_comes_from_a_column_is_missing_wherever_rows_have_it(lamps):
    for rest in (
        "substr(lit_at, 1, 10) as dt from own.arrived where substr(lit_at, 1, 10) in (${partitions})",
        "dt from (select lit_at, to_date(lit_at) as dt from own.arrived) t where dt in (${partitions})",
        "1 as n from own.arrived where lit_at >= ${dt} and lit_at < cast(date_add(${dt}, 1) as string)",
        "1 as n from own.arrived where lit_at like '${dt}%'",
        f"1 as n from own.arrived a left join {CLEAN} c on c.id = 0 where to_date(lit_at) = ${{dt}}",
    ):
        task(lamps, "lit", "own.lit", f"select lit_at, {rest}")
        assert set(wanted(lamps, "lit")) >= set(LIT), rest
    steps = "with l as (select * from own.arrived) select lit_at from l"
    task(lamps, "lit", "own.lit", f"{steps} where substr(lit_at, 1, 10) = ${{dt}}")
    assert lamps.run("lit", only="missing").outcomes == {"changed": 3}
    task(lamps, "lit", "own.lit", "select lit_at from own.arrived where dt = ${dt} and lit_at like '${dt}%'")
    lamps.undo()
    assert list(wanted(lamps, "lit")) == [DAYS[1]]


@pytest.mark.parametrize(
    ("rest", "days"),
    [
        ("where datediff(lit_at, ${dt}) = 0", ["20"]),
        ("where datediff(${dt}, lit_at) between 1 and 2", ["21", "22"]),
        (
            "where to_date(lit_at) = ${dt} or to_date(ends) = ${dt} or date_add(lit_at, 2) <=> ${dt}",
            ["20", "22"],
        ),
        ("where lit_at rlike '^${dt}'", ["20"]),
        ("where lit_at >= date_sub(${dt}, 1) and lit_at < ${dt}", ["21"]),
        ("where lit_at >= '${dt} 06:00' and lit_at < concat(date_add(${dt}, 1), ' 06:00')", ["19"]),
        ("where date_format(lit_at, 'dd/MM/yyyy') = date_format(${dt}, 'dd/MM/yyyy')", ["20"]),
        ("where ms / 1000 - unix_timestamp(${dt}, 'yyyy-MM-dd') between 0 and 86399", ["20"]),
        (
            "where ms >= unix_timestamp(${dt}, 'yyyy-MM-dd') * 1000 "
            "and ms < (unix_timestamp(${dt}, 'yyyy-MM-dd') + 86400) * 1000",
            ["20"],
        ),
        ("group by ends having min(to_date(lit_at)) = ${dt}", ["20"]),
        ("where lit_at < ${dt}", []),
        ("where month(lit_at) = month(${dt})", []),
    ],
)
def test_missing_days_are_found_for_each_form_of_date_filter(tmp_path, rest, days):
    (tmp_path / "sqlkit.toml").touch()
    ws = Bench(tmp_path)
    ws.write(
        "tables/t.sql",
        f"create table a (lit_at string, ends string, ms bigint) {BY_DAY}; create table b (n int) {BY_DAY}",
    )
    row = {"lit_at": "2021-02-20 02:00:00", "ends": "9999-12-31", "ms": 1_613_786_400_000, "dt": "2021-02-28"}
    ws.load_rows("a", [row])
    task(ws, "b", "b", f"select 1 as n from a {rest}")
    assert list(wanted(ws, "b")) == [f"2021-02-{day}" for day in (*days, "28")]


@pytest.mark.large
def test_a_backfill_builds_the_partitions_that_its_staged_rows_call_for(lamps):
    task(lamps, "lit", "own.lit", "select lit_at from own.lamps where substr(lit_at, 1, 10) = ${dt}")
    preview = lamps.run("lamps", DAYS[1], downstream=True, dry_run=True)
    assert built(lamps, preview)[1] == ("lit", dict.fromkeys(LIT, "changed"))


@pytest.mark.parametrize("properties", ["", "tblproperties ('sqlkit.file.date' = 'd')"])
def test_a_landing_file_is_replaced_with_its_size_and_time_kept(chain, properties):
    chain.write(
        "tables/landed.sql",
        "create external table own.sent (d string, v int) row format serde "
        f"'org.apache.hive.hcatalog.data.JsonSerDe' location 'landing/sent' {properties};"
        f"create table own.got (v int) {BY_DAY};",
    )
    task(chain, "got", "own.got", "select v from own.sent where d = ${dt}")

    def put(day, value):
        os.utime(chain.write("landing/sent/a.json", f'{{"d": "{day}", "v": {value}}}\n'), (1e9, 1e9))

    put(DAYS[0], 1)
    chain.run("got", only="missing")
    put(DAYS[0], 2)
    assert states(chain, "got") == ["stale"]
    preview = chain.run("got", DAYS[0], dry_run=True)
    put(DAYS[1], 2)
    assert "out of date" in refusal(chain.confirm, preview.id).message
    assert states(chain, "got") == ["stale", "missing"]


@pytest.mark.large
def test_how_files_are_read_counts_and_so_does_one_that_arrives_during_a_run(chain, monkeypatch):
    chain.write(
        "tables/landed.sql",
        "create external table own.sent (a int, b int) row format delimited fields terminated by ',' "
        f"location 'landing/sent'; create table own.got (a int) {BY_DAY};",
    )
    task(chain, "got", "own.got", f"select a from own.sent where ${{dt}} = '{DAYS[0]}'")
    chain.write("landing/sent/a.csv", "1,2\n")
    builds = BuildRecorder.builds

    def late(recorder, *arguments):
        chain.write("landing/sent/b.csv", "3,4\n")
        return builds(recorder, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(BuildRecorder, "builds", late)
        chain.run("got", DAYS[0])
    assert states(chain, "got") == ["stale"]
    chain.run("got", DAYS[0])
    chain.edit("tables/landed.sql", "b int", "b int comment 'Other'")
    assert states(chain, "got") == ["done"]
    chain.edit("tables/landed.sql", "(a int, b", "(c int, a int, b")
    assert wanted(chain, "got") == {DAYS[0]: "The definition of own.sent changed."}


def rename(ws, old, new):
    (ws.root / "tasks" / old).rename(ws.root / "tasks" / new)


@pytest.mark.large
def test_states_resume_and_undo_outlive_a_renaming(chain):
    correct(chain, DAYS[0], 11)
    correct(chain, DAYS[2], -1)
    run = refusal(chain.run, "clean", DAYS[2], downstream=True)
    rename(chain, "clean", "tidy")
    rename(chain, "monthly", "clean")
    assert (states(chain, "tidy"), states(chain, "clean")) == (["stale", "done", "failed"], ["waiting"] * 2)
    correct(chain, DAYS[2], 12)
    chain.resume(run.id)
    assert (states(chain, "tidy"), states(chain, "clean")) == (["stale", "done", "done"], ["waiting", "done"])
    rename(chain, "tidy", "neat")
    chain.undo(run.id)
    assert states(chain, "neat") == ["stale", "done", "stale"]


def test_an_old_ledger_is_migrated_from_task_names_to_tables(tmp_path):
    with tarfile.open(Path(releases.__file__).with_name("61782f1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    ws = Bench(tmp_path / "workspace")
    rename(ws, "paid", "settled")
    expected = json.loads((tmp_path / "facts.json").read_text(encoding="utf-8"))["states"]["paid"]
    assert {each["partition"]: each["state"] for each in ws.status("settled")} == expected
    assert not any(each["reason"].startswith("Not built") for each in ws.status("settled"))


def test_two_tasks_of_one_table_keep_their_own_builds(chain):
    task(chain, "other", CLEAN, "select 2 as id, 'two' as name, 0 as amount from own.raw where dt = ${dt}")
    assert {each["reason"] for each in chain.status("other")} == {"Not built by this task."}
    rename(chain, "clean", "tidy")
    correct(chain, DAYS[0], 11)
    assert (states(chain, "tidy"), states(chain, "other")) == (["stale", "done", "done"], ["done"] * 3)


@pytest.fixture(params=[BY_DAY, "stored as orc"], ids=["by day", "whole"])
def copied(chain, request):
    columns = "(day string, amount int)"
    chain.write(
        "tables/copied.sql",
        f"create table own.dated {columns} {BY_DAY}; create table own.twin {columns} {request.param};"
        f"create table own.read (amount bigint) {BY_DAY}",
    )
    task(chain, "dated", "own.dated", "select dt as day, amount from own.raw where dt = ${dt}")
    chain.configure("dated", 'copy_to = "own.twin"\ndated_by = "day"')
    chain.run("dated", start=DAYS[0], end=DAYS[1])
    return chain


def test_what_reads_a_tasks_copy_waits_on_that_task_and_is_rebuilt_with_it(copied):
    task(copied, "read", "own.read", "select sum(amount) as amount from own.twin where day = ${dt}")
    copied.run("read", DAYS[0])
    correct(copied, DAYS[0], 11)
    assert "waits on dated" in wanted(copied, "read")[DAYS[0]]
    copied.confirm(copied.run("dated", DAYS[0], downstream=True, dry_run=True).id)
    assert copied.one("select amount from own.read where dt = ${dt}", dt=DAYS[0]) == 11


def test_a_partition_is_stale_while_its_copy_has_other_rows(copied):
    assert states(copied, "dated")[:2] == ["done", "done"]
    copied.load_rows(
        "own.twin", [{"day": day, "amount": 10 + n, "dt": day} for n, day in enumerate(DAYS[:2])]
    )
    assert states(copied, "dated")[:2] == ["done", "stale"]
    copied.run("dated", only="stale")
    assert states(copied, "dated")[:2] == ["done", "done"]


def test_what_reads_a_table_by_its_stored_name_is_downstream_too(chain):
    chain.configure("clean", f'[tables."{CLEAN}"]\nname = "own.theirs"')
    chain.run("clean", only="missing")
    chain.edit("tasks/monthly/select.sql", CLEAN, "own.theirs")
    correct(chain, DAYS[0], 11)
    chain.run("clean", DAYS[0], downstream=True)
    assert chain.one(f"select amount from {MONTHLY} where mon = '2021-02'") == 21


def test_a_new_partition_folder_of_an_external_table_is_missing(chain):
    chain.write(
        "tables/sent.sql",
        "create external table own.sent (id int) partitioned by (dt string) location 'landing/sent';"
        f"create table own.got (id int) {BY_DAY}",
    )
    task(chain, "got", "own.got", "select id from own.sent where dt = ${dt}")
    for day in DAYS[:2]:
        chain.write(f"landing/sent/dt={day}/part.txt", "1\n")
    assert chain.run("got", only="missing").outcomes == {"changed": 2}
    chain.write(f"landing/sent/dt={DAYS[2]}/part.txt", "1\n")
    assert states(chain, "got")[2:] == ["missing"]
