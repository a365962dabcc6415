import pytest

from sqlkit.errors import InputError
from tests.support import QUOTES, quote

PRICES = "tasks/stock_reload/task.toml"
NIGHTS = "tasks/view_access_record_out/task.toml"

wrong_settings = pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (PRICES, '"highestPrice"', '"topPrice"', "has no column 'topPrice'"),
        (PRICES, "volume =", "volum =", "unknown setting `volum`"),
        (NIGHTS, "direction =", "directon =", "unknown setting `directon`"),
    ],
)


@wrong_settings
def test_validate_gives_the_line_of_a_wrong_page_setting(ws, file, old, new, message):
    ws.edit(file, old, new)
    lines = (ws.root / file).read_text(encoding="utf-8").splitlines()
    [issue] = ws.validate()
    assert issue["file"] == file and new in lines[issue["line"] - 1] and message in issue["message"]


@wrong_settings
def test_the_list_of_tasks_reports_a_wrong_page_setting(ws, file, old, new, message):
    ws.edit(file, old, new)
    [task] = [task for task in ws.tasks() if task["error"]]
    assert task["error"].startswith(f"{file}, line ") and message in task["error"]
    assert task["name"] == file.split("/")[1] and task["target"]


def test_wrong_candles_stop_qa_and_sign_off_but_no_run(ws):
    ws.edit(PRICES, '"highestPrice"', '"topPrice"')
    ws.load_response("quotes.json", quote("000001.XSHE", "2015-01-05"))
    assert ws.run("stock_reload", 2015).added == 1
    for action in (ws.check, ws.sign):
        with pytest.raises(InputError, match=rf"^{PRICES}, line \d+: .* has no column 'topPrice'"):
            action(QUOTES, 2015)
    assert ws.signoffs(QUOTES) == []
