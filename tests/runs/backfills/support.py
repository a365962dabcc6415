"""Three small tasks in a row: raw -> clean by day -> monthly, with a dimension beside them."""

import shutil

RAW, CLEAN, MONTHLY, NAMES = "own.raw", "own.clean", "own.monthly", "own.names"
DAYS = ["2021-02-27", "2021-02-28", "2021-03-01"]
_BY_DAY = "partitioned by (dt string) stored as orc tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd')"


def define(ws):
    for folder in ("tables", "tasks"):
        shutil.rmtree(ws.root / folder)
    ws.write(
        "tables/own.sql",
        f"create table {RAW} (id int, amount int) {_BY_DAY};"
        f"create table {CLEAN} (id int, name string, amount int) {_BY_DAY};"
        f"create table {NAMES} (id int, name string) stored as orc;"
        f"create table {MONTHLY} (amount bigint) partitioned by (mon string) stored as orc "
        "tblproperties ('sqlkit.partition.format' = 'yyyy-MM')",
    )
    task(
        ws,
        "clean",
        CLEAN,
        f"select r.id, n.name, amount from {RAW} r left join {NAMES} n on n.id = r.id where dt = ${{dt}}",
    )
    ws.write(
        "tasks/clean/checks/negative.sql",
        "-- block: Negative: {count}.\nselect dt from new_rows where amount < 0",
    )
    task(
        ws,
        "monthly",
        MONTHLY,
        f"select sum(amount) as amount, substr(dt, 1, 7) as mon from {CLEAN} "
        "where substr(dt, 1, 7) in (${partitions}) group by substr(dt, 1, 7)",
    )
    assert all(remark["status"] != "problem" for remark in ws.setup())
    ws.load_rows(NAMES, [{"id": 1, "name": "one"}])
    ws.load_rows(RAW, [{"id": 1, "amount": 10, "dt": day} for day in DAYS])
    return ws


def task(ws, name, target, select, kind="partition"):
    ws.write(f"tasks/{name}/task.toml", f'kind = "{kind}"\ntarget = "{target}"\n')
    ws.write(f"tasks/{name}/select.sql", select)


def correct(ws, day, amount):
    return ws.load_rows(RAW, [{"id": 1, "amount": amount, "dt": day}])


def states(ws, name):
    return [each["state"] for each in ws.status(name)]


def months(ws):
    return {month: amount for amount, month in ws.rows(MONTHLY)}


def built(ws, run):
    """Return the name and the outcomes of each of a backfill's parts, in order."""
    return [(part.run.name, ws.outcomes(part.run)) for part in ws.report(run.id).parts]
