"""The worked case of night exits."""

import tomllib

from sqlkit.tasks import read_task
from sqlkit.tasks.page_settings import read_night_page
from sqlkit.ui.nights.data import NightExits
from tests.support import CASES

CASE = tomllib.loads((CASES / "access.toml").read_text(encoding="utf-8"))
SWIPES, VIEW = "access_record", "view_access_record_out"


def nights_of(ws):
    task = read_task(ws.project(), VIEW)
    return NightExits(task, read_night_page(task), ws.fetch)
