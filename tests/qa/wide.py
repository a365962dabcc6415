"""A wide table of generated rows on DuckDB: a year of days, and columns of the usual kinds."""

from itertools import cycle

TABLE = "lab.wide"
# A name, a type, and DuckDB's SQL for a value, from a hash `{}` of the row and the column.
TEXT_KINDS = [
    ("state", "string", "'state ' || ({} % 12)"),
    ("city", "string", "case when {0} % 10 > 0 then 'city ' || ({0} // 10 % 300) end"),
    ("ref", "string", "'R' || ({} % 5000000)"),
]
KINDS = [
    ("amount", "decimal(18, 2)", "({0} % 1000) * ({0} // 1000 % 1000) / 100"),
    ("count", "bigint", "{} % 7"),
    ("rate", "double", "{} % 100000 / 1e5"),
    *TEXT_KINDS,
    ("fee", "decimal(38, 2)", "{} % 5000 / 100"),
    ("score", "int", "case when {0} % 5 > 0 then {0} // 5 % 100 end"),
    ("flag", "boolean", "{} % 4 = 0"),
    ("since", "date", "date '2019-01-01' + ({} % 700)::int"),
]


def create(ws, columns, rows, kinds=KINDS):
    chosen = list(zip(range(columns - 1), cycle(kinds)))
    definitions = ", ".join(f"{name}_{n} {kind}" for n, (name, kind, _) in chosen)
    partition_format = "'sqlkit.partition.format' = 'yyyy-MM-dd'"
    layout = f"partitioned by (dt string) stored as orc tblproperties ({partition_format})"
    ws.write("tables/wide.sql", f"create table {TABLE} ({definitions}) {layout}")
    values = ", ".join(sql.format(f"(hash(hash(i) // 1000 + {n}) // 4)::bigint") for n, (*_, sql) in chosen)
    day = f"(date '2021-01-01' + (i * 365 // {rows})::int)::varchar"
    engine = ws.engine(writing=True)
    engine.create(ws.project().table(TABLE))
    with engine._open_cursor() as cursor:
        cursor.execute(f"insert into {TABLE} select {values}, {day} from range({rows}) numbers (i)")
