import pandas as pd
import pytest

from sqlkit.tasks.page_settings import read_candles
from sqlkit.ui.prices.data import Quotes, YearCounts, candles, last_loads
from tests.ui import small


@pytest.fixture
def task(task_named):
    return task_named("stock_reload")


@pytest.fixture
def quotes(task, filled):
    return Quotes(task, read_candles(task), filled.read)


def test_years(quotes):
    assert quotes.years() == {"2015": YearCounts(1, 1, 1), "2016": YearCounts(5, 4, 2)}


def test_a_stock_has_its_latest_name_in_the_chosen_years(quotes):
    assert quotes.stocks("2015", "2015") == {"600001.XSHG": "老浦江"}
    assert list(quotes.stocks("2015", "2016").values()) == ["浦江", "南山"]


@pytest.mark.parametrize(("adjusted", "closes"), [(False, [20, 0, 11, 12]), (True, [10, 0, 11, 0])])
def test_a_price_is_missing_if_suspended_or_adjusted_without_a_factor(quotes, adjusted, closes):
    prices = quotes.prices("600001.XSHG", "2016", "2016", adjusted)
    assert list(prices["close"].fillna(0)) == closes
    assert list(prices["suspended"]) == [False, True, False, False]
    assert list(prices["volume"]) == [100, 0, 100, 100]


def test_many_days_are_grouped_into_weeks():
    days = pd.bdate_range("2016-01-04", periods=600)
    rising = dict.fromkeys(("open", "high", "low", "close"), range(600))
    unit, bars = candles(pd.DataFrame({**rising, "volume": 1, "suspended": False}, index=days))
    assert (unit, len(bars)) == ("week", 120)
    assert dict(bars.iloc[1]) == {"open": 5, "high": 9, "low": 5, "close": 9, "volume": 5, "suspended": False}


def test_a_preview_or_an_undone_run_does_not_count_as_a_load(task, own_copy, tmp_path):
    def loaded():
        return set(last_loads(task, own_copy))

    new = small.response(tmp_path / "new.json", [small.quote("2017-01-03", 9)])
    own_copy.load("sensitop.equd_json_tmp", new)
    preview = own_copy.run("stock_reload", "2017", dry_run=True)
    assert loaded() == {"2015", "2016"}
    own_copy.confirm(preview.id)
    assert loaded() == {"2015", "2016", "2017"}
    own_copy.undo()
    assert loaded() == {"2015", "2016"}
