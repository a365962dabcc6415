"""Scenarios for sub-partitions and for hours. The default suite and the engine suite both run them."""

import shutil

from tests.runs.backfills.support import task
from tests.support import refusal

DAY, NEXT = "2024-02-29", "2024-03-01"
ROLLUP = """
[levels]
branch = { id = "branch" }
[groups]
all = []
branch = ["branch"]
[measures]
fees = { sum = "fee" }
loans = { count = "id" }
"""


def ddl(name, columns, partitions, pattern):
    return (
        f"create table own.{name} ({columns}) partitioned by ({partitions}) stored as orc "
        f"tblproperties ('sqlkit.partition.format' = '{pattern}');"
    )


def define(ws, *tables):
    for folder in ("tables", "tasks", "queries"):
        shutil.rmtree(ws.root / folder)
    ws.write("tables/own.sql", "\n".join(tables))


def set_up(ws):
    assert all(remark["status"] != "problem" for remark in ws.setup())


def partitions(ws, name):
    return ["/".join(values) for values in ws.engine().partitions(ws.project().table(f"own.{name}"))]


def states(ws, name):
    return {row["partition"]: row["state"] for row in ws.status(name)}


def define_branches(ws):
    define(
        ws,
        ddl("raw", "id int, branch string, fee int", "dt string", "yyyy-MM-dd"),
        ddl("fees", "id int, fee int", "dt string, branch string", "yyyy-MM-dd"),
    )
    task(ws, "fees", "own.fees", "select id, fee, branch, dt from own.raw where dt in (${partitions})")
    ws.configure("fees", "key = ['id']")
    set_up(ws)
    load_branches(ws, {DAY: ["a", "a", "b/c"], NEXT: ["a"]})


def load_branches(ws, by_day):
    rows = [(number, branch, day) for day in by_day for number, branch in enumerate(by_day[day])]
    rows = [{"id": number, "branch": branch, "fee": 5, "dt": day} for number, branch, day in rows]
    ws.load_rows("own.raw", rows, allow_shrink=True)


def replace_and_restore_branches(ws, new="东"):
    define_branches(ws)
    first = ws.run("fees", start=DAY, end=NEXT)
    stored, before = [f"{DAY}/a", f"{DAY}/b/c", f"{NEXT}/a"], ws.rows("own.fees")
    assert (partitions(ws, "fees"), ws.outcomes(first)) == (stored, {DAY: "changed", NEXT: "changed"})

    # The day keeps its size, but one of its branches vanishes.
    load_branches(ws, {DAY: ["a", "a", new], NEXT: ["a", "d"]})
    blocked = refusal(ws.run, "fees", start=DAY, end=NEXT)
    assert ws.outcomes(blocked) == {DAY: "blocked", NEXT: "changed"}
    assert ws.findings(blocked)["subpartition_shrink_guard"].sample == [
        {"dt": DAY, "branch": "b/c", "rows_before": 1, "rows_after": 0}
    ]
    preview = ws.run("fees", DAY, dry_run=True, allow_shrink=True)
    assert (preview.added, preview.changed, preview.removed) == (0, 1, 0)
    assert partitions(ws, "fees") == [*stored, f"{NEXT}/d"]
    ws.confirm(preview.id)
    assert partitions(ws, "fees") == [f"{DAY}/a", f"{DAY}/{new}", f"{NEXT}/a", f"{NEXT}/d"]
    assert states(ws, "fees") == {DAY: "done", NEXT: "done"}

    ws.undo(preview.id)
    ws.undo(blocked.id)
    assert (partitions(ws, "fees"), ws.rows("own.fees")) == (stored, before)


HOURS = {
    "one column": ("dt string", "yyyyMMddHH", "dt = ${dt}", "dt like concat(replace(${dt}, '-', ''), '%')"),
    "with a space": ("dt string", "yyyy-MM-dd HH", "dt = ${dt}", "substr(dt, 1, 10) = ${dt}"),
    "text": ("dt string, hr string", "yyyy-MM-dd/HH", "concat(dt, hr) = '${dt}${hr}'", "dt = ${dt}"),
    "number": ("dt string, hr int", "yyyy-MM-dd/HH", "dt = ${dt} and hr = ${hr}", "dt = ${dt}"),
}


def define_hours(ws, shape):
    """Hourly `clean` reads hourly own.raw, and `daily` adds it up. Return a function that loads hours."""
    columns, pattern, same_hour, same_day = HOURS[shape]
    define(
        ws,
        *(ddl(name, "id int, branch string, fee int", columns, pattern) for name in ("raw", "clean")),
        ddl("daily", "fees bigint", "dt string", "yyyy-MM-dd"),
    )
    task(ws, "clean", "own.clean", f"select id, branch, fee from own.raw where {same_hour}")
    ws.write("tasks/clean/checks/negative.sql", "-- block: Negative.\nselect * from new_rows where fee < 0")
    task(ws, "daily", "own.daily", f"select sum(fee) as fees from own.clean where {same_day}")
    set_up(ws)

    def load(*rows):
        """Each row is a day, an hour and a fee."""
        header, mark = ("dt,hr", ",") if "hr" in columns else ("dt", " ")
        lines = "".join(f"1,a,{fee},{day}{mark}{hour}\n" for day, hour, fee in rows)
        return ws.load_text("own.raw", f"id,branch,fee,{header}\n{lines}")

    return load


def rebuild_one_hour_and_its_day(ws, shape):
    load = define_hours(ws, shape)
    late, midnight, early = ws.task("clean").period.between(f"{DAY} 23", f"{NEXT} 01")
    load((DAY, 23, 1), (NEXT, 0, 10), (NEXT, 1, 100))
    assert states(ws, "clean") == dict.fromkeys([late, midnight, early], "missing")
    ws.run("clean", only="missing", downstream=True)
    stored = partitions(ws, "clean")
    assert (stored, sorted(ws.rows("own.daily"))) == (partitions(ws, "raw"), [(1, DAY), (110, NEXT)])

    load((NEXT, 1, 200))
    assert states(ws, "clean") == {late: "done", midnight: "done", early: "stale"}
    assert states(ws, "daily") == {DAY: "done", NEXT: "waiting"}
    backfill = ws.run("daily", NEXT, upstream=True, dry_run=True)
    parts = [ws.outcomes(part.run) for part in ws.report(backfill.id).parts]
    assert parts == [{early: "changed"}, {NEXT: "changed"}]
    ws.confirm(backfill.id)
    assert sorted(ws.rows("own.daily")) == [(1, DAY), (210, NEXT)]
    ws.undo(backfill.id)
    assert (partitions(ws, "clean"), states(ws, "clean")[early]) == (stored, "stale")
    return load
