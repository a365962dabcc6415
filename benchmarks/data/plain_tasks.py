"""Workspaces of small daily tasks, for the costs that do not come from rows."""

from datetime import date, timedelta
from pathlib import Path

FIRST = date(2010, 1, 1)
_BY_DAY = "partitioned by (dt string) stored as orc tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd')"
_TABLES = (
    "create table source (id int, amount decimal(18, 2)) ",
    "create table copy_NUMBER (id int, amount decimal(18, 2)) ",
)
_SELECT = "select id, amount + NUMBER as amount, dt from source where dt in (${partitions})"


def day(number: int) -> str:
    return str(FIRST + timedelta(number))


def workspace(root: Path, tasks: int, days: int) -> None:
    """A source with one row a day, and tasks that each copy it into a table of their own."""
    import sqlkit

    opened = sqlkit.init(root, blank=True)
    (root / "tables" / "source.sql").write_text(_TABLES[0] + _BY_DAY, encoding="utf-8")
    for number in map(str, range(tasks)):
        (folder := root / "tasks" / f"copy_{number}").mkdir()
        files = {
            root / "tables" / f"copy_{number}.sql": _TABLES[1] + _BY_DAY,
            folder / "task.toml": 'kind = "partition"\ntarget = "copy_NUMBER"\n',
            folder / "select.sql": _SELECT,
        }
        for path, text in files.items():
            path.write_text(text.replace("NUMBER", number), encoding="utf-8")
    rows = "".join(f"{number},1.50,{day(number)}\n" for number in range(days))
    (root / "source.csv").write_text(f"id,amount,dt\n{rows}", encoding="utf-8")
    opened.load("source", root / "source.csv")


def aged(root: Path, runs: int) -> None:
    """One task after this many runs of a day each, all of which can still be undone."""
    import sqlkit

    workspace(root, tasks=1, days=5_100)
    opened = sqlkit.open(root)
    for number in range(runs):
        opened.run("copy_0", day(number))
