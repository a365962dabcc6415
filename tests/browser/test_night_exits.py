import pytest

from tests.nights import CASE, SWIPES
from tests.support import Bench

pytestmark = pytest.mark.browser

NAME = "<b>张三</b> $5 *a*"
LATER = f"""id,TermID,OutId,OpDT,ioflag,name
21,9,stays-out,2017-03-02 12:00:00,0,{NAME}
22,9,stays-out,2017-03-02 22:00:00,1,{NAME}
23,9,0042,2017-03-03 09:00:00,0,
"""


def test_from_no_view_to_one_persons_swipes(app, workspace):
    ws = Bench(workspace.root)
    app.go("night_exits")
    app.expect_text("does not exist yet")
    app.click("Preview creating the view")
    app.confirm()
    app.expect_text("No swipes yet")
    app.undo()
    app.expect_text("does not exist yet")
    app.click("Preview creating the view")
    app.confirm()
    app.click("Close")

    ws.load_text(SWIPES, CASE["records"])
    app.expect_card("Stayed out", "5")
    app.expect_cells("0042", "just-in-time", "2017-03-01 23:29:59")
    ws.load_text(SWIPES, LATER, append=True)
    app.expect_card("Repeat cases", "1")
    app.expect_card("Stayed out", "1")
    app.wait_until_idle()
    assert app.download("CSV").decode("utf-8-sig").splitlines()[1:] == [
        f"stays-out,{NAME},2017-03-02 22:00:00,9,2"
    ]

    app.click_bar("Repeat cases", 0)
    app.expect_text(NAME)
    app.expect_text("Out on 2 of 30 nights")
    assert app.params == {"view": "person", "person": "stays-out"}
    app.type("Find", "DAWN")
    app.expect_text("Out on 0 of 30 nights")
    app.expect_cells("2017-03-02 05:59:59")
    app.type("Find", "' or 1=1")
    app.expect_text("Nobody matches")

    app.tab("Who stayed out")
    app.click_bar("People out by night", 0)
    app.expect_card("Stayed out", "5")
    assert app.params["night"] == "2017-03-01"
    app.go("night_exits", night="2017-03-03")
    app.expect_text("The latest swipe is from 2017-03-03 09:00")
    app.go("night_exits", night="<b>", nights="-1", view="?")
    app.expect_card("Stayed out", "1")
    app.go("night_exits", night="1999-01-01")
    app.expect_text("There are some from 2017-03-01 to 2017-03-03")

    ws.edit("tasks/view_access_record_out/task.toml", '"ioflag"', '"way"')
    app.go("night_exits")
    app.expect_text("line 13: access_record has no column 'way'")
