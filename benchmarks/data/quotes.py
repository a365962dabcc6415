"""Responses of getMktEqud: a year of 244 trading days, as a file a day or as one."""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path

from benchmarks import databases

SQL = databases.statements(__file__)
TASK, YEAR, TRADING_DAYS = "stock_reload", 2015, 244
_HEAD, _TAIL = '{"retCode":1,"retMsg":"Success","data":[', "]}"


@dataclass(frozen=True)
class Market:
    seed: int
    stocks: int
    years: tuple[int, ...] = (YEAR,)
    days_per_file: int = 1

    @property
    def rows(self) -> int:
        return self.stocks * TRADING_DAYS * len(self.years)


def files(folder: Path, market: Market) -> None:
    with databases.connect(seed=market.seed, stocks=market.stocks) as db:
        for days in map(_trading_days, market.years):
            for start in range(0, len(days), market.days_per_file):
                held = days[start : start + market.days_per_file]
                quotes = db.execute(SQL["quotes"], [held]).fetchall()
                text = f"{_HEAD}{','.join(quote for (quote,) in quotes)}{_TAIL}"
                (folder / f"equd_{held[0]:%Y%m%d}.json").write_text(text, encoding="utf-8")


def land(root: Path, *folders: Path) -> Path:
    (landing := root / "landing" / "equd").mkdir(parents=True, exist_ok=True)
    for file in (file for folder in folders for file in folder.iterdir()):
        (landing / file.name).hardlink_to(file)
    return root


def _trading_days(year: int) -> list[date]:
    days = (date(year, 1, 4) + timedelta(number) for number in range(360))
    return [day for day in days if day.weekday() < 5][:TRADING_DAYS]
