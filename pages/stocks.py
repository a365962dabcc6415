"""The Stock reload page, for daily prices: the loaded years, reloading them, and one stock's chart."""

from sqlkit.tasks.page_settings import read_candles
from sqlkit.tasks.partition.task import PartitionTask
from sqlkit.ui import page_context, task_pages, url_widgets
from sqlkit.ui.prices import candles, landing, years
from sqlkit.ui.prices.data import Quotes

task = task_pages.choose_task(task_pages.STOCKS, PartitionTask)
task_pages.require_visible_columns(task)
columns = read_candles(task)
assert columns
quotes = Quotes(task, columns, page_context.fetch)
files = landing.list_files(task)
if (uploaded := landing.uploaded_years(task, files)) and "from" not in url_widgets.params():
    url_widgets.set_params(**{"from": uploaded[0], "to": uploaded[1]})
chosen_years = years.show(task, quotes, files)
if chosen_years:
    candles.show(quotes, *chosen_years)
landing.show(task, files, show_label=chosen_years is None)
