"""Three tables in a row, orders -> paid -> totals, and short ways to edit a task or to make one."""

from dataclasses import asdict

from sqlkit.authoring.from_table import Source, rollup_files, save_files, zipper_files
from sqlkit.qa.profile import profile
from sqlkit.qa.roles import column_roles
from sqlkit.qa.suggestions import date_columns, suggest_rollup, suggest_zipper

DAYS = ["2021-03-01", "2021-03-02", "2021-03-03"]
SELECT, SETTINGS, TABLE = "tasks/paid/select.sql", "tasks/paid/task.toml", "tables/paid.sql"
_STORAGE = (
    "partitioned by (dt string) stored as orc tblproperties ('sqlkit.partition.format'='yyyy-MM-dd');\n"
)


def build_sales(ws):
    ws.write(
        "tables/orders.sql", f"create table own.orders (id int, shop string, amount decimal(8,2)) {_STORAGE}"
    )
    ws.write(
        TABLE, f"-- Paid orders.\ncreate table own.paid (id int, shop string, net decimal(8,2)) {_STORAGE}"
    )
    ws.write("tables/totals.sql", f"create table own.totals (shop string, net decimal(18,2)) {_STORAGE}")
    ws.write(SETTINGS, '# Ask finance.\nkind = "partition"\ntarget = "own.paid"  # daily\nkey = ["id"]\n')
    ws.write(SELECT, "select id, shop, amount as net\nfrom own.orders\nwhere dt = ${dt}\n")
    ws.write("tasks/totals/task.toml", 'kind = "partition"\ntarget = "own.totals"\n')
    ws.write(
        "tasks/totals/select.sql", "select shop, sum(net) as net from own.paid where dt = ${dt} group by shop"
    )
    assert all(each["status"] != "problem" for each in ws.setup())
    ws.load_text("own.orders", "id,shop,amount,dt\n" + "".join(f"1,a,10,{d}\n2,b,30,{d}\n" for d in DAYS))
    ws.run("paid", start=DAYS[0], end=DAYS[-1], downstream=True)
    return ws


def draft(editor, origin, old, new):
    text = editor.files()[origin]
    assert old in text
    editor.save(origin, text.replace(old, new), seen=text)
    return editor


def draft_fee(editor):
    """A tenth of each amount moves to a new column."""
    draft(editor, TABLE, "net decimal(8,2)", "net decimal(8,2), Fee decimal(8,2)")
    return draft(editor, SELECT, "amount as net", "amount * 0.9 as net, amount * 0.1 as fee")


def states(ws, task):
    return [status["state"] for status in ws.status(task)]


def by_day(ws, column, table="own.paid"):
    return ws.sql(f"select sum({column}) as v, dt from {table} group by dt order by dt")["v"].to_pylist()


def save(ws, kind, table, name, **changes):
    """Save a task as the form proposes it. Return the choices and the files."""
    suggest, files = (suggest_zipper, zipper_files) if kind == "zipper" else (suggest_rollup, rollup_files)
    found = profile(table_range := ws.table_range(table))
    choices = asdict(suggest(table_range, found, column_roles(table_range, found))) | changes
    dated_by = next(iter(date_columns(table_range, found).items()))
    new = files(ws.project(), name, Source(table_range.table, *dated_by), **choices)
    save_files(ws.project(), new)
    return choices, new
