"""Generated sales with one error of each kind, and the findings that they must give on every engine."""

from datetime import date, timedelta
from random import Random

COLUMNS = "order_id bigint, amount double, price string, city string, ref string, fee double"
CITIES = ("Oslo", "Riga", "北京")


def day(number, year=2021):
    return str(date(year, 3, 1) + timedelta(number))


def days(first, last):
    return [day(number) for number in range(first, last + 1)]


def sales(numbers, count=20, year=2021):
    random = Random(1)
    return [
        {
            "order_id": index + 1,
            "amount": round(random.uniform(50, 150), 2),
            "price": f"{random.uniform(5, 15):.2f}",
            "city": random.choice(CITIES),
            "ref": f"R{random.randrange(10**9):09}",
            "fee": round(random.uniform(1, 3), 2),
            "dt": day(number, year),
        }
        for index, number in enumerate(number for number in numbers for _ in range(count))
    ]


def faulty_sales():
    rows = sales(range(90))
    changes = [
        ("amount", days(60, 89), lambda value: value * 2),
        ("city", days(20, 39), lambda value: "unknown"),
        ("price", days(50, 50), lambda value: "n/a"),
        ("ref", days(70, 74), lambda value: value[:7]),
        ("fee", days(40, 59), lambda value: None),
    ]
    for column, faulty, change in changes:
        for row in (row for row in rows if row["dt"] in faulty):
            row[column] = change(row[column])
    return rows + [row for row in rows if row["dt"] == day(10)]


FINDINGS = {
    ("repeated_rows",): days(10, 10),
    ("null_share", "fee"): days(40, 59),
    ("new_value", "city"): days(20, 39),
    ("changed_form", "price"): days(50, 50),
    ("high_sum", "amount"): days(60, 89),
    ("changed_length", "ref"): days(70, 74),
}
