import pytest

PRICES = "tasks/stock_reload/task.toml"
NIGHTS = "tasks/view_access_record_out/task.toml"


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        (PRICES, '"highestPrice"', '"topPrice"', "has no column 'topPrice'"),
        (PRICES, "volume =", "volum =", "unknown setting `volum`"),
        (NIGHTS, "direction =", "directon =", "unknown setting `directon`"),
    ],
)
def test_validate_gives_the_line_of_a_wrong_page_setting(ws, file, old, new, message):
    ws.edit(file, old, new)
    lines = (ws.root / file).read_text(encoding="utf-8").splitlines()
    [issue] = ws.validate()
    assert issue["file"] == file and new in lines[issue["line"] - 1] and message in issue["message"]
