"""The data of the Stock reload page: a table of daily prices, partitioned by year."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from sqlglot import exp

from sqlkit.api import Workspace
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import packaged_query
from sqlkit.sql.types import Fetch
from sqlkit.tasks.page_settings import Candles
from sqlkit.tasks.partition.task import PartitionTask
from sqlkit.ui.queries import between, column_text, equals

if TYPE_CHECKING:
    import pandas as pd

PRICES = ["open", "high", "low", "close"]
_MAX_CANDLES = 520
_MAX_RUNS_SEARCHED = 500


@dataclass(frozen=True)
class YearCounts:
    rows: int = 0
    days: int = 0
    stocks: int = 0


class Quotes:
    """Reads a table of daily prices for the Stock reload page. `first` and `last` are years."""

    def __init__(self, task: PartitionTask, columns: Candles, fetch: Fetch) -> None:
        self._table, self._columns, self._fetch = task.target, columns, fetch
        self._year = str(task.partition_column)

    def years(self) -> dict[str, YearCounts]:
        rows = self._fetch(self._query("quote_years")).to_pylist()
        return {r["quote_year"]: YearCounts(r["row_count"], r["day_count"], r["stock_count"]) for r in rows}

    def stocks(self, first: str, last: str) -> dict[str, str]:
        """Return each stock's id and latest name, the most traded stock first."""
        query = self._query("quoted_stocks", in_years=between(self._table, self._year, first, last))
        return {
            row["stock_id"]: (row["dated_name"] or "").partition("|")[2]
            for row in self._fetch(query).to_pylist()
        }

    def prices(self, stock: str, first: str, last: str, adjusted: bool) -> pd.DataFrame:
        """Return one row for each day.

        Prices are NaN on a suspended day. Adjusted prices are also NaN on a day that has no factor.
        """
        import pandas as pd

        columns = self._columns
        sources = {name: build.column(getattr(columns, name)) for name in (*PRICES, "volume")}
        optional = {"factor": columns.factor, "traded": columns.traded}
        numbers = {**sources, **{n: build.column(c) if c else build.literal(1) for n, c in optional.items()}}
        outputs = [build.named(exp.cast(value, exp.DType.DOUBLE), name) for name, value in numbers.items()]
        where = exp.and_(
            between(self._table, self._year, first, last), equals(self._table, columns.id, stock)
        )
        query = build.select(
            [build.named(build.column(columns.day), "day"), *outputs], self._table.name, where
        )
        frame = self._fetch(query).to_pandas()
        frame = frame.set_index(pd.to_datetime(frame.pop("day"))).sort_index()
        frame["suspended"] = frame.pop("traded") == 0
        if adjusted:
            frame[PRICES] = frame[PRICES].mul(frame["factor"], axis=0)
        frame.loc[frame["suspended"], PRICES] = float("nan")
        return frame

    def _query(self, name: str, **extra_values: object) -> exp.Query:
        columns = self._columns
        names = {"year": self._year, "day": columns.day, "id": columns.id, "volume": columns.volume}
        values = {key: build.column(column) for key, column in names.items()}
        return packaged_query(__file__, name).bind(
            {**values, "name": column_text(self._table, columns.name), **extra_values},
            {"quotes": self._table.name},
        )


def candles(prices: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """Return a unit and its candles: days, or else weeks or months if there are too many days to draw."""
    if len(prices) <= _MAX_CANDLES:
        return "day", prices
    unit, frequency = ("week", "W") if len(prices) <= _MAX_CANDLES * 5 else ("month", "M")
    aggregates = {
        "open": "first",
        "high": "max",
        "low": "min",
        "close": "last",
        "volume": "sum",
        "suspended": "all",
    }
    return unit, prices.groupby(prices.index.to_period(frequency).start_time).agg(aggregates)


def last_loads(task: PartitionTask, workspace: Workspace) -> dict[str, datetime]:
    """Return when each partition was last written, found unchanged or adopted. Undone runs do not count."""
    loads: dict[str, datetime] = {}
    for run in workspace.ledger.newest(_MAX_RUNS_SEARCHED, task.stored_target.name, workspace.connection):
        is_in_effect = run.action != "undo" and not run.undone_by and not run.options.dry_run
        if is_in_effect and run.finished:
            for outcome in (outcome for step in workspace.ledger.steps(run.id) for outcome in step.outcomes):
                if outcome.status in ("changed", "unchanged", "adopted"):
                    loads[outcome.partition] = max(run.finished, loads.get(outcome.partition, run.finished))
    return loads
