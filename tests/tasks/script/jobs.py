"""Small script tasks on one source, and a workspace to run them in."""

from datetime import date, timedelta
from string import Template

from tests.support import bag

TABLES = """
create table ev (k string, v int) partitioned by (dt string);
create table open_items (k string, v int, since string) partitioned by (dt string);
create table totals (n bigint) partitioned by (dt string);
create table log (dt string, n bigint);
create table latest (k string, v int);
create table late (k string, v int) partitioned by (dt string);
create table seen (n bigint, latest_v bigint, late_v bigint) partitioned by (dt string);
"""
# An item closes on the day on which its value is 0.
OPEN_ITEMS = """
insert overwrite table open_items partition (dt)
select nvl(e.k, o.k), nvl(o.v, 0) + nvl(e.v, 0), nvl(o.since, '${dt}'), if(e.v = 0, '${dt}', '9999-99-99')
from (select * from open_items where dt = '9999-99-99') o
full outer join (select k, v from ev where dt = '${dt}') e on e.k = o.k
union all select 'keep', 0, '', '9999-99-99'
from (select count(*) n from open_items where dt = '9999-99-99') c where n = 0
"""
TOTALS = """
insert overwrite table totals partition (dt = '${dt}')
select sum(n) from (
    select n from totals where dt = '${before}' union all select cast(v as bigint) from ev where dt = '${dt}'
) t;
alter table totals drop if exists partition (dt = '${old}')
"""
LOG = "insert into table log select '${dt}', count(*) from ev where dt = '${dt}'"
LATEST = "insert overwrite table latest select k, v from ev where dt = '${dt}'"
# Some rows belong to the day before, and replace that partition.
LATE = """
insert overwrite table late partition (dt)
select k, v, if(v > 6, '${before}', dt) from ev where dt = '${dt}'
"""
SEEN = """
insert overwrite table seen partition (dt = '${dt}')
select a.n, b.v, c.v
from (select sum(v) n from open_items where dt = '9999-99-99') a
cross join (select sum(v) v from latest) b
cross join (select sum(v) v from late where dt >= '${before}') c
"""
JOBS = {"open_items": OPEN_ITEMS, "totals": TOTALS, "log": LOG, "latest": LATEST, "late": LATE, "seen": SEEN}


def day(number):
    return str(date(2024, 2, 27) + timedelta(days=number))


def add_script(ws, name, sql, settings="", target=None):
    dates = '[dates]\nbefore = "-1 day"\nold = "-2 days"\n'
    head = f'kind = "script"\ntarget = "{target or name}"\nformat = "yyyy-MM-dd"\n'
    ws.write(f"tasks/{name}/task.toml", f"{head}{settings}\n{dates}")
    ws.write(f"tasks/{name}/script.sql", sql)


def add_jobs(ws, *names):
    ws.write("tables/jobs.sql", TABLES)
    for name in names:
        add_script(ws, name, JOBS[name])
    return ws


def deliver(ws, days):
    """Load `{day number: {key: value}}` into ev."""
    rows = [{"k": k, "v": v, "dt": day(n)} for n, values in days.items() for k, v in values.items()]
    return ws.load_rows("ev", rows, allow_shrink=True)


def states(ws, task):
    return {row["partition"]: row["state"] for row in ws.status(task)}


def by_hand(ws, names, numbers):
    """Run the scripts as Hive's command line would, once for each date in order."""
    for number in numbers:
        values = {"dt": day(number), "before": day(number - 1), "old": day(number - 2)}
        ws.sql(Template(";\n".join(JOBS[name] for name in names)).substitute(values), write=True)


def contents(ws, names):
    return {name: bag(ws.rows(name).elements()) for name in names}
