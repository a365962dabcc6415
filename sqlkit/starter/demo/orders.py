"""A year of order lines, as they look after the joins with reviews, deliveries and refunds."""

from collections.abc import Iterator
from datetime import date
from decimal import Decimal
from itertools import accumulate
from math import cos, tau
from random import Random
from typing import NamedTuple

from sqlkit.starter.demo.catalog import USUAL_PRICES, Goods, Shop
from sqlkit.starter.demo.days import days_between

FIRST_DAY = date(2021, 1, 1)
LAST_DAY = date(2021, 12, 31)

_ORDERS_A_DAY = 62
_WEEKDAYS = (0.88, 0.84, 0.88, 0.94, 1.08, 1.32, 1.22)
# Each shopping festival, and how many ordinary days' orders it adds.
FESTIVALS = {
    date(2021, 1, 28): 0.9,
    date(2021, 3, 8): 0.7,
    date(2021, 6, 18): 2.4,
    date(2021, 8, 18): 0.7,
    date(2021, 11, 11): 3.8,
    date(2021, 12, 12): 1.5,
}
SPRING_FESTIVAL = date(2021, 2, 12)
# Positive for what sells in winter, negative for what sells in summer.
_SEASONAL = {
    "Heaters": 0.9,
    "Coats": 0.85,
    "Quilts": 0.6,
    "Nuts": 0.4,
    "Fruit": -0.3,
    "Juice": -0.5,
    "T-shirts": -0.7,
    "Sandals": -0.9,
    "Fans": -0.95,
}
# Each channel's percentage of orders on the first day and on the last.
_CHANNELS = {"miniapp": (16, 42), "android": (35, 28), "ios": (24, 22), "pcweb": (25, 8)}


def expected_orders(day: date) -> float:
    growth = 1 + 0.55 * _progress(day)
    season = 1 + 0.1 * _winter(day)
    # Orders build up for a few days before a festival, and stop soon after it.
    festivals = sum(
        lift * (0.4 if day < peak else 0.15) ** abs((day - peak).days) for peak, lift in FESTIVALS.items()
    )
    holiday = min(1, 0.4 + 0.1 * abs((day - SPRING_FESTIVAL).days))
    return _ORDERS_A_DAY * growth * season * holiday * (_WEEKDAYS[day.weekday()] + festivals)


def price_factor(day: date) -> float:
    return 0.85 if day in FESTIVALS else 1


def class_appeal(fine_class: str, day: date) -> float:
    return 1 + _SEASONAL.get(fine_class, 0) * _winter(day)


def channel_weights(day: date) -> dict[str, float]:
    return {name: first + (last - first) * _progress(day) for name, (first, last) in _CHANNELS.items()}


def _progress(day: date) -> float:
    return (day - FIRST_DAY) / (LAST_DAY - FIRST_DAY)


def _winter(day: date) -> float:
    """1 in the middle of January and -1 in the middle of July."""
    return cos(tau * (_progress(day) - 0.04))


# Sold before the shop and goods tables heard of them.
_UNKNOWN_STORES = ("s98", "s99")
_UNKNOWN_GOODS = ("g998", "g999")

_LINE_COUNTS = (1,) * 12 + (2,) * 5 + (3,) * 2 + (4,)
_QUANTITIES = (1,) * 8 + (2, 3)
_BAD_SCORES = (1, 2, 3, 4, 5, 5, 6, 6)
_GOOD_SCORES = (7, 8, 8, 9, 9, 10, 10, 10)
_FREE_DELIVERY_CENTS = 9900


class OrderLine(NamedTuple):
    order_id: str
    order_goods_id: str
    goods_id: str
    store_id: str
    order_amount: Decimal
    total_price: Decimal
    plat_fee: Decimal
    delivery_fee: Decimal
    order_from: str
    evaluation_id: str | None
    geval_scores: int | None
    delievery_id: str | None
    refund_id: str | None
    dt: str


class _Store(NamedTuple):
    id: str
    popularity: float
    fee_rate: float
    delivery_rate: float
    review_rate: float
    bad_review_rate: float
    refund_rate: float


class _Item(NamedTuple):
    id: str
    fine_class: str
    popularity: float
    cents: int


def make_order_lines(random: Random, shops: list[Shop], goods: list[Goods]) -> list[OrderLine]:
    ranks = random.sample(range(len(shops)), len(shops))
    stores = [_store(random, shop.id, (rank + 2) ** -0.8) for shop, rank in zip(shops, ranks, strict=True)]
    stores += [_store(random, store_id, 0.005) for store_id in _UNKNOWN_STORES]
    items = [_item(random, one) for one in goods]
    items += [_Item(goods_id, "", 0.03, 4990) for goods_id in _UNKNOWN_GOODS]
    store_weights = list(accumulate(store.popularity for store in stores))

    lines: list[OrderLine] = []
    for day in days_between(FIRST_DAY, LAST_DAY):
        count = round(expected_orders(day) * random.uniform(0.92, 1.08))
        appeal = {fine: class_appeal(fine, day) for fine in USUAL_PRICES}
        item_weights = list(accumulate(item.popularity * appeal.get(item.fine_class, 1) for item in items))
        mix = channel_weights(day)
        channels = random.choices(list(mix), list(mix.values()), k=count)
        dt, prefix, factor = day.isoformat(), f"o{day:%y%m%d}", price_factor(day)
        for number, channel in enumerate(channels, start=1):
            store = random.choices(stores, cum_weights=store_weights)[0]
            chosen = random.choices(items, cum_weights=item_weights, k=random.choice(_LINE_COUNTS))
            basket = [(item.id, round(item.cents * factor) * random.choice(_QUANTITIES)) for item in chosen]
            lines += _order(random, f"{prefix}{number:04}", dt, store, channel, basket)
    return lines


def _store(random: Random, store_id: str, popularity: float) -> _Store:
    # A careless store has both more bad reviews and more refunds.
    carelessness = random.random() ** 2
    return _Store(
        store_id,
        popularity,
        fee_rate=random.choice((0.03, 0.05, 0.08)),
        delivery_rate=random.uniform(0.5, 0.95),
        review_rate=random.uniform(0.3, 0.7),
        bad_review_rate=0.05 + 0.35 * carelessness,
        refund_rate=0.015 + 0.11 * carelessness,
    )


def _item(random: Random, goods: Goods) -> _Item:
    price = round(USUAL_PRICES[goods.min_class_name] * random.uniform(0.6, 1.4))
    # A few goods sell far better than the rest, and cheap ones better than dear ones.
    popularity = random.lognormvariate(0, 0.7) * (50 / price) ** 0.6
    return _Item(goods.id, goods.min_class_name, popularity, price * 100 - 10)


def _order(
    random: Random, order_id: str, dt: str, store: _Store, channel: str, basket: list[tuple[str, int]]
) -> Iterator[OrderLine]:
    cents = sum(price for _, price in basket)
    delivered = random.random() < store.delivery_rate
    reviewed = random.random() < store.review_rate
    scores = _BAD_SCORES if random.random() < store.bad_review_rate else _GOOD_SCORES
    refunded_line = random.randint(1, len(basket)) if random.random() < store.refund_rate else None
    delivery_cents = 600 if delivered and cents < _FREE_DELIVERY_CENTS else 0
    # These belong to the order, and are repeated on each of its lines.
    amount, delivery_fee = _money(cents + delivery_cents), _money(delivery_cents)
    plat_fee = _money(round(cents * store.fee_rate))

    for number, (goods_id, price) in enumerate(basket, start=1):
        line_id = f"{order_id}-{number}"
        line = OrderLine(
            order_id=order_id,
            order_goods_id=line_id,
            goods_id=goods_id,
            store_id=store.id,
            order_amount=amount,
            total_price=_money(price),
            plat_fee=plat_fee,
            delivery_fee=delivery_fee,
            order_from=channel,
            evaluation_id=f"e{line_id[1:]}" if reviewed else None,
            geval_scores=random.choice(scores) if reviewed else None,
            delievery_id=f"d{order_id[1:]}" if delivered else None,
            refund_id=f"r{line_id[1:]}" if number == refunded_line else None,
            dt=dt,
        )
        yield line
        # A follow-up review or a refund in two parts makes the join repeat the line.
        if reviewed and random.random() < 0.03:
            yield line._replace(evaluation_id=f"{line.evaluation_id}b", geval_scores=random.randint(1, 10))
        elif line.refund_id and random.random() < 0.15:
            yield line._replace(refund_id=f"{line.refund_id}b")


def _money(cents: int) -> Decimal:
    return Decimal(cents).scaleb(-2)
