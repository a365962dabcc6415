"""Daily prices by year: what is loaded, reloading, and one stock's candles."""

from sqlkit.tasks.page_settings import read_candles
from sqlkit.tasks.partition.task import PartitionTask
from sqlkit.ui import page_context, task_pages, url_widgets
from sqlkit.ui.prices import candles, landing, years
from sqlkit.ui.prices.data import Quotes

task = task_pages.choose_task("Stock reload", PartitionTask, lambda task: task.spec.candles is not None)
task_pages.require_visible_columns(task)
columns = read_candles(task)
assert columns
quotes = Quotes(task, columns, page_context.fetch)
landed = landing.landed(task)
if (uploaded := landing.uploaded_years(task, landed)) and "from" not in url_widgets.params():
    url_widgets.set_params(**{"from": uploaded[0], "to": uploaded[1]})
span = years.show(task, quotes, landed)
if span:
    candles.show(quotes, *span)
landing.show(task, landed, opened=span is None)
