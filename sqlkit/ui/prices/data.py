"""A table of daily prices, partitioned by year."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING

from sqlglot import exp

from sqlkit.api import Workspace
from sqlkit.sql import build
from sqlkit.sql.files.sql_file import packaged_query
from sqlkit.tasks.page_settings import Candles
from sqlkit.tasks.partition.task import PartitionTask
from sqlkit.ui.queries import Fetch, between, column_text, equals

if TYPE_CHECKING:
    import pandas as pd

PRICES = ["open", "high", "low", "close"]
_MOST_CANDLES = 520
_RUNS_SEARCHED = 500


@dataclass(frozen=True)
class YearCounts:
    rows: int = 0
    days: int = 0
    stocks: int = 0


class Quotes:
    def __init__(self, task: PartitionTask, columns: Candles, fetch: Fetch) -> None:
        self._table, self._columns, self._fetch = task.target, columns, fetch
        self._year = str(task.partition_column)

    def years(self) -> dict[str, YearCounts]:
        rows = self._fetch(self._query("quote_years")).to_pylist()
        return {r["quote_year"]: YearCounts(r["row_count"], r["day_count"], r["stock_count"]) for r in rows}

    def stocks(self, first: str, last: str) -> dict[str, str]:
        query = self._query("quoted_stocks", in_years=between(self._table, self._year, first, last))
        return {
            row["stock_id"]: (row["dated_name"] or "").partition("|")[2]
            for row in self._fetch(query).to_pylist()
        }

    def prices(self, stock: str, first: str, last: str, adjusted: bool) -> pd.DataFrame:
        """A row per day. A day of suspension has no prices, nor has one with no factor to adjust by."""
        import pandas as pd

        named = self._columns
        sources = {name: build.column(getattr(named, name)) for name in (*PRICES, "volume")}
        optional = {"factor": named.factor, "traded": named.traded}
        numbers = {**sources, **{n: build.column(c) if c else build.literal(1) for n, c in optional.items()}}
        outputs = [build.named(exp.cast(value, exp.DType.DOUBLE), name) for name, value in numbers.items()]
        where = exp.and_(between(self._table, self._year, first, last), equals(self._table, named.id, stock))
        query = build.select([build.named(build.column(named.day), "day"), *outputs], self._table.name, where)
        frame = self._fetch(query).to_pandas()
        frame = frame.set_index(pd.to_datetime(frame.pop("day"))).sort_index()
        frame["suspended"] = frame.pop("traded") == 0
        if adjusted:
            frame[PRICES] = frame[PRICES].mul(frame["factor"], axis=0)
        frame.loc[frame["suspended"], PRICES] = float("nan")
        return frame

    def _query(self, name: str, **more: object) -> exp.Query:
        named = self._columns
        plain = {"year": self._year, "day": named.day, "id": named.id, "volume": named.volume}
        values = {key: build.column(column) for key, column in plain.items()}
        return packaged_query(__file__, name).bind(
            {**values, "name": column_text(self._table, named.name), **more}, {"quotes": self._table.name}
        )


def candles(prices: pd.DataFrame) -> tuple[str, pd.DataFrame]:
    """Days, or the weeks or months that are few enough to tell apart."""
    if len(prices) <= _MOST_CANDLES:
        return "day", prices
    unit, code = ("week", "W") if len(prices) <= _MOST_CANDLES * 5 else ("month", "M")
    folds = {
        "open": "first",
        "high": "max",
        "low": "min",
        "close": "last",
        "volume": "sum",
        "suspended": "all",
    }
    return unit, prices.groupby(prices.index.to_period(code).start_time).agg(folds)


def last_loads(task: PartitionTask, workspace: Workspace) -> dict[str, datetime]:
    """When a run that still stands last wrote each partition, found it up to date or adopted it."""
    found: dict[str, datetime] = {}
    for run in workspace.ledger.newest(_RUNS_SEARCHED, task.stored_target.name, workspace.connection):
        stands = run.action != "undo" and not run.undone_by and not run.options.dry_run
        if stands and run.finished:
            for outcome in (outcome for step in workspace.ledger.steps(run.id) for outcome in step.outcomes):
                if outcome.status in ("changed", "unchanged", "adopted"):
                    found[outcome.partition] = max(run.finished, found.get(outcome.partition, run.finished))
    return found
