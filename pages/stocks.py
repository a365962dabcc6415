"""Daily prices by year: what is loaded, reloading, and one stock's candles."""

from sqlkit.browse.quotes import Quotes
from sqlkit.browse.visible import require_page
from sqlkit.tasks import PartitionTask
from sqlkit.ui import choices, layout, visit
from sqlkit.ui.stocks import files, prices, years

task = layout.task_header("Stock reload", PartitionTask, lambda task: task.spec.candles is not None)
require_page(task)
assert task.spec.candles
quotes = Quotes(task, task.spec.candles, visit.ask)
landed = files.landed(task)
if (uploaded := files.uploaded_years(task, landed)) and "from" not in choices.given():
    choices.put(**{"from": uploaded[0], "to": uploaded[1]})
span = years.show(task, quotes, landed)
if span:
    prices.show(quotes, *span)
files.show(task, landed, opened=span is None)
