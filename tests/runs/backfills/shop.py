"""Snapshots of members -> a zipper of their tiers -> sales joined to it by date -> totals by month."""

from datetime import date, timedelta

from tests.runs.backfills.support import task
from tests.support import Bench

DAYS = [f"2021-03-0{day}" for day in range(1, 6)]
AS_OF = "z.start_date <= {0} and {0} < z.end_date"
BY_DAY = "partitioned by (dt string) stored as orc tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd')"
FACTS = (
    f"select s.dt, s.id, z.tier from sales s left join tiers z on z.id = s.id and {AS_OF.format('s.dt')} "
    "where s.dt in (${partitions})"
)
TOTALS = (
    "select substr(dt, 1, 7) as mon, tier, count(*) as n from facts "
    "where substr(dt, 1, 7) in (${partitions}) group by substr(dt, 1, 7), tier"
)


def open_shop(root):
    (root / "sqlkit.toml").touch()
    (root / "tables").mkdir()
    (root / "tasks").mkdir()
    return define_shop(Bench(root))


def define_shop(ws):
    ws.write(
        "tables/shop.sql",
        f"create table members (id int, tier string, note string) {BY_DAY};\n"
        f"create table sales (id int, sold_at string) {BY_DAY};\n"
        "create table tiers (id int, tier string, note string, start_date string, end_date string) "
        "stored as orc;\n"
        f"create table facts (id int, tier string) {BY_DAY};\n"
        "create table totals (tier string, n bigint) partitioned by (mon string) stored as orc "
        "tblproperties ('sqlkit.partition.format' = 'yyyy-MM');\n",
    )
    ws.write(
        "tasks/tiers/task.toml",
        'kind = "zipper"\nsource = "members"\ntarget = "tiers"\nkey = ["id"]\ntracked = ["tier"]\n'
        'untracked = ["note"]\nsnapshots = true\ndate_format = "yyyy-MM-dd"\n',
    )
    task(ws, "facts", "facts", FACTS)
    task(ws, "totals", "totals", TOTALS)
    return ws


def deliver(ws, tiers, note=""):
    return ws.load_rows(
        "members", [{"id": 1, "tier": t, "note": note, "dt": day} for day, t in tiers.items()]
    )


def sell(ws, days, member=1):
    """A sale is delivered the day after it was made."""
    times = {day: f"{date.fromisoformat(day) - timedelta(1)} 10:00:00" for day in days}
    return ws.load_rows("sales", [{"id": member, "sold_at": time, "dt": day} for day, time in times.items()])


def wanted(ws, name):
    """Return the partitions that are not done, with their reasons."""
    return {each["partition"]: each["reason"] for each in ws.status(name) if each["state"] != "done"}
