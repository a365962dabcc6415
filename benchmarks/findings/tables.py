"""Clean tables of many shapes: generated ones, and the public data if it is present."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tests.support import REAL_DATA

Random = np.random.Generator
_WORDS = [
    "good",
    "fast",
    "late",
    "broken",
    "parcel",
    "thanks",
    "again",
    "size",
    "colour",
    "fits",
    "cheap",
    "never",
    "arrived",
    "very",
    "nice",
    "the",
    "it",
    "was",
]
_CITIES = [
    "Berlin",
    "Lisbon",
    "Oslo",
    "Madrid",
    "Vienna",
    "Prague",
    "Dublin",
    "Warsaw",
    "Athens",
    "Zagreb",
    "Riga",
    "Porto",
    "Lyon",
    "Turin",
]
_CHINESE_CITIES = ["北京", "上海", "广州", "深圳", "杭州", "成都", "武汉", "西安", "乌鲁木齐"]


@dataclass(frozen=True)
class Sample:
    """A clean table. QA is told only its rows and whether `day` is its partition column."""

    name: str
    rows: pd.DataFrame
    day: str
    kinds: dict[str, str] = field(default_factory=dict)
    """What the columns hold, so that a fault is planted where it makes sense."""
    partitioned: bool = True


@dataclass(frozen=True)
class Shape:
    name: str
    periods: int
    rows: float
    columns: str
    """Each column as name:maker."""
    week: tuple[float, ...] = (1,) * 7
    growth: float = 1
    """By how much the rows multiply from the first period to the last."""
    season: float = 0
    noise: float = 0.06
    month_start: float = 1
    layout: str = "%Y-%m-%d"
    step: str = "D"
    partitioned: bool = True


def _choice(random: Random, values: list[object], count: int) -> np.ndarray:
    weights = 1 / np.arange(1, len(values) + 1) ** random.uniform(0.5, 1.2)
    return random.choice(np.array(values, object), count, p=weights / weights.sum())


def _amounts(random: Random, count: int, spread: float) -> np.ndarray:
    return np.round(random.lognormal(random.uniform(2.5, 5), spread, count), 2)


def _sometimes(random: Random, values: np.ndarray, share: float, other: object) -> np.ndarray:
    return np.where(random.random(len(values)) < share, values, other)


def _times(random: Random, days: pd.DatetimeIndex) -> pd.DatetimeIndex:
    return days + pd.to_timedelta(random.integers(0, 3600 if days.hour.any() else 86400, len(days)), "s")


# For each maker: the kind of column, and a function of the generator, the row count and each row's day.
_MAKERS: dict[str, tuple[str, Callable[[Random, int, pd.DatetimeIndex], object]]] = {
    "serial": ("unique", lambda r, n, d: np.arange(1, n + 1)),
    "serial_text": ("unique", lambda r, n, d: [f"T{i}" for i in range(1, n + 1)]),
    "hash": ("id", lambda r, n, d: [f"{i:016x}" for i in r.integers(0, 2**63, n)]),
    "reference": ("reference", lambda r, n, d: r.integers(1, 2000 + np.arange(n) // 2)),
    "phone": ("id", lambda r, n, d: [f"13{i:09}" for i in r.integers(0, 10**9, n)]),
    "email": (
        "words",
        lambda r, n, d: [f"{_WORDS[i % 18]}.{i}@example.test" for i in r.integers(0, 10**6, n)],
    ),
    "comment": ("words", lambda r, n, d: [" ".join(r.choice(_WORDS, i)) for i in r.integers(3, 12, n)]),
    "amount": ("amount", lambda r, n, d: _amounts(r, n, r.uniform(0.4, 0.9))),
    "heavy": ("amount", lambda r, n, d: _amounts(r, n, 1.3)),
    "text_amount": ("text amount", lambda r, n, d: [f"{x:.2f}" for x in _amounts(r, n, 0.6)]),
    "discount": ("", lambda r, n, d: _sometimes(r, _amounts(r, n, 0.7), 0.15, 0)),
    "rare": ("", lambda r, n, d: _sometimes(r, _amounts(r, n, 1), 0.02, np.nan)),
    "profit": ("", lambda r, n, d: np.round(r.normal(2, 30, n), 2)),
    "reading": ("amount", lambda r, n, d: np.round(r.normal(40, 4, n) + 6 * np.sin(d.dayofyear / 58), 2)),
    "wander": ("", lambda r, n, d: np.round(50 * np.exp(np.cumsum(r.normal(0, 0.25 / n**0.5, n))), 2)),
    "quantity": ("", lambda r, n, d: r.geometric(0.6, n)),
    "status": ("", lambda r, n, d: _choice(r, [1, 2, 3, 9], n).astype(int)),
    "flag": ("", lambda r, n, d: r.random(n) < r.uniform(0.05, 0.5)),
    "channel": ("code", lambda r, n, d: _choice(r, ["ios", "android", "website", "kiosk"], n)),
    "city": ("code", lambda r, n, d: _choice(r, [*_CITIES], n)),
    "chinese": ("code", lambda r, n, d: _choice(r, [*_CHINESE_CITIES], n)),
    "store": ("", lambda r, n, d: _choice(r, [f"S{i:03}" for i in range(150)], n)),
    "optional": ("", lambda r, n, d: _sometimes(r, _choice(r, ["gift", "trial", "staff"], n), 0.3, None)),
    "weekend": ("", lambda r, n, d: np.where(r.random(n) < 0.2 + 0.5 * (d.weekday > 4), "home", "office")),
    "adoption": ("", lambda r, n, d: np.where(r.random(n) < np.linspace(0.1, 0.6, n), "card", "cash")),
    "campaign": ("", lambda r, n, d: [f"promo-{day // 14}" for day in d.dayofyear]),
    "time": ("time", lambda r, n, d: _times(r, d)),
    "time_text": ("time text", lambda r, n, d: _times(r, d).strftime("%Y-%m-%d %H:%M:%S")),
    "birth": ("", lambda r, n, d: pd.Timestamp("1960-01-01") + pd.to_timedelta(r.integers(0, 15000, n), "D")),
}
_QUIET_WEEKEND, _BUSY_WEEKEND, _CLOSED = (1,) * 5 + (0.4, 0.3), (0.8,) * 4 + (1, 1.7, 1.5), (1,) * 5 + (0, 0)


def _wide(count: int) -> str:
    makers = [
        "amount",
        "channel",
        "quantity",
        "discount",
        "city",
        "optional",
        "flag",
        "heavy",
        "status",
        "rare",
    ]
    return " ".join(["id:serial", *(f"f{n}:{makers[n % len(makers)]}" for n in range(count))])


SHAPES = [
    Shape(
        "orders",
        120,
        80,
        "order_id:serial user_id:reference amount:amount qty:quantity "
        "channel:channel city:city coupon:discount created:time",
        _BUSY_WEEKEND,
    ),
    Shape(
        "payments",
        150,
        50,
        "pay_no:serial_text token:hash amount:text_amount "
        "fee:amount method:channel status:status refund:rare",
        _QUIET_WEEKEND,
        partitioned=False,
    ),
    Shape(
        "signups",
        200,
        25,
        "id:serial email:email phone:phone city:chinese birthday:birth paid:amount source:adoption",
        growth=4,
        layout="%Y%m%d",
    ),
    Shape(
        "ledger",
        180,
        60,
        "entry:serial value:heavy profit:profit memo:comment desk:channel booked_at:time_text",
        _CLOSED,
        month_start=2.5,
    ),
    Shape(
        "sensors",
        14 * 24,
        30,
        "probe:store temperature:reading level:wander site:channel ok:flag",
        layout="%Y%m%d%H",
        step="h",
    ),
    Shape("features", 90, 60, _wide(20), noise=0.15),
    Shape(
        "rides",
        140,
        150,
        "ride_id:hash rider:reference fare:amount tip:discount "
        "town:city pickup:weekend started:time stars:status",
        _BUSY_WEEKEND,
        season=0.3,
        noise=0.1,
    ),
    Shape(
        "invoices",
        240,
        35,
        "invoice:serial net:amount gross:text_amount "
        "region:chinese note:comment terms:optional issued:time_text",
        _CLOSED,
        growth=1.5,
        partitioned=False,
    ),
    Shape(
        "tickets",
        75,
        45,
        "ticket_no:serial_text contact:email queue:channel "
        "minutes:heavy body:comment urgent:flag promo:campaign",
        _QUIET_WEEKEND,
        layout="%Y%m%d",
    ),
    Shape(
        "claims",
        365,
        20,
        "claim_id:serial member_no:phone paid_amt:amount excess:rare kind:channel born:birth clinic:store",
        growth=0.5,
        season=0.2,
        month_start=1.8,
    ),
    Shape(
        "clicks",
        10 * 24,
        60,
        "session:hash app:channel latency:amount geo:city seen:time bid:wander",
        layout="%Y-%m-%d-%H",
        step="h",
        noise=0.1,
    ),
    Shape(
        "statements",
        48,
        250,
        "account_id:reference balance:heavy interest:amount "
        "gain:profit branch:city pay:adoption holder:email",
        growth=2,
        layout="%Y-%m",
        step="MS",
    ),
    Shape(
        "stock",
        45,
        400,
        "sku:hash cost:amount units:quantity depot:chinese shelf:store",
        partitioned=False,
    ),
    Shape("survey", 100, 70, _wide(40), _QUIET_WEEKEND, growth=2),
]


def generate(shape: Shape, random: Random) -> Sample:
    first = pd.Timestamp("2021-01-01") + pd.Timedelta(days=int(random.integers(0, 365)))
    starts, along = (
        pd.date_range(first, periods=shape.periods, freq=shape.step),
        np.linspace(0, 1, shape.periods),
    )
    means = shape.rows * shape.growth**along * np.array(shape.week)[starts.weekday]
    means *= np.exp(shape.season * np.sin(along * 7) + random.normal(0, shape.noise, shape.periods))
    means *= np.where(starts.day == 1, shape.month_start, 1) * (
        1 - 0.6 * np.cos(starts.hour / 3.8) * (shape.step == "h")
    )
    days = starts.repeat(random.poisson(means))
    makers = {name: _MAKERS[maker] for name, maker in (each.split(":") for each in shape.columns.split())}
    rows = pd.DataFrame({name: make(random, len(days), days) for name, (_, make) in makers.items()})
    day = "dt" if shape.partitioned else "business_date"
    rows.insert(len(makers) if shape.partitioned else 0, day, days.strftime(shape.layout))
    return Sample(
        shape.name, rows, day, {name: kind for name, (kind, _) in makers.items()}, shape.partitioned
    )


def public_samples() -> Iterator[Sample]:
    """Yield the public tables. One with no `kinds` is only run clean."""

    def read(name: str, *texts: str) -> pd.DataFrame:
        return pd.read_csv(REAL_DATA / name, dtype=dict.fromkeys(texts, str))

    if not REAL_DATA.is_dir():
        return
    changes = read("employees/biz_emp.csv.gz", "ds")
    kinds = {"emp_id": "reference", "emp_name": "words", "emp_score": "amount", "emp_posi": "code"}
    yield Sample("employees", changes[changes.ds.between("19980101", "19981231")], "ds", kinds)
    orders = read("olist/dwb_order_detail.csv.gz", "order_from")
    kinds = {"order_id": "id", "goods_id": "id", "total_price": "amount", "plat_fee": "amount"}
    yield Sample("olist orders", orders, "dt", kinds)
    yield Sample("olist orders, unpartitioned", orders, "dt", kinds, partitioned=False)
    yield Sample("olist rollup", read("olist/expected_dws_sale_daycount.csv.gz"), "dt")
    yield Sample("congress", read("congress/biz_emp.csv", "ds"), "ds")
    yield Sample("congress terms", read("congress/expected_zipper.csv"), "start_date", partitioned=False)
