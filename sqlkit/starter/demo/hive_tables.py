"""Made-up rows for the examples of Hive's tables."""

from datetime import date, timedelta
from pathlib import Path
from random import Random

from sqlkit.starter.demo.shop_tables import Row

_STUDENTS = ("张三", "李四", "王五", "赵六", "孙七", "周八", "吴九", "郑十")
_HOMES = {"重庆": 400000, "北京": 100000, "上海": 200000, "成都": 610000}
_SUBJECTS = ("math", "english", "physics")


def write_hive_examples(root: Path, seed: int = 1) -> str:
    """Write the examples' files into the workspace `root`. Return the script that creates their tables."""
    folder, random = root / "landing" / "xxo", Random(f"students {seed}")
    (folder / "ids").mkdir(parents=True, exist_ok=True)
    students = (_student(random, number, name) for number, name in enumerate(_STUDENTS, 1))
    (folder / "students.txt").write_text("".join(students), encoding="utf-8")
    (folder / "ids" / "generated.txt").write_text("".join(f"{n}\n" for n in range(1, 13)), encoding="utf-8")
    return Path(__file__).with_suffix(".sql").read_text(encoding="utf-8")


def make_visits(random: Random) -> list[Row]:
    days = sorted(date(2021, 3, 27) + timedelta(random.randrange(10)) for _ in range(60))
    return [{"month": f"{day:%Y-%m}", "day": str(day), "userid": f"u{random.randint(1, 20)}"} for day in days]


def _student(random: Random, number: int, name: str) -> str:
    # No real telephone has a number like these.
    phones = ",".join(f"000-{random.randrange(10_000):04}" for _ in range(random.randint(1, 2)))
    scores = ",".join(f"{subject}:{random.randint(55, 100)}" for subject in _SUBJECTS[: random.randint(2, 3)])
    home = random.choice(list(_HOMES))
    return f"{number}\t{name}\t{phones}\t{scores}\t{home},{_HOMES[home]}\n"
