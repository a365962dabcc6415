"""Daily quotes of made-up companies, packed into the responses that a downloader would have saved."""

from bisect import bisect_right
from datetime import date
from itertools import groupby
from math import exp, log
from random import Random
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from sqlkit.starter.demo.days import days_between, is_weekend

# The index's turning points. The first and last are also the ends of the calendar.
_TURNING_POINTS = (
    (date(1990, 12, 19), 100),
    (date(1993, 2, 15), 330),
    (date(1994, 7, 29), 130),
    (date(1997, 5, 12), 340),
    (date(1999, 5, 18), 270),
    (date(2001, 6, 13), 500),
    (date(2005, 7, 11), 250),
    (date(2007, 10, 16), 1150),
    (date(2008, 11, 4), 400),
    (date(2009, 8, 4), 780),
    (date(2014, 6, 20), 540),
    (date(2015, 6, 12), 1300),
    (date(2016, 1, 28), 690),
    (date(2016, 12, 30), 820),
)
# Days closed, by month. The Spring Festival is given a fixed week.
_HOLIDAYS = {1: range(1, 2), 2: range(8, 15), 5: range(1, 4), 10: range(1, 8)}


class TradingDay(NamedTuple):
    day: date
    level: float
    """The logarithm of the index."""
    heat: float
    """How excited trading is: 1 in a flat market, more in a boom or a bust."""


def make_trading_days(random: Random) -> list[TradingDay]:
    turning_days = [day for day, _ in _TURNING_POINTS]
    trading_days = []
    noise, heat = 0.0, 1.0
    for day in days_between(turning_days[0], turning_days[-1]):
        if is_weekend(day) or day.day in _HOLIDAYS.get(day.month, ()):
            continue
        leg = min(bisect_right(turning_days, day), len(_TURNING_POINTS) - 1)
        (start, start_index), (end, end_index) = _TURNING_POINTS[leg - 1], _TURNING_POINTS[leg]
        slope = log(end_index / start_index) / (end - start).days
        heat += 0.05 * (1 + 300 * abs(slope) - heat)
        noise = 0.985 * noise + random.gauss(0, 0.008 * heat)
        trading_days.append(TradingDay(day, log(start_index) + slope * (day - start).days + noise, heat))
    return trading_days


# In order of listing.
_COMPANIES = (
    "Lantern Steel",
    "云鲸电子",
    "Puffin Bank",
    "Teapot Motors",
    "纸鸢航空",
    "Walrus Shipping",
    "Pebble Cement",
    "竹蜻蜓机械",
    "Firefly Power",
    "Acorn Foods",
    "月兔乳业",
    "Kite Telecom",
    "Marmot Mining",
    "雪狐制药",
    "Thimble Textiles",
    "Otter Water",
    "萤火能源",
    "Snail Rail",
    "Igloo Property",
    "青蛙酒业",
    "Beetle Chemicals",
    "Quill Media",
    "蒲公英农业",
    "Tortoise Insurance",
    "Sundial Solar",
    "海星软件",
    "Gecko Robotics",
    "Pelican Parcels",
    "风铃传媒",
    "Narwhal Cloud",
)
_FIRST_LISTINGS = 3
_DAILY_LIMIT = 0.1
_SUSPENSION_CHANCE = 0.002
_SPLIT_ABOVE = 24


class Quote(msgspec.Struct, gc=False):
    """One element of a getMktEqud response's `data`, under the vendor's names."""

    secID: str
    ticker: str
    secShortName: str
    exchangeCD: str
    tradeDate: date
    preClosePrice: float
    actPreClosePrice: float
    openPrice: float
    highestPrice: float
    lowestPrice: float
    closePrice: float
    turnoverVol: int
    turnoverValue: int
    dealAmount: int
    turnoverRate: float
    accumAdjFactor: float
    negMarketValue: int
    marketValue: int
    PE: float
    PE1: float
    PB: float
    isOpen: int


def make_quotes(random: Random) -> list[Quote]:
    """Every stock's quotes, by day and then by id."""
    days = make_trading_days(random)
    # The last company lists about a year before the end.
    spacing = (len(days) - 250) // (len(_COMPANIES) - _FIRST_LISTINGS)
    quotes = []
    for number, company in enumerate(_COMPANIES, start=1):
        listed = max(0, (number - _FIRST_LISTINGS) * spacing - random.randrange(spacing // 2))
        quotes += _stock_quotes(random, number, company, days[listed:])
    return sorted(quotes, key=lambda quote: quote.tradeDate)


def _stock_quotes(random: Random, number: int, company: str, days: list[TradingDay]) -> list[Quote]:
    # Real tickers are all digits.
    ticker = f"DEMO{number:02}"
    exchange = "XSHG" if number % 2 else "XSHE"
    sec_id = f"{ticker}.{exchange}"
    name = f"{company} (demo)" if company.isascii() else f"{company}（演示）"

    beta, volatility = random.uniform(0.7, 1.2), random.uniform(0.009, 0.016)
    growth = random.uniform(0, 0.0004)
    free_float, payout_month = random.uniform(0.35, 0.9), random.randint(5, 8)
    shares = random.randint(8, 90) * 1e7
    first_price = close = _cents(random.uniform(8, 20))
    profit = close * shares / random.uniform(15, 35)
    # What one share bought at listing has become, with its dividends reinvested.
    holding = 1.0
    own_level, interest, suspended_days, paid_year = 0.0, 0.0, 0, days[0].day.year
    chance, gauss = random.random, random.gauss

    quotes = []
    for age, (day, level, heat) in enumerate(days):
        actual_previous = previous = close
        if suspended_days:
            suspended_days -= 1
        elif age and chance() < _SUSPENSION_CHANCE:
            suspended_days = random.choice((1, 1, 1, 2, 3, 5, 10, 30))

        if day.month == payout_month and day.year > paid_year and not suspended_days and chance() < 0.2:
            paid_year = day.year
            split = random.choice((1.5, 2)) if close > _SPLIT_ABOVE else 1
            previous = _cents(close * random.uniform(0.97, 0.992) / split)
            holding *= close / previous
            shares *= split

        own_level = 0.998 * own_level + gauss(0, volatility * heat)
        if suspended_days:
            opening = high = low = 0.0
            close, volume, value = previous, 0, 0
        else:
            fair = first_price * exp(beta * (level - days[0].level) + growth * age + own_level) / holding
            floor, ceiling = previous * (1 - _DAILY_LIMIT), previous * (1 + _DAILY_LIMIT)
            close = _cents(min(max(fair, floor), ceiling))
            swing = volatility * heat * previous
            opening = _cents(previous + swing * (chance() - 0.5))
            high = _cents(min(max(opening, close) + swing * chance(), ceiling))
            low = _cents(max(min(opening, close) - swing * chance(), floor))
            interest = 0.9 * interest + 0.5 * (chance() - 0.5)
            rate = 0.005 * heat * heat * exp(interest) * (1 + 25 * abs(close / previous - 1))
            volume = int(shares * free_float * rate / 100) * 100
            value = int(volume * (opening + high + low + close) / 4)

        market_value = close * shares
        # Profit follows the price from afar, so that P/E soars in a boom and settles after it.
        profit += 0.0015 * (market_value / 25 - profit)
        pe = market_value / profit
        quotes.append(
            Quote(
                secID=sec_id,
                ticker=ticker,
                secShortName=name,
                exchangeCD=exchange,
                tradeDate=day,
                preClosePrice=previous,
                actPreClosePrice=actual_previous,
                openPrice=opening,
                highestPrice=high,
                lowestPrice=low,
                closePrice=close,
                turnoverVol=volume,
                turnoverValue=value,
                dealAmount=volume // 1700,
                turnoverRate=int(volume / (shares * free_float) * 1e4) / 1e4,
                accumAdjFactor=holding,
                negMarketValue=int(market_value * free_float),
                marketValue=int(market_value),
                PE=_cents(pe),
                PE1=_cents(pe * (0.97 - 300 * growth)),
                PB=_cents(pe * (0.08 + 150 * growth)),
                isOpen=0 if suspended_days else 1,
            )
        )

    # The vendor scales the factor so that the latest price needs no adjusting.
    factors = {held: round(held / holding, 8) for held in {quote.accumAdjFactor for quote in quotes}}
    for quote in quotes:
        quote.accumAdjFactor = factors[quote.accumAdjFactor]
    return quotes


def _cents(value: float) -> float:
    # Several times faster than round(value, 2), and called nearly a million times.
    return int(value * 100 + 0.5) / 100


_RESTATED_QUOTES = 5


def make_responses(quotes: list[Quote]) -> dict[str, dict[str, object]]:
    """Responses by file name, in name order. `quotes` must be in date order."""
    responses = {
        f"demo_{year}.json": _success(list(of_year))
        for year, of_year in groupby(quotes, key=lambda quote: quote.tradeDate.year)
    }
    responses["demo_failed.json"] = {"retCode": -7, "retMsg": "Query timeout"}
    responses["demo_holiday.json"] = {"retCode": -1, "retMsg": "No Data Returned"}
    # This name sorts after the years', so its quotes win.
    latest = [quote for quote in quotes if quote.isOpen][-_RESTATED_QUOTES:]
    responses["demo_restated.json"] = _success([_with_late_deal(quote) for quote in latest])
    return responses


def _success(quotes: list[Quote]) -> dict[str, object]:
    return {"retCode": 1, "retMsg": "Success", "data": quotes}


def _with_late_deal(quote: Quote) -> Quote:
    shares = 5000
    return replace(
        quote,
        turnoverVol=quote.turnoverVol + shares,
        turnoverValue=quote.turnoverValue + round(shares * quote.closePrice),
        dealAmount=quote.dealAmount + 1,
    )
