"""Order lines, one to five an order and a fiftieth of them repeated, with their stores and goods."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from benchmarks import databases, ours

SQL = databases.statements(__file__)
TASK, FIRST, DAYS = "sale_daycount", date(2021, 8, 1), 30
RANGE = {"start": str(FIRST), "end": str(FIRST + timedelta(DAYS - 1))}


@dataclass(frozen=True)
class Trade:
    seed: int
    lines: int
    stores: int = 1_000
    goods: int = 20_000


def workspace(root: Path, trade: Trade) -> None:
    ours.create(root)
    sizes = {"orders": round(trade.lines / 3.06), "stores": trade.stores, "goods": trade.goods}
    with databases.connect(ours.warehouse(root), seed=trade.seed, first=FIRST, days=DAYS, **sizes) as db:
        db.execute(SQL["dimensions"]).execute(SQL["lines"])
