BY_DAY = "partitioned by (dt string) stored as orc tblproperties ('sqlkit.partition.format'='yyyy-MM-dd')"
DAY, NEXT_DAY = "2021-01-01", "2021-01-02"


def define(ws, select, target="id int, v int", source="id int, v int", settings='key = ["id"]'):
    """Define the task t, which fills tgt from src."""
    ws.write("tables/t.sql", f"create table src ({source}) {BY_DAY}; create table tgt ({target}) {BY_DAY};")
    ws.write("tasks/t/task.toml", f'kind = "partition"\ntarget = "tgt"\n{settings}\n')
    ws.write("tasks/t/select.sql", select)
