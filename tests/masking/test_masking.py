"""A viewer's SQL reads tables whose sensitive columns are already masked."""

import shutil

import duckdb
import pytest
from sqlglot import parse_one

import sqlkit
from sqlkit.errors import Error, RefusedError
from sqlkit.interpreter import read_script
from sqlkit.masking import MASK
from sqlkit.project.access import Sharing, User
from sqlkit.sql import build
from sqlkit.tasks import read_task
from sqlkit.ui.task_pages import require_visible_columns
from sqlkit.ui.workbench.data.history import ScriptHistory
from sqlkit.ui.workbench.data.job import ScriptJob
from tests.masking.people import DAY, DIGITS, SECRET, VIEWERS, add_task, leaks, people
from tests.support import Bench

SETUP_SQL = """
create view renamed (id, number) as select id, phone from people;
create view unnamed as select id, concat(phone, '') from people;
create view stacked as select city from cities union all select phone from people;
create view nested as select id, lower(number) as again from renamed;
create view chosen as select id from people where phone like '%-1';
create view exploded as select id, part from people lateral view explode(split(phone, '-')) p as part;
create view parts as select explode(split(phone, '-')) from people;
create table copied as select id, phone as digits from people;
create table cards (id int, owner struct<phone: string>)
stored as orc tblproperties ('sqlkit.sensitive.columns' = 'owner');
insert into cards select id, named_struct('phone', phone) from people;
create view owners as select id, owner.phone as line from cards;
"""
REVEALING = [
    "select * from people",
    "select p.* from default.people p",
    "select concat(phone, '!'), salary + 0, cast(salary as string) from PEOPLE",
    "select max(phone), sum(salary), collect_list(phone) from people",
    "select named_struct('a', phone), array(phone), map(1, phone) from people",
    "select lag(phone) over (order by id) from people",
    "select part from people lateral view explode(split(phone, '-')) p as part",
    "select city from cities union all select phone from people",
    "select c.size, p.phone from cities c join people p on c.city = p.city",
    "with people as (select phone as x from people) select x from people",
    "with a as (select phone from people), people as (select 1 as n) select * from a",
    "select phone from people tablesample (bucket 1 out of 1 on id) s",
    "select * from contacts",
    "select * from parts",
    *(f"select * from {name}" for name in ("renamed", "unnamed", "stacked", "nested", "exploded", "copied")),
    *(f"select * from {name}" for name in ("cards", "owners", "listed", "by_hand", "over_by_hand", "staff")),
]


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    ws = people(tmp_path_factory.mktemp("people"))
    ws.sql(SETUP_SQL, write=True)
    ws.write("tasks/listed/task.toml", 'kind = "view"\ntarget = "listed"\n')
    ws.write("tasks/listed/select.sql", "select id, reverse(reverse(phone)) as line from people")
    ws.run("listed")
    ws.write("queries/everyone.sql", "select id, phone from people order by id")
    ws.write("queries/plain.sql", "select phone from people")
    with duckdb.connect(ws.root / ".sqlkit/warehouses/local/sqlkit_warehouse.duckdb") as outside:
        outside.execute('create view "default".by_hand (a, b) as select id, phone from "default".people')
        outside.execute(
            'create view "default".over_by_hand as select b as c, lower(b) from "default".by_hand'
        )
        outside.execute('create table "default".staff as select id, phone from "default".people')
    return ws


@pytest.fixture
def ws(filled, tmp_path):
    return Bench(shutil.copytree(filled.root, tmp_path / "people"))


@pytest.fixture
def viewer(filled):
    return filled.for_user(VIEWERS[0])


def rows(ws, sql):
    return [tuple(row.values()) for row in ws.sql(sql).to_pylist()]


@pytest.mark.parametrize("sql", REVEALING)
def test_no_query_shows_a_viewer_what_it_shows_an_operator(filled, viewer, sql):
    assert leaks(rows(filled.for_user(User("operator")), sql))
    assert (as_viewer := rows(viewer, sql)) and not leaks(as_viewer)


@pytest.mark.parametrize("visitor", VIEWERS)
def test_other_columns_and_nulls_stay_as_they_are(filled, visitor):
    as_viewer = filled.for_user(visitor)
    assert rows(as_viewer, "select * from people order by id") == [
        (1, "north", MASK, MASK, DAY),
        (2, "south", MASK, MASK, DAY),
        (3, "south", None, None, DAY),
    ]
    assert as_viewer.query("everyone")["phone"].to_pylist() == [MASK, MASK, None]
    assert set(as_viewer.query("plain")["phone"].to_pylist()) == {MASK, None}
    assert not leaks(as_viewer.fetch(build.select(build.columns(["mobile"]), "contacts")).to_pylist())


@pytest.mark.parametrize(
    "sql",
    [
        f"select id from people where phone = '{SECRET}-1'",
        f"select id from people where phone like '{SECRET[0]}%'",
        f"select id from people where salary > {DIGITS}",
        f"select id from renamed where number = '{SECRET}-1'",
        f"select p.id from people p join (select '{SECRET}-1' as guess) g on p.phone = g.guess",
        f"select size from cities where city in (select city from people where phone = '{SECRET}-1')",
        f"select city from people group by city having max(phone) = '{SECRET}-1'",
    ],
)
def test_no_filter_confirms_a_guess(filled, viewer, sql):
    assert rows(filled, sql) and not rows(viewer, sql)


def test_an_operators_view_has_the_same_rows_for_everyone(viewer):
    assert rows(viewer, "select id from chosen") == [(1,)]
    assert rows(viewer, "select town, letters from contacts where id = 1") == [("north", 1)]


@pytest.mark.parametrize(
    "sql",
    [
        "select id from people tablesample (bucket 1 out of 9 on phone)",
        "select * from query_table('default.people')",
        "select * from sqlkit_warehouse.default.people",
        "select * from `people$partitions`",
        "select java_method('java.lang.String', 'valueOf', 1)",
        "with recursive a as (select * from people), people as (select 1) select * from a",
    ],
)
def test_other_ways_to_rows_are_refused(viewer, sql):
    with pytest.raises(RefusedError, match="A viewer"):
        viewer.fetch(parse_one(sql, "hive"))
    with pytest.raises(Error):
        viewer.sql(sql)


@pytest.mark.parametrize(
    "sql", ["select phone from people", "select * from over_by_hand", "select 'from people'"]
)
def test_sql_that_is_sent_as_written_may_read_nothing_sensitive(viewer, sql):
    with pytest.raises(RefusedError, match="only in HiveQL"):
        viewer.sql(f"-- dialect: trino\n{sql}")


def test_a_viewer_cannot_read_work_tables(filled, viewer):
    kept = filled.report(filled.runs()[-3].id).changes[0].new
    everything = build.select(build.columns(["mobile"]), kept)
    assert leaks(filled.read(everything).to_pylist())
    for attempt in (lambda: viewer.sql(f"select * from {kept}"), lambda: viewer.fetch(everything)):
        with pytest.raises(Error, match="sqlkit_work"):
            attempt()
    assert not leaks(viewer.profile(kept))


def test_a_download_is_masked_and_the_result_says_so(viewer):
    job = ScriptJob(viewer, read_script("select * from people order by id"), {}, cap=1)
    job.wait(None)
    assert job.fetch_all(0, 100).result()["phone"].to_pylist() == [MASK, MASK, None]
    assert "Masked as sensitive: phone, salary." in job.results[0].notes[0]


def test_visitors_without_a_name_do_not_get_the_history_of_the_servers_user(ws):
    ScriptJob(ws, read_script(f"select 1 from people where phone = '{SECRET}'"), {}, cap=1).wait(None)
    assert leaks(ScriptHistory(ws.project()).newest(9))
    assert ScriptHistory(ws.for_user(VIEWERS[2]).project()).newest(9) == []


def test_profiles_of_views_that_others_made_are_masked(viewer):
    assert not leaks([viewer.profile(name) for name in ("by_hand", "over_by_hand", "unnamed", "owners")])


def test_an_error_in_a_task_does_not_unmask_its_target(ws):
    ws.write("tasks/contacts/select.sql", "select upper(phone) as mobile from people where (")
    assert not leaks(rows(ws.for_user(VIEWERS[0]), "select * from contacts"))


def test_a_mapped_table_is_masked_under_both_its_names(ws):
    ws.write(
        "tables/more.sql",
        "create table team (id int, secret string) tblproperties ('sqlkit.sensitive.columns'='secret')",
    )
    ws.configure("contacts", '[tables.team]\nname = "staff"\ncolumns = { secret = "phone" }')
    ws.write("queries/team.sql", "select upper(secret) as x from team")
    as_viewer = ws.for_user(VIEWERS[0])
    assert leaks(ws.query("team").to_pylist())
    assert not leaks([as_viewer.query("team").to_pylist(), rows(as_viewer, "select * from staff")])


def test_files_are_masked_with_their_partitions(ws):
    ws.write(
        "tables/more.sql",
        "create external table calls (n int, pin int) partitioned by (caller string) row format delimited "
        "fields terminated by ',' location 'landing/calls' "
        "tblproperties ('sqlkit.sensitive.columns'='caller,pin')",
    )
    ws.write(f"landing/calls/caller={SECRET}/a.txt", f"1,{DIGITS}\n2,{SECRET}\n")
    as_viewer = ws.for_user(VIEWERS[0])
    script = read_script("select n, pin, caller, input__file__name from calls order by n")
    [result] = as_viewer.script_session().run(script)
    assert list(result.rows.to_pylist()[0].values()) == [1, MASK, MASK, MASK] and not leaks(result.notes)
    with pytest.raises(RefusedError, match="sensitive"):
        as_viewer.sql("show partitions calls")


def test_a_sum_is_sensitive_and_a_page_that_needs_it_is_refused(ws):
    ws.write(
        "tables/more.sql",
        "create table pay (group_type string, city string, total bigint) partitioned by (dt string)",
    )
    add_task(ws, "pay", "select city, salary, dt from people")
    ws.write(
        "tasks/pay/task.toml",
        'kind = "rollup"\ntarget = "pay"\nformat = "yyyy-MM-dd"\nlevels.city.id = "city"\n'
        'groups = { all = [], city = ["city"] }\nmeasures.total.sum = "salary"\n',
    )
    run, as_viewer = ws.run("pay", DAY), ws.for_user(VIEWERS[0])
    assert not leaks(rows(as_viewer, "select * from pay"))
    assert ws.report(run.id).totals and not as_viewer.report(run.id).totals
    require_visible_columns(read_task(ws.project(), "pay"))
    with pytest.raises(RefusedError, match="total of pay, which is sensitive"):
        require_visible_columns(read_task(as_viewer.project(), "pay"))


def test_checks_count_the_true_values_and_show_none(ws, tmp_path):
    ws.write("checks/people.toml", '[warn]\nunique = ["phone"]\n')
    ws.write(
        "checks/people/rich.sql",
        "-- warn: They earn {pay}.\nselect phone as line, salary as pay from people where id = 1",
    )
    found = ws.for_user(VIEWERS[0]).check("people", report=tmp_path / "report.html")
    assert {each["check"]: each["count"] for each in found if each["status"] == "warning"} == {"rich": 1}
    assert not leaks([found, (tmp_path / "report.html").read_text("utf-8").replace(",", "")])


def test_a_sign_in_holds_for_twelve_hours(monkeypatch):
    monkeypatch.setattr("time.time", lambda: 100 * 3600)
    assert [Sharing().is_recent(hour * 3600) for hour in (100, 88.01, 88)] == [True, True, False]
    assert not Sharing().is_recent(None) and not Sharing(sign_in_hours=1).is_recent(98 * 3600)


def test_rows_stay_masked_when_the_sql_that_copied_them_is_gone(ws):
    viewer = ws.for_user(VIEWERS[0])
    ws.edit("tasks/contacts/select.sql", "upper(phone)", "'withheld'")
    assert rows(viewer, "select mobile, town from contacts where id = 1") == [(MASK, "north")]
    shutil.rmtree(ws.root / "tasks/contacts")
    assert not leaks(rows(viewer, "select * from contacts"))
    ws.edit("tables/people.sql", "'phone, salary'", "'salary'")
    assert leaks(rows(viewer, "select * from contacts"))


@pytest.mark.parametrize(
    "select",
    [
        "select lower(phone), id from people",
        "select number, id from renamed",
        "select * from (select mobile, id from contacts) t",
        "select city, size from cities union all select phone, id from people",
        "select p.phone, p.id from people p join cities c on c.city = p.city",
    ],
)
def test_a_scripts_insert_copies_the_mark(ws, select):
    viewer = ws.for_user(VIEWERS[0])
    ws.sql(f"create table spare (text string, n int); insert into spare {select}", write=True)
    assert leaks(rows(ws, "select * from spare"))
    as_viewer = rows(viewer, "select * from spare")
    assert not leaks(as_viewer) and {n for _, n in as_viewer} >= {1, 2}


def test_a_dropped_table_leaves_no_mark_to_the_next_of_its_name(ws):
    script = "create table spare (text string); insert into spare select {} from people where id = 1"
    ws.sql(f"{script.format('phone')}; drop table spare; {script.format('city')}", write=True)
    assert rows(ws.for_user(VIEWERS[0]), "select * from spare") == [("north",)]


@pytest.mark.parametrize("shadow", [False, True])
def test_unpublished_rows_stay_masked_when_their_sql_is_edited(ws, shadow):
    viewer = ws.for_user(VIEWERS[0])
    ws.edit("tasks/contacts/select.sql", "city as town", "phone as town")
    run = ws.shadow("contacts", DAY) if shadow else ws.run("contacts", DAY, dry_run=True)
    ws.edit("tasks/contacts/select.sql", "phone as town", "city as town")
    assert (as_viewer := viewer.diff(None, run=run.id).rows) and not leaks(as_viewer)
    assert rows(viewer, "select town from contacts where id = 1") == [("north",)]


def test_rows_stay_masked_when_their_column_or_table_leaves_the_ddl(ws, tmp_path):
    ws.edit("tables/people.sql", "phone string", "cell string")
    ws.edit("tables/people.sql", "'phone, salary'", "'cell, salary'")
    assert not leaks(rows(ws.for_user(VIEWERS[0]), "select * from people"))
    (ws.root / "tables/people.sql").unlink()
    ws.backup(tmp_path / "backup.zip")
    sqlkit.restore(tmp_path / "backup.zip", tmp_path / "restored")
    for each in (ws, Bench(tmp_path / "restored")):
        for table in ("people", "contacts"):
            assert leaks(rows(each, f"select * from {table}"))
            assert not leaks(rows(each.for_user(VIEWERS[0]), f"select * from {table}"))
