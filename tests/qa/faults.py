"""Data errors to inject into the demo's tables, and the words that the finding for each must contain."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from tests.support import DWS, ORDERS, QUOTES, ZIPPER

LINES = "yp_ods.ods_order_goods"
DAY, LAST_DAYS = "2021-06-26", ("2021-07-08", "2021-07-09", "2021-07-10", "2021-07-11")
YEAR, TRADING_DAY, PERSON = "1993", date(1993, 6, 15), "10001"


@dataclass(frozen=True)
class Fault:
    name: str
    table: str
    corrupt: Callable
    """Takes the rows of `partitions` and a function that reads another table, and returns the bad rows."""
    severity: str
    words: tuple[str, ...]
    partitions: tuple[str, ...] = (DAY,)


def set_values(where=lambda row: True, **values):
    """Set columns in the matching rows. A value may be a function of the row."""

    def corrupted(row):
        return {**row, **{name: value(row) if callable(value) else value for name, value in values.items()}}

    return lambda rows, others: [corrupted(row) if where(row) else row for row in rows]


def without(where):
    return lambda rows, others: [row for row in rows if not where(row)]


def of_group(name):
    return lambda row: row["group_type"] == name


def doubled(rows, others):
    return rows + rows


def fee_per_line(rows, others):
    """Sum the fees as the textbook job does: an order's fee once for each of its lines."""
    fees = sum(line["plat_fee"] for line in others(ORDERS, [DAY]))
    [total] = [row["plat_amt"] for row in rows if row["group_type"] == "all"]
    return set_values(plat_amt=lambda row: round(row["plat_amt"] * fees / total, 2))(rows, others)


def store_in_another_area(rows, others):
    areas = sorted({row["trade_area_id"] for row in rows if row["group_type"] == "trade_area"})
    moved = next(row for row in rows if row["group_type"] == "store" and row["trade_area_id"] == areas[0])
    return set_values(lambda row: row is moved, trade_area_id=areas[1])(rows, others)


def in_history(change):
    """`change` takes one person's versions, in order."""

    def corrupt(rows, others):
        versions = sorted((row for row in rows if row["emp_id"] == PERSON), key=lambda row: row["start_date"])
        return [row for row in rows if row["emp_id"] != PERSON] + change(*versions)

    return corrupt


def traded(row):
    return row["tradeDate"] == TRADING_DAY and row["isOpen"] == 1


def _rollup(name, corrupt, *words, partitions=(DAY,)):
    return Fault(name, DWS, corrupt, "block", (*words, partitions[0]), partitions)


def _outlier(name, table, corrupt, *words, partitions=(DAY,)):
    return Fault(name, table, corrupt, "warn", (*words, partitions[0]), partitions)


def _zipper(name, change, *words):
    return Fault(name, ZIPPER, in_history(change), "block", (*words, PERSON), ())


def _stock(name, corrupt, *words):
    return Fault(name, QUOTES, corrupt, "block", (*words, YEAR), (YEAR,))


FAULTS = [
    _rollup("doubled day", doubled, "twice"),
    _rollup("missing day", without(bool), "no rows"),
    _rollup("misspelt group_type", set_values(of_group("max_class"), group_type="max_clas"), "'max_clas'"),
    _rollup("group_type with a space", set_values(of_group("city"), group_type="city "), "'city '"),
    _rollup("missing group", without(of_group("brand")), "'brand'"),
    _rollup("fee summed per line", fee_per_line, "plat_amt"),
    _rollup("channel gone to zero", set_values(ios_sale_amt=Decimal(0), ios_order_cnt=0), "ios_", "is 0"),
    _rollup("unit slip", set_values(sale_amt=lambda row: row["sale_amt"] * 100), "sale_amt"),
    _rollup("dimension gone NULL", set_values(city_name=None), "city_name", "NULL"),
    _rollup(
        "cell filled outside its group", set_values(of_group("brand"), city_id="c1"), "city_id", "'brand'"
    ),
    _rollup("count beyond its bound", set_values(of_group("brand"), order_cnt=5000), "order_cnt", "'brand'"),
    _rollup("child under another parent", store_in_another_area, "'store'", "'trade_area'"),
    # No task writes this table, so it has no key and no source to compare with.
    _outlier("doubled day of a raw table", LINES, doubled, "50% of the rows", "copies"),
    _outlier("missing day of a raw table", LINES, without(bool), "no rows"),
    _outlier(
        "day loaded in part", LINES, lambda rows, others: rows[: len(rows) // 5], "rows", "usually about"
    ),
    _outlier(
        "unit slip in lines",
        ORDERS,
        set_values(total_price=lambda row: row["total_price"] * 100),
        "total_price",
        "times",
    ),
    _outlier("fee gone to zero", ORDERS, set_values(plat_fee=Decimal(0)), "plat_fee is 0", "usually about"),
    _outlier("column gone NULL", ORDERS, set_values(store_id=None), "store_id is NULL", partitions=LAST_DAYS),
    _outlier("column gone empty", ORDERS, set_values(store_id=""), "store_id is empty"),
    Fault(
        "channel in capitals",
        ORDERS,
        set_values(lambda row: row["order_from"] == "ios", order_from="IOS"),
        "warn",
        ("'IOS' beside 'ios'",),
    ),
    _zipper("overlap", lambda a, b, *rest: [{**a, "end_date": b["end_date"]}, b, *rest], "overlap"),
    _zipper("gap", lambda a, b, *rest: [a, *rest], "a gap between"),
    _zipper(
        "two open rows",
        lambda *versions: [*versions[:-2], {**versions[-2], "end_date": "99991231"}, versions[-1]],
        "open rows",
    ),
    _zipper("empty version", lambda a, *rest: [a, {**a, "start_date": a["end_date"]}, *rest], "no day"),
    _stock("repeated quotes", lambda rows, others: rows + list(filter(traded, rows)), "secID"),
    _stock("high below low", set_values(traded, highestPrice=lambda row: row["lowestPrice"] - 1), "below"),
    _stock(
        "close out of range", set_values(traded, closePrice=lambda row: row["highestPrice"] + 1), "outside"
    ),
    _stock("quotes in the wrong year", set_values(traded, tradeDate=date(1994, 1, 1)), "not in the year"),
]
