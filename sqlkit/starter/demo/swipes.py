"""A term of a campus's door swipes, as the access system's own database holds them."""

from collections import Counter
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from random import Random
from typing import NamedTuple

from sqlkit.starter.demo.days import days_between
from sqlkit.starter.demo.employees import shuffled_names

FIRST_DAY, LAST_DAY = date(2017, 3, 1), date(2017, 5, 31)

_STUDENTS = 110
_TERMINALS = (1, 2, 3, 4)
# Many go home on the eve of a holiday.
_HOLIDAY_EVES = (date(2017, 4, 1), date(2017, 4, 28), date(2017, 5, 27))
_WEEKDAY_FACTORS = (1, 0.8, 0.9, 1.1, 4, 5, 1.5)
# A terminal that loses its connection in the evening uploads at eight the next morning.
_OUTAGE_RATE = 0.04


class Swipe(NamedTuple):
    id: int
    TermID: int
    ExtendTermID: int
    CustomerID: int
    CardNo: int
    OutId: str | None
    CardSNR: str
    OpDT: datetime
    CollDT: datetime
    RecType: int
    AccCode: int
    HZ: int
    RecNo: int
    FrameNo: int
    IsUpload: int
    CollectType: int
    CardType: int
    ioflag: int
    CardSNR16: str
    name: str | None
    cellphoneno: str | None


class _Holder(NamedTuple):
    number: int
    student_id: str | None
    name: str | None
    terminal: int
    restlessness: float
    """The chance of staying out on a Monday."""


def make_swipes(random: Random) -> list[Swipe]:
    """Return the swipes in the order of their ids, which is the order in which they were uploaded."""
    days = days_between(FIRST_DAY, LAST_DAY)
    outages = {(each, day) for day in days for each in _TERMINALS if random.random() < _OUTAGE_RATE}
    passes = []
    for holder in _holders(random):
        for moment, going_out in _passes(random, holder, days):
            late = moment.hour >= 18 and (holder.terminal, moment.date()) in outages
            morning = datetime.combine(moment.date() + timedelta(days=1), time(8))
            uploaded = (morning if late else moment) + timedelta(seconds=random.randint(1, 90))
            passes.append((uploaded, moment, holder, going_out, late))

    swipes: list[Swipe] = []
    counters = Counter[int]()
    for uploaded, moment, holder, going_out, late in sorted(passes, key=lambda each: each[:2]):
        counters[holder.terminal] += 1
        serial = 3_100_000_000 + holder.number * 7919
        swipes.append(
            Swipe(
                id=len(swipes) + 1,
                TermID=holder.terminal,
                ExtendTermID=100 + holder.terminal,
                CustomerID=5000 + holder.number,
                CardNo=80000 + holder.number,
                OutId=holder.student_id,
                CardSNR=str(serial),
                OpDT=moment,
                CollDT=uploaded,
                RecType=1,
                AccCode=210,
                HZ=0,
                RecNo=counters[holder.terminal],
                FrameNo=counters[holder.terminal] // 16,
                IsUpload=1,
                CollectType=int(late),
                CardType=1 if holder.student_id else 9,
                ioflag=int(going_out),
                CardSNR16=f"{serial:08X}",
                name=holder.name,
                cellphoneno=f"000-0000-{holder.number:04}" if holder.student_id else None,
            )
        )
    return swipes


def _holders(random: Random) -> Iterator[_Holder]:
    for number, name in enumerate(shuffled_names(random)[:_STUDENTS], start=1):
        restlessness = random.uniform(0.08, 0.2) if random.random() < 0.07 else random.uniform(0, 0.02)
        student_id = f"0{random.randint(13, 16)}{number:04}"
        yield _Holder(number, student_id, name, random.choice(_TERMINALS), restlessness)
    # Visitors' cards have no student id.
    yield from (_Holder(900 + each, None, None, each, 0.05) for each in _TERMINALS[:2])


def _passes(random: Random, holder: _Holder, days: list[date]) -> Iterator[tuple[datetime, bool]]:
    """Each time through the door, and whether it is outwards."""
    inside = True
    for day in days:
        chance = holder.restlessness * _WEEKDAY_FACTORS[day.weekday()] + 0.25 * (day in _HOLIDAY_EVES)
        hours = [(random.uniform(6.5, 10), True)] if inside else []
        hours.append((random.uniform(11.5, 17.5), False))
        inside = random.random() >= chance
        if not inside:
            hours.append((random.uniform(18, 23.4), True))
        elif random.random() < 0.2:
            # An evening out, which for a few ends in the small hours.
            hours += [(random.uniform(18, 20.5), True), (21 + min(random.expovariate(0.7), 8.5), False)]
        for hour, going_out in hours:
            yield datetime.combine(day, time()) + timedelta(seconds=round(hour * 3600)), going_out
