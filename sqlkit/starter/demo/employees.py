"""A growing company's biz_emp: one full extract, then each day's changes."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import product
from random import Random
from typing import NamedTuple

from sqlkit.starter.demo.days import days_between, is_weekend

_QUALITIES = """
    Amber Arctic Azure Brisk Bronze Cedar Cobalt Copper Cosmic Crimson Dapper Dappled Drifting Dusky
    Electric Emerald Fleet Frosty Gentle Gilded Granite Indigo Jolly Lilac Lunar Marble Mellow Misty
    Mossy Nimble Ochre Opal Polar Quiet Rustic Saffron Silver Solar Tidal Topaz Velvet Zesty
"""
_CREATURES = """
    Albatross Alpaca Antelope Badger Beetle Bison Cheetah Cicada Condor Dolphin Egret Falcon Ferret
    Firefly Flamingo Gazelle Gecko Giraffe Hedgehog Ibex Iguana Jackal Kestrel Koala Lemur Lobster
    Lynx Magpie Manatee Marmot Meerkat Narwhal Ocelot Octopus Osprey Otter Panda Pelican Penguin
    Puffin Quokka Raccoon Tapir Toucan Walrus Wombat Yak Zebra
"""
_CHINESE_QUALITIES = """
    琥珀 翡翠 珊瑚 琉璃 玛瑙 青铜 水晶 靛蓝 绯红 墨绿 银灰 橙黄 晨雾 晚霞 星光 月影 疾风 细雨 薄荷 松露
    极光 流云 初雪 暖阳
"""
_CHINESE_CREATURES = """
    猎鹰 海豚 熊猫 羚羊 水獭 企鹅 刺猬 松鼠 海象 斑马 鹈鹕 犀牛 骆驼 蜻蜓 鲸鱼 浣熊 考拉 壁虎 喜鹊 章鱼
    羊驼 河马 袋鼠 海星 鹦鹉 树懒
"""


def shuffled_names(random: Random) -> list[str]:
    """Some 2,600 different names, about a quarter of them Chinese."""
    latin = product(_QUALITIES.split(), _CREATURES.split())
    chinese = product(_CHINESE_QUALITIES.split(), _CHINESE_CREATURES.split())
    names = [f"{quality} {creature} (demo)" for quality, creature in latin]
    names += [f"{quality}{creature}（演示）" for quality, creature in chinese]
    random.shuffle(names)
    return names


FOUNDED = date(2013, 3, 4)
FULL_EXTRACT = date(2019, 7, 25)
LAST_DAY = date(2021, 7, 31)

_FIRST_ID = 10001
_EXTRACT_SIZE = 1100
_LEFT = "left"

_ENGINEERING = ("junior engineer", "engineer", "senior engineer", "staff engineer", "director")
_BUSINESS = ("associate", "specialist", "senior specialist", "manager", "director")
_RANK_WEIGHTS = (34, 35, 21, 8, 2)
# Each organisation's ladder, and its weight in the extract and among later hires.
_ORGS = {
    "platform": (_ENGINEERING, 22, 18),
    "mobile": (_ENGINEERING, 13, 14),
    "data": (_ENGINEERING, 6, 24),
    "sales": (_BUSINESS, 21, 16),
    "support": (_BUSINESS, 16, 6),
    "logistics": (_BUSINESS, 9, 14),
    "marketing": (_BUSINESS, 8, 5),
    "finance": (_BUSINESS, 5, 3),
}

# How many times each thing happens on an ordinary working day.
_DAILY_RATES = {
    "hire": 1.45,
    "promote": 1.1,
    "transfer": 0.7,
    "review": 0.8,
    "rename": 0.08,
    "leave": 0.6,
    "rehire": 0.05,
    "clear_score": 0.04,
    "touch": 0.3,
}
# Reviews come twice a year, promotions after them, and hiring peaks in spring and summer.
_BUSY_MONTHS: dict[str, dict[int, float]] = {
    "hire": {3: 1.8, 7: 2.2},
    "review": {1: 22, 7: 22},
    "promote": {2: 4, 8: 4},
    "leave": {3: 2},
}

# The lowest id is the first one that a reader tries, so its career has a bit of everything.
# Each step is a day, what happens, and how many days late the row arrives.
_SHOWCASE = (
    (date(2019, 8, 19), "promote", 0),
    (date(2019, 10, 14), "touch", 0),
    (date(2019, 11, 18), "transfer", 0),
    (date(2020, 1, 13), "review", 0),
    (date(2020, 3, 2), "promote", 0),
    (date(2020, 3, 2), "review", 0),
    (date(2020, 5, 20), "rename", 4),
    (date(2020, 8, 31), "leave", 0),
    (date(2020, 12, 7), "rehire", 0),
    (date(2021, 2, 22), "transfer", 0),
    (date(2021, 4, 12), "promote", 0),
    (date(2021, 7, 12), "review", 0),
)


class EmployeeRow(NamedTuple):
    emp_id: str
    emp_name: str
    org_id: str
    emp_score: float | None
    emp_posi: str
    createtime: str
    modifytime: str
    ds: str


@dataclass
class _Employee:
    id: int
    name: str
    org: str
    rank: int
    score: float | None
    created: datetime
    modified: datetime
    employed: bool = True

    def row(self, delivered: date) -> EmployeeRow:
        position = _ORGS[self.org][0][self.rank] if self.employed else _LEFT
        times = str(self.created), str(self.modified)
        return EmployeeRow(
            str(self.id), self.name, self.org, self.score, position, *times, f"{delivered:%Y%m%d}"
        )


def make_employee_rows(random: Random) -> list[EmployeeRow]:
    company = _Company(random)
    company.take_full_extract()
    for day in days_between(FULL_EXTRACT + timedelta(days=1), LAST_DAY):
        company.live_through(day)
    return sorted(company.rows, key=lambda row: row.ds)


class _Company:
    def __init__(self, random: Random) -> None:
        self.random = random
        self.names = shuffled_names(random)
        self.staff: list[_Employee] = []
        self.rows: list[EmployeeRow] = []

    def take_full_extract(self) -> None:
        days = [day for day in days_between(FOUNDED, FULL_EXTRACT) if not is_weekend(day)]
        # Later days weigh more, as the company was growing then too.
        hired = self.random.choices(days, range(300, 300 + len(days)), k=_EXTRACT_SIZE - 1)
        showcase = self._hire(FOUNDED)
        showcase.org, showcase.rank, showcase.score = "platform", 0, 78.0
        for day in sorted(hired):
            employee = self._hire(day)
            if self.random.random() < 0.97:
                employee.score = self._next_score(None)
            employee.modified += timedelta(days=self.random.randint(0, (FULL_EXTRACT - day).days))
        self.rows += [employee.row(FULL_EXTRACT) for employee in self.staff]

    def live_through(self, day: date) -> None:
        for step_day, event, delay in _SHOWCASE:
            if step_day == day:
                self._change(self.staff[0], event, day, delay)
        # The source touches somebody every day, so that no partition is missing.
        self._change(self._anyone(employed=True), "touch", day)
        if is_weekend(day):
            return
        for event, rate in _DAILY_RATES.items():
            mean = rate * _BUSY_MONTHS.get(event, {}).get(day.month, 1)
            for _ in range(int(mean * self.random.uniform(0.4, 1.6) + self.random.random())):
                self._happen(event, day)

    def _happen(self, event: str, day: date) -> None:
        if event == "hire":
            self.rows.append(self._hire(day).row(day))
            return
        if event == "rehire" and all(employee.employed for employee in self.staff[1:]):
            return
        employee = self._anyone(employed=event != "rehire")
        delay = self.random.randint(1, 6) if self.random.random() < 0.02 else 0
        self._change(employee, event, day, delay)
        if event == "transfer" and self.random.random() < 0.1:
            self._change(employee, "review", day)

    def _anyone(self, *, employed: bool) -> _Employee:
        """Choose anyone but the first employee, whose career is scripted."""
        while True:
            employee = self.staff[self.random.randrange(1, len(self.staff))]
            if employee.employed == employed:
                return employee

    def _hire(self, day: date) -> _Employee:
        weights = [early if day <= FULL_EXTRACT else late for _, early, late in _ORGS.values()]
        org = self.random.choices(list(_ORGS), weights)[0]
        rank = self.random.choices(range(len(_RANK_WEIGHTS)), _RANK_WEIGHTS)[0]
        hired = self._office_time(day)
        # Nobody has a score before their first review.
        employee = _Employee(_FIRST_ID + len(self.staff), self.names.pop(), org, rank, None, hired, hired)
        self.staff.append(employee)
        return employee

    def _change(self, employee: _Employee, event: str, day: date, delay: int = 0) -> None:
        match event:
            case "promote":
                # Few of the senior ranks have room above them.
                if employee.rank < 3 or self.random.random() < 0.2:
                    employee.rank = min(employee.rank + 1, len(_RANK_WEIGHTS) - 1)
            case "transfer":
                ladder = _ORGS[employee.org][0]
                peers = [org for org in _ORGS if _ORGS[org][0] == ladder and org != employee.org]
                employee.org = self.random.choice(peers)
            case "review":
                employee.score = self._next_score(employee.score)
            case "clear_score":
                employee.score = None
            case "rename":
                employee.name = self.names.pop()
            case "leave" | "rehire":
                employee.employed = event == "rehire"
        # A second change in a day must come after the first.
        employee.modified = max(self._office_time(day), employee.modified + timedelta(minutes=25))
        self.rows.append(employee.row(min(day + timedelta(days=delay), LAST_DAY)))

    def _next_score(self, score: float | None) -> float:
        expected = 78 if score is None else (2 * score + 78) / 3
        return min(100.0, round(self.random.gauss(expected, 7) * 2) / 2)

    def _office_time(self, day: date) -> datetime:
        return datetime.combine(day, time(self.random.randint(9, 17), self.random.randrange(60)))
