"""A small workspace with sensitive values, each of which holds SECRET or DIGITS."""

from sqlkit.project.access import User
from tests.support import Bench

SECRET, DIGITS = "Zq7", "987654"
DAY = "2021-01-01"
BY_DAY = "partitioned by (dt string) stored as orc tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd'"
TABLES = f"""
create table people (id int, city string, phone string, salary bigint)
{BY_DAY}, 'sqlkit.sensitive.columns' = 'phone, salary');
create table contacts (id int, mobile string, letters int, town string) {BY_DAY});
create table cities (city string, size int) stored as orc;
"""
ROLES = '[sharing]\nsign_in = "oidc"\noperators = ["operator"]\nviewers = ["viewer"]\n'
VIEWERS = [User("viewer"), User("operator", read_only=True), User(None, read_only=True)]
PEOPLE = f"id,city,phone,salary,dt\n1,north,{SECRET}-1,{DIGITS}1,{DAY}\n2,south,{SECRET}-2,{DIGITS}2,{DAY}\n"
PEOPLE += f"3,south,,,{DAY}\n"


def people(root):
    """Create the workspace in `root`, and return it."""
    root.mkdir(exist_ok=True)
    (root / "sqlkit.toml").write_text(ROLES, encoding="utf-8")
    ws = Bench(root)
    ws.write("tables/people.sql", TABLES)
    add_task(ws, "contacts", "select id, upper(phone) as mobile, 1 as letters, city as town, dt from people")
    ws.load_text("people", PEOPLE)
    ws.load_text("cities", "city,size\nnorth,1\nsouth,2\n")
    ws.run("contacts", DAY)
    return ws


def add_task(ws, name, select, settings=""):
    ws.write(f"tasks/{name}/task.toml", f'kind = "partition"\ntarget = "{name}"\n{settings}')
    ws.write(f"tasks/{name}/select.sql", select + " where dt in (${partitions})")


def leaks(text):
    """Return whether the text of any object holds a sensitive value."""
    return SECRET.lower() in str(text).lower() or DIGITS in str(text)
