"""Three tables in a row, to edit the task in the middle of: orders -> paid -> totals."""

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
