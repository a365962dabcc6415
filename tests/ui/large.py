"""A workspace in the style of a real warehouse: five layers, long names, and dimensions that many tasks read.

With 10 subjects it has 300 tables and 200 tasks.
"""

from random import Random

import sqlkit
from tests.support import Bench

SUBJECTS = (
    "trade",
    "traffic",
    "user",
    "coupon",
    "logistics",
    "payment",
    "refund",
    "search",
    "stock",
    "store",
)
_FACTS = ("order_detail", "status_change_log", "daily_snapshot", "cancel_detail", "audit_record", "event_log")
_PART = "select id, amount, dt from {source} where dt in (${{partitions}})"
_DDL = """create table {name} (id string, amount bigint) partitioned by (dt string) stored as orc
tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd');
"""


def sources_by_table(subjects=SUBJECTS):
    """Return what each table is built from. A table comes after its sources."""
    random, tables = Random(1), {}

    def add(layer, names, sources):
        added = [f"mall_{layer}.{layer}_{name}" for name in names]
        tables.update({table: sorted(set(sources(place))) for place, table in enumerate(added)})
        return added

    masters = add(
        "ods", [f"{s}_{part}_full" for s in subjects for part in ("info", "category")], lambda _: []
    )
    dims = add("dim", [f"{s}_full" for s in subjects], lambda place: masters[2 * place : 2 * place + 2])
    summaries = []

    def add_subject(subject):
        logs = add("ods", [f"{subject}_{f}_inc" for f in (*_FACTS, "extra_info", "tag")], lambda _: [])
        facts = add(
            "dwd", [f"{subject}_{fact}_inc" for fact in _FACTS], lambda n: [logs[n], logs[6 + n % 2], dims[0]]
        )
        days = add(
            "dws",
            [
                f"{subject}_{by}_1d"
                for by in ("user_sku_order", "province_order", "session_page_view", "shop")
            ],
            lambda n: [facts[n], random.choice(facts), random.choice(dims[:3])],
        )
        totals = add(
            "dws", [f"{subject}_{by}_nd" for by in ("user_sku", "province", "session")], lambda n: [days[n]]
        )
        summaries.extend(totals)
        reports = (
            "stats_by_trademark",
            "repeat_purchase_rate_by_category",
            "funnel",
            "top3",
            "retention",
            "kpi",
        )
        add(
            "ads",
            [f"{subject}_{report}" for report in reports],
            lambda n: [(totals + days)[n], random.choice(summaries), random.choice(dims + facts)],
        )

    for subject in subjects:
        add_subject(subject)
    return tables


def build(root, tables):
    """Create a workspace with no rows, from each table's sources. A task has the name of its table."""
    workspace = Bench(sqlkit.init(root, blank=True).root)
    for table, sources in tables.items():
        name = table.partition(".")[2]
        workspace.write(f"tables/{name}.sql", _DDL.format(name=table))
        if sources:
            rows = " union all ".join(_PART.format(source=source) for source in sources)
            workspace.write(f"tasks/{name}/task.toml", f'kind = "partition"\ntarget = "{table}"\n')
            select = f"select id, sum(amount) as amount, dt from ({rows}) parts group by id, dt"
            workspace.write(f"tasks/{name}/select.sql", select)
    return workspace
