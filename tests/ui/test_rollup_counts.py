from datetime import date
from decimal import Decimal

from sqlkit.engines import MissingError
from sqlkit.tasks import read_task
from sqlkit.ui.rollup.data.counts import daily_only, with_means
from tests.ui import small

DAYS = [date(2021, 1, day) for day in (1, 2, 3, 4)]


def counting(workspace, column, vouched=False):
    path = workspace.root / "tasks/sale_daycount/task.toml"
    text = path.read_text("utf-8").replace("counts_add_up = true", "counts_add_up = true" * vouched)
    path.write_text(text.replace('count = "order_id"', f'count = "{column}"'), "utf-8")
    return read_task(workspace.project(), "sale_daycount")


def test_orders_add_up_until_one_turns_up_on_two_days(own_copy):
    task = counting(own_copy, "order_id")
    assert daily_only(task, own_copy.read, DAYS) == []
    small.load(own_copy, small.ORDERS, [small.line("2021-01-02", "o1", "s1", "1.00")])
    assert daily_only(task, own_copy.read, DAYS) == task.counts
    assert daily_only(task, own_copy.read, DAYS[1:]) == []


def test_stores_that_sell_on_several_days_do_not_add_up(own_copy):
    task = counting(own_copy, "store_id")
    assert daily_only(task, own_copy.read, DAYS) == task.counts
    # Nor is anything proved by lines that are gone, or cannot be read.
    assert daily_only(task, own_copy.read, [DAYS[0], date(2020, 1, 1)]) == task.counts

    def refuse(query):
        raise MissingError.of_table("local", small.ORDERS)

    assert daily_only(task, refuse, DAYS[:2]) == task.counts


def test_a_task_that_vouches_for_its_counts_is_believed_until_its_lines_say_otherwise(own_copy):
    with_lost_lines = [date(2020, 1, 1), *DAYS]
    assert daily_only(counting(own_copy, "order_id", vouched=True), own_copy.read, with_lost_lines) == []
    task = counting(own_copy, "store_id", vouched=True)
    assert daily_only(task, own_copy.read, with_lost_lines) == task.counts


def test_only_the_named_sums_become_means():
    assert with_means({"people": 7, "sales": 9}, ["people"], 3) == {"people": Decimal("2.33"), "sales": 9}
