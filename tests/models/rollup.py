"""Daily sales by group type, in loops and exact fractions."""

from collections import defaultdict
from decimal import Decimal
from fractions import Fraction

from tests.models import Refused

__all__ = ["COLUMNS", "Refused", "dws_rows"]

LEVELS = ("city", "trade_area", "store", "brand", "max_class", "mid_class", "min_class")
GROUPS = {
    "all": (),
    "city": ("city",),
    "trade_area": ("city", "trade_area"),
    "store": ("city", "trade_area", "store"),
    "brand": ("brand",),
    "max_class": ("max_class",),
    "mid_class": ("max_class", "mid_class"),
    "min_class": ("max_class", "mid_class", "min_class"),
}
# What each amount adds up, and the trait that a line needs.
AMOUNTS = {
    "sale_amt": ("price", "any"),
    "plat_amt": ("fee_share", "any"),
    "deliver_sale_amt": ("price", "delivered"),
    "mini_app_sale_amt": ("price", "miniapp"),
    "android_sale_amt": ("price", "android"),
    "ios_sale_amt": ("price", "ios"),
    "pcweb_sale_amt": ("price", "pcweb"),
}
COUNTS = {
    "order_cnt": "any",
    "eva_order_cnt": "reviewed",
    "bad_eva_order_cnt": "badly reviewed",
    "deliver_order_cnt": "delivered",
    "refund_order_cnt": "refunded",
    "miniapp_order_cnt": "miniapp",
    "android_order_cnt": "android",
    "ios_order_cnt": "ios",
    "pcweb_order_cnt": "pcweb",
}
MEMBER_COLUMNS = [f"{level}_{part}" for level in LEVELS for part in ("id", "name")]
COLUMNS = [*MEMBER_COLUMNS, "group_type", *AMOUNTS, *COUNTS, "dt"]


def dws_rows(orders, shops, goods):
    """The rows of dws_sale_daycount for every day in `orders`, in no particular order.

    The arguments are lists of dicts with the source tables' columns; an absent key is NULL.
    """
    lines = order_lines(orders, by_id(shops), by_id(goods))
    for order in grouped(lines, ["dt", "order_id"]).values():
        share_fee(order)

    rows = []
    for group_type, levels in GROUPS.items():
        columns = ["dt"] + [f"{level}_{part}" for level in levels for part in ("id", "name")]
        for member, group in grouped(lines, columns).items():
            row = dict.fromkeys(COLUMNS)
            row.update(zip(columns, member, strict=True), group_type=group_type)
            for name, (field, trait) in AMOUNTS.items():
                row[name] = half_up(sum(line[field] for line in group if trait in line["traits"]), 2)
            for name, trait in COUNTS.items():
                row[name] = len({line["order_id"] for line in group if trait in line["traits"]})
            rows.append(row)
    return rows


def order_lines(orders, shops, goods):
    """One dict for each line, however many copies it has."""
    lines = []
    for key, copies in grouped(orders, ["dt", "order_id", "goods_id", "order_goods_id"]).items():
        dt, order_id, goods_id, _ = key
        store_id = max(known(copies, "store_id"), default=None)
        lines.append(
            {
                **shops.get(store_id, {}),
                **goods.get(goods_id, {}),
                "dt": dt,
                "order_id": order_id,
                "store_id": store_id,
                "price": max(map(Fraction, known(copies, "total_price")), default=0),
                "fee": max(map(Fraction, known(copies, "plat_fee")), default=None),
                "traits": {trait for copy in copies for trait in traits(copy)},
            }
        )
    return lines


def traits(copy):
    yield "any"
    if copy.get("order_from") in ("miniapp", "android", "ios", "pcweb"):
        yield copy["order_from"]
    if copy.get("evaluation_id") is not None:
        yield "reviewed"
        if copy.get("geval_scores") is not None and copy["geval_scores"] <= 6:
            yield "badly reviewed"
    if copy.get("delievery_id") is not None:
        yield "delivered"
    if copy.get("refund_id") is not None:
        yield "refunded"


def share_fee(order):
    fee = max(known(order, "fee"), default=0)
    total = sum(line["price"] for line in order)
    for line in order:
        part = Fraction(line["price"], total) if total else Fraction(1, len(order))
        line["fee_share"] = Fraction(half_up(fee * part, 8))


def by_id(rows):
    ids = known(rows, "id")
    if len(ids) != len(set(ids)):
        raise Refused("a repeated id would multiply sales")
    # A NULL id joins with nothing.
    return {row["id"]: row for row in rows if row.get("id") is not None}


def grouped(rows, columns):
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row.get(column) for column in columns)].append(row)
    return groups


def known(rows, column):
    return [row[column] for row in rows if row.get(column) is not None]


def half_up(value, places):
    """Round to a Decimal, with halves going away from zero as they do in SQL."""
    units = int(abs(value) * 10**places + Fraction(1, 2))
    return Decimal(f"{-units if value < 0 else units}e-{places}")
