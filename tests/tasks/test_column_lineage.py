import json

import pytest

import sqlkit
from sqlkit.cli import main
from sqlkit.errors import InputError
from sqlkit.masking.columns import sensitive_in
from sqlkit.sql.analysis.column_flow import trace_query
from sqlkit.sql.parsing.user_sql import parse_user_query
from tests.support import Bench
from tests.tasks.script.jobs import add_script

COLUMNS = {"default.a": ["k", "x", "s"], "default.b": ["k", "y", "z"]}
# A query, and its last column's values | conditions | the names that it reveals. `~` marks an inexact trace.
QUERIES = {
    "select * from a where k > 0": "a.s | a.k | s",
    "select X + Y v from A join b using (k)": "a.x b.y | a.k b.k | x y",
    "with c (p, q) as (select k, x from a), u as (select y from b where z) select q from c": "a.x | | q x",
    "select k, sum(if(s = 1, x, 0)) from a group by 1 having max(k) > 1": "a.x | a.k a.s | x",
    "select case s when 1 then x end from a": "a.x | a.s | s x",
    "select count(distinct x) from a": "a.x | |",
    "select count(*) from a left semi join b on a.k = b.y": "| a.k b.y |",
    "select rank() over (partition by k order by x) from a": "a.x | a.k |",
    "select lag(s) over w from a window w as (order by x)": "a.s | a.x | s",
    "select * from a union all select * from b": "a.s b.z | | s z",
    "select x from a except select y from b": "a.x | b.y | x",
    "select (select max(y) from b where b.k = a.k) from a": "b.y | a.k b.k | y",
    "select x from a where exists (select 1 from b where z = s)": "a.x | a.s b.z | x",
    "select e from a lateral view explode(split(s, ',')) t as e": "a.s | | e s",
    "select s.phone from a": "a.s | | s",
    "select hash(*) from b": "b.k b.y b.z | | k y z",
    "select s as n, x from a order by n limit 1": "a.x | a.s | x",
    "select col from a lateral view explode(s) t": "~ a.s | | col s",
    "select w from (select * from other) o join a on id = k": "~ other.w | a.k other.id | w",
    "select k, x from a union all select * from other": "~ a.x other.* | | * x",
}


def test_the_columns_of_one_query():
    def describe(sql):
        query = trace_query(parse_user_query(sql, "q"), COLUMNS)
        flow = query.outputs[-1][1]
        links = {**query.conditions.sources, **flow.sources}
        values, conditions = (
            sorted(f"{s.table[8:]}.{s.column}" for s, link in links.items() if link.is_value == is_value)
            for is_value in (True, False)
        )
        return " ".join([*["~"][query.is_exact :], *values, "|", *conditions, "|", *sorted(flow.revealed)])

    assert {sql: describe(sql) for sql in QUERIES} == QUERIES


def reached(ws, column, use="value", **options):
    rows = ws.lineage(column, **options)
    return {f"{row['table'].rpartition('.')[2]}.{row['column']}" for row in rows if row["use"] == use}


def test_every_kind_of_the_demo(empty_folder, capsys):
    ws = Bench(empty_folder).snapshot()
    fees = {f"{table}.plat_fee" for table in ("dwb_order_detail", "dwd_order", "ods_order")}
    prices = {f"{table}.total_price" for table in ("dwb_order_detail", "dwd_order_goods", "ods_order_goods")}
    assert reached(ws, "rpt_daily_sale.plat_amt") == {
        "dm_sale.plat_amt",
        "dws_sale_daycount.plat_amt",
        *fees,
        *prices,
    }
    assert reached(ws, "sale_daycount.ios_sale_amt") == prices
    assert {"ods_order.order_from", "ods_order.is_pay"} < reached(
        ws, "sale_daycount.ios_sale_amt", "condition"
    )
    assert not reached(ws, "yp_ods.ods_order.is_pay", downstream=True)
    assert "rpt_store_rank.sale_amt" in reached(ws, "yp_ods.ods_order.is_pay", "condition", downstream=True)
    assert reached(ws, "zipper_biz_emp.emp_posi") == {"biz_emp.emp_posi", "hr:biz_emp.emp_posi"}
    assert reached(ws, "biz_emp.modifytime", downstream=True) == {
        "biz_emp.ds",
        "zipper_biz_emp.start_date",
        "zipper_biz_emp.end_date",
    }
    assert reached(ws, "view_access_record_out.TEMP") == {
        "access_record.OpDT",
        "access_record.OutId",
        "campus:access_record.opdt",
        "campus:access_record.outid",
    }
    [step] = [found.edge for found in ws.column_lineage().upstream("dm_sale", "sale_amt")[:1]]
    assert (step.task, step.link.expression) == ("dm_sale", "sum(sale_amt) AS sale_amt")
    for name, problem in {
        "dm_sale": "TABLE.COLUMN",
        "dm_sal.x": "no table",
        "dm_sale.sale_am": "mean sale_amt",
    }.items():
        with pytest.raises(InputError, match=problem):
            ws.lineage(name)

    with pytest.raises(SystemExit):
        main(["-w", str(empty_folder), "lineage", "yp_dwd.dwd_order.plat_fee", "--format", "json"])
    rows = json.loads(capsys.readouterr().out)
    assert rows[0] == {"table": "yp_ods.ods_order", "column": "plat_fee", "task": None, "use": "value"}


TABLES = """
create table people (id int, phone string, city string) tblproperties ('sqlkit.sensitive.columns' = 'phone');
create table places (id int, town string, code string);
create table calls (line string, area string) partitioned by (dt string);
create table sizes (area string, n bigint);
create table mixed (id int, town string, code string);
create table own (secret string, again string) tblproperties ('sqlkit.sensitive.columns' = 'secret');
"""
SCRIPT = """
create temporary table t_${old} (a string, b string);
insert into t_${old} select concat(phone, '${dt}'), city from people where id > 0;
create table u as select * from t_${old};
insert overwrite table calls partition (dt = '${dt}') select * from u;
insert overwrite table sizes select b, count(a) from u group by b;
drop table u
"""


def test_scripts_views_mappings_and_sensitive_marks(tmp_path):
    ws = Bench(sqlkit.init(tmp_path, blank=True).root)
    ws.write("tables/t.sql", TABLES)
    add_script(ws, "calls", SCRIPT)
    selects = {
        "mixed": "select * from places union all select * from people",
        "own": "with p as (select code as secret from places) select secret, upper(secret) again from p",
    }
    for name, select in selects.items():
        ws.write(f"tasks/{name}/task.toml", f'kind = "partition"\ntarget = "{name}"\n')
        ws.write(f"tasks/{name}/select.sql", select)
    ws.sql("create view v (what) as select lower(line) from calls", write=True)
    ws.sql("create table copied as select * from places union all select * from people", write=True)

    assert reached(ws, "people.phone", downstream=True) == {"calls.line", "sizes.n", "mixed.town", "v.what"}
    assert reached(ws, "sizes.n", "condition") == {"people.city", "people.id"}
    lineage = ws.column_lineage()
    assert "'${dt}'" in lineage.upstream("calls", "line")[0].edge.link.expression and not lineage.notes
    project = ws.project()
    marks = {
        name: sensitive_in(project, project.table(name)) for name in ("calls", "sizes", "copied", *selects)
    }
    assert marks == {
        "calls": ["line"],
        "sizes": [],
        "copied": ["town"],
        "mixed": ["town"],
        "own": ["secret", "again"],
    }

    mapping = 'name = "old.plc"\ncolumns = { code = "cd" }\nfill = { loud = "upper(town)" }'
    ws.configure("mixed", f"[tables.places]\n{mapping}")
    ws.write("tasks/own/select.sql", "select cd as secret, other.x as again from old.plc join other")
    ws.write("tasks/broken/task.toml", "kind = 1")
    assert reached(ws, "old.plc.cd", downstream=True) == {"mixed.code", "own.secret"}
    assert reached(ws, "places.loud") == {"places.town"}
    lineage = ws.column_lineage()
    assert [found.table for found in lineage.upstream("own", "again")] == ["default.other"]
    assert ["broken" in lineage.notes[0], "does not define other" in lineage.notes[1]] == [True, True]
