"""A rollup with every kind of measure, and its figures for any set of lines, in exact fractions."""

import random
from decimal import Decimal
from fractions import Fraction

from tests.models.rollup import grouped, half_up, known

BY_DAY = "partitioned by (dt string) stored as orc tblproperties ('sqlkit.partition.format' = 'yyyy-MM-dd')"
TABLES = f"""
create table own.visits (order_id string, buyer int, city string, shop string, price decimal(10, 2)) {BY_DAY};
create table own.figures (
    group_type string, city string, shop string, sales decimal(18, 2), orders bigint, buyers bigint,
    big_buyers bigint, cheapest decimal(10, 2), dearest int, last_order string, mean_price decimal(10, 2),
    mean_big decimal(10, 2), prices bigint
) {BY_DAY};
"""
TASK = """
kind = "rollup"
target = "own.figures"
[levels]
city = { id = "city" }
shop = { id = "shop" }
[groups]
all = []
city = ["city"]
shop = ["city", "shop"]
[measures]
sales = { sum = "price" }
orders = { count = "order_id" }
buyers = { count = "buyer" }
big_buyers = { count = "buyer", where = "price > 8" }
cheapest = { min = "price" }
dearest = { max = "price", where = "price > 8" }
last_order = { max = "order_id" }
mean_price = { avg = "price", weight = "prices" }
mean_big = { avg = "price", where = "price > 8" }
[page]
counts_add_up = ["order_id"]
"""
GROUPS = {"all": [], "city": ["city"], "shop": ["city", "shop"]}
DAYS = ["2021-03-01", "2021-03-02", "2021-03-03"]


def write_task(workspace):
    workspace.write("tables/figures.sql", TABLES)
    workspace.write("tasks/figures/task.toml", TASK)
    workspace.write("tasks/figures/select.sql", "select * from own.visits where dt in (${partitions})")


def random_lines(seed):
    rng = random.Random(seed)
    lines = [
        {
            "order_id": f"{day}/{rng.randrange(12)}",
            "buyer": rng.choice([None, *range(14)]),
            "city": rng.choice(["north", "south", None]),
            "shop": rng.choice(["s1", "s2", "s3", None]),
            "price": rng.choice([None, *(Decimal(rng.randrange(-200, 1200)) / 100 for _ in range(4))]),
            "dt": day,
        }
        for day in rng.choices(DAYS, [1, 3, 9], k=120)
    ]
    # Their average is 1.005, which a double holds as slightly less.
    half = {"order_id": "half", "buyer": 1, "city": "west", "shop": "s1", "dt": DAYS[0]}
    return [*lines, {**half, "price": Decimal("1.00")}, {**half, "price": Decimal("1.01")}]


def figures(lines):
    prices = known(lines, "price")
    big = [line for line in lines if (line["price"] or 0) > 8]

    def average(values):
        return half_up(Fraction(sum(values)) / len(values), 2) if values else None

    return {
        "sales": sum(prices),
        "orders": len(set(known(lines, "order_id"))),
        "buyers": len(set(known(lines, "buyer"))),
        "big_buyers": len(set(known(big, "buyer"))),
        "cheapest": min(prices, default=None),
        "dearest": max(map(int, known(big, "price")), default=None),
        "last_order": max(known(lines, "order_id"), default=None),
        "mean_price": average(prices),
        "mean_big": average(known(big, "price")),
        "prices": len(prices),
    }


def rows(lines):
    """The rows of own.figures, as tuples."""
    return [
        (group, *[*member, None, None][:2], *figures(members).values(), day)
        for group, columns in GROUPS.items()
        for (day, *member), members in grouped(lines, ["dt", *columns]).items()
    ]
