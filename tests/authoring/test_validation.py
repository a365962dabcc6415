import pytest

from sqlkit.authoring import new_task, validate
from sqlkit.authoring.name_resolution import NameResolver
from sqlkit.errors import InputError
from sqlkit.sql.parsing.parse import parse_query

TABLES = {"default.t": ["a", "b", "s"], "d.u": ["a", "c"], "default.unread": None}


def assert_issues(ws, *expected):
    issues = validate(ws.root)
    assert [(issue.file, issue.line) for issue in issues] == [each[:2] for each in expected], issues
    for issue, (*_, words) in zip(issues, expected, strict=True):
        assert words in issue.message


def test_the_built_in_workspace_is_valid(ws):
    assert_issues(ws)


def test_a_run_refuses_the_clock_too(ws):
    ws.edit("tasks/stock_reload/select.sql", "retCode = 1", "retCode = 1 and q.tradeDate < now()")
    with pytest.raises(InputError, match=r"select\.sql, line 11: now\(\) reads the clock"):
        ws.run("stock_reload", 2016)
    assert_issues(ws, ("tasks/stock_reload/select.sql", 11, "reads the clock"))


def test_what_the_engine_would_refuse_is_listed(ws):
    new_task(ws.project(), "mine", "rollup")
    ws.edit("tasks/mine/task.toml", 'sum = "amount"', 'sum = "list_sum(amount)"')
    ws.write("tasks/mine/checks/a.sql", "-- warn: Some.\nselect *\nfrom input_rows where strftime(dt) = 1")
    ws.edit("tasks/dwd_refund/select.sql", "where ", "where epoch(dt) > 0 and ")
    ws.write("checks/biz_emp/a.sql", "-- warn: Some.\nselect * from new_rows where emp_id ilike 'a'")
    ws.write("queries/fine.sql", "select date_add(${day}, 1) from biz_emp limit 3")
    ws.write("queries/other.sql", "-- dialect: trino\nselect '\\' from biz_emp")
    ws.write("queries/q.sql", "select 1,\nstring_split(${text}, ',')")
    assert_issues(
        ws,
        ("checks/biz_emp/a.sql", 2, "LIKE"),
        ("queries/other.sql", 1, "no connection has that engine"),
        ("queries/q.sql", 2, "string_split()"),
        ("tasks/dwd_refund/select.sql", 3, "epoch()"),
        ("tasks/mine/checks/a.sql", 3, "strftime()"),
        ("tasks/mine/task.toml", 13, "list_sum()"),
    )


def test_what_a_cluster_would_refuse_is_listed(ws):
    settings = (ws.root / "sqlkit.toml").read_text()
    ws.write("sqlkit.toml", f'{settings}\n[connections.far]\nengine = "trino"\nhost = "127.0.0.1"\n')
    ws.write("queries/q.sql", "select 1,\npercentile_approx(length(emp_id), 0.5) from biz_emp")
    assert_issues(ws)
    [issue] = validate(ws.root, "far")
    assert (issue.file, issue.line) == ("queries/q.sql", 2)
    assert "percentile_approx() is not known to give Hive's answer on Trino" in issue.message


def test_every_problem_is_listed_with_its_line(ws):
    new_task(ws.project(), "mine")
    ws.write("queries/q.sql", "select emp_id,\n  emp_nmae\nfrom biz_emp e\njoin nowhere n on e.nope = n.x")
    ws.write("queries/r.sql", "select current_date,\n 'open")
    ws.write("tables/z.sql", "create table z (a int);\n\ncreate table bad (a money);\ncreate table z (a int)")
    ws.write("tasks/bad/task.toml", 'kind = "partition"\ntarget = "bad"')
    ws.write("tasks/bad/select.sql", "select a from bad\nwhere a < rand()")
    ws.write("tasks/mine/select.sql", "select dt, regoin,\n current_date\nfrom mine_source where dt = ${dt}")
    ws.write("tasks/mine/checks/a.sql", "-- warn: Some.\nselect amout from new_rows\nwhere dt < now()")
    ws.write("tasks/mine/checks/b.sql", "select 1")
    ws.write("tasks/toml/task.toml", 'kind = "view"\ntarget = ')
    ws.write("tasks/two/task.toml", 'kind = "partition"\ntarget = "zz"\n[schedule]\ncron = "daily"')
    assert_issues(
        ws,
        ("queries/q.sql", 4, "e has no column nope"),
        ("queries/q.sql", 4, "no table nowhere"),
        ("queries/r.sql", 2, "never closed"),
        ("tables/z.sql", 3, "money"),
        ("tables/z.sql", 4, "defined in tables/z.sql already"),
        ("tasks/bad/select.sql", 2, "rand()"),
        ("tasks/mine/checks/a.sql", 2, "Did you mean amount?"),
        ("tasks/mine/checks/a.sql", 3, "now() reads the clock"),
        ("tasks/mine/checks/b.sql", 1, "a check starts with"),
        ("tasks/mine/select.sql", 1, "Did you mean region?"),
        ("tasks/mine/select.sql", 2, "current_date() reads the clock"),
        ("tasks/toml/task.toml", 2, "not valid TOML"),
        ("tasks/two/task.toml", 4, "`cron`"),
    )


def test_problems_that_involve_several_files(ws):
    for name, other in (("v1", "v2"), ("v2", "v1")):
        ws.write(f"tasks/{name}/task.toml", f'kind = "view"\ntarget = "{name}"')
        ws.write(f"tasks/{name}/select.sql", f"select a from {other}")
    ws.write("queries/q.sql", "select b from v1")
    new_task(ws.project(), "mine")
    ws.edit("tasks/mine/select.sql", " as amount", " as total")
    new_task(ws.project(), "sums", "rollup")
    ws.edit("tasks/sums/task.toml", 'sum = "amount"', 'sum = "amount * rand()"')
    ws.write("sqlkit.toml", (ws.root / "sqlkit.toml").read_text() + "[connections.prod]\n")
    ws.write("tasks/far/task.toml", 'kind = "partition"\ntarget = "mine"\n[on.prod]\nkey = ["nope"]')
    ws.write("tasks/far/select.sql", "select region, amount from mine_source where dt = ${dt}")
    ws.write("tasks/unset/task.toml", 'kind = "partition"\ntarget = "mine"')
    ws.write("tasks/unset/select.sql", "-- ${day}\nselect region, amount from mine_source\nwhere dt = ${day}")
    assert_issues(
        ws,
        ("queries/q.sql", 1, "no column b"),
        ("tasks/far/task.toml", 4, "no column 'nope'"),
        ("tasks/mine/select.sql", 2, "returns no column named amount"),
        ("tasks/sums/task.toml", 13, "rand()"),
        ("tasks/unset/select.sql", 3, "${day} has no value"),
        ("tasks/v1/task.toml", 2, "v2 -> v1"),
    )


def test_an_unclosed_quote_is_listed_once_in_any_dialect(ws):
    new_task(ws.project(), "mine")
    ws.write("queries/q.sql", "-- dialect: trino\nselect 1,\n-- a comment\n'open")
    ws.write("tables/z.sql", "create table z (a int);\n/* open")
    ws.write("tasks/mine/select.sql", "select\n'open")
    assert_issues(
        ws,
        ("queries/q.sql", 4, "quote is never closed"),
        ("tables/z.sql", 2, "comment is never closed"),
        ("tasks/mine/select.sql", 2, "quote is never closed"),
    )


def test_wrong_settings_do_not_hide_wrong_sql(ws, tmp_path):
    ws.write("sqlkit.toml", "[limits]\nundo_days = 0")
    ws.write("queries/q.sql", "select nope from biz_emp")
    assert_issues(ws, ("queries/q.sql", 1, "no column nope"), ("sqlkit.toml", 2, "undo_days"))
    with pytest.raises(InputError, match="is not a workspace"):
        validate(tmp_path)


@pytest.mark.parametrize(
    ("sql", "issue"),
    [
        ("select s.field, t.s.field, d.u.c, input__file__name from t join d.u on t.a = u.a", None),
        ("select a, sum(b) as n, grouping__id from t group by a with rollup having n > 1 order by n", None),
        ("select k, x.v.f from t lateral view explode(s) x as k, v", None),
        ("select /*+ mapjoin(u) */ a from t join d.u using (a)", None),
        ("select a from t left semi join d.u on t.a = u.a", None),
        ("select t.a from (t join d.u on t.a = u.a) join unread r on r.z = c order by a", None),
        ("select a from t where exists (select 1 from d.u where c = b) and a in (select c from d.u)", None),
        ("select transform(s, x -> x.f + a), sum(a) over w from t window w as (partition by b)", None),
        ("with t as (select c from d.u), w(z) as (select * from t) select z from w", None),
        ("select x from ((select a as x from t) union all (select c from d.u)) q order by x", None),
        ("with t as (select c from d.u) select b from t", "there is no column b."),
        ("select nope as nope from t", "there is no column nope."),
        ("select q.b from (select a from t) q", "q has no column b."),
        ("select a from (select a, nope from t) q", "there is no column nope."),
        ("select x.a from t", "there is no column x.a."),
        ("select x.* from t", "nothing here is called x."),
        ("select a from t, d.u", "t and u each have a column a; say which."),
        ("select k from t lateral view explode(nope) x as k", "there is no column nope."),
        ("select a from t where a in (select nope from d.u)", "there is no column nope."),
        ("select * from t union all select * from d.u", "this side has 2 columns, and the other 3."),
        ("select a from u", "tables/ defines no table u."),
    ],
)
def test_names_are_resolved_as_an_engine_would(sql, issue):
    resolver = NameResolver(TABLES)
    resolver.resolve(parse_query(sql, "q"), {})
    assert [message.partition(" Did")[0] for _, message in resolver.problems] == ([issue] if issue else [])
