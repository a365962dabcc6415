"""Run whole pages through the shell, without a browser."""

import shutil
from collections import Counter
from pathlib import Path

import pytest
import streamlit as st
from streamlit.runtime.pages_manager import PagesManager
from streamlit.testing.v1 import AppTest

from sqlkit.project import Project
from sqlkit.tasks import Task
from sqlkit.ui import auth
from sqlkit.ui.task_index import read_index
from sqlkit.ui.task_pages import HISTORY
from tests.support import Bench
from tests.ui.test_script_history import MEMBERS, recognised

CHECKOUT = Path(__file__).parents[2]
PAGES = sorted(path.stem for path in (CHECKOUT / "pages").glob("*.py"))


def clear_caches():
    auth.workspace_folder.cache_clear()
    auth.sharing.cache_clear()
    st.cache_resource.clear()


@pytest.fixture
def open_page(own_copy, tmp_path, monkeypatch):
    shutil.copytree(CHECKOUT / "pages", tmp_path / "pages")
    script = tmp_path / "main.py"
    script.write_text((CHECKOUT / "app.py").read_text("utf-8") + "\nmain()\n", "utf-8")
    monkeypatch.setenv("SQLKIT_WORKSPACE", str(own_copy.root))
    # Like st.App, do not run the files of pages/ by themselves.
    monkeypatch.setattr(PagesManager, "is_pages_directory_enabled", False)
    clear_caches()

    def open_page(name):
        return AppTest.from_file(str(script), default_timeout=60).run().switch_page(f"pages/{name}.py").run()

    yield open_page
    clear_caches()


def errors(app):
    return [element.value.replace("\\", "") for element in [*app.exception, *app.error]]


@pytest.mark.large
def test_a_rerun_of_any_page_reads_no_unchanged_file_again(open_page, monkeypatch):
    reads = Counter()

    def count(cls, name_of):
        def init(self, *arguments, original=cls.__init__):
            original(self, *arguments)
            reads[name_of(self)] += 1

        monkeypatch.setattr(cls, "__init__", init)

    count(Project, lambda project: "the project")
    count(Task, lambda task: task.name)
    app = open_page("runs")
    assert reads["the project"]
    for page in PAGES:
        app.switch_page(f"pages/{page}.py").run()
        reads.clear()
        assert errors(app.run()) == [], page
        assert not reads, (page, reads)


@pytest.mark.large
def test_the_next_rerun_sees_an_edit(open_page, own_copy):
    app = open_page("history")
    assert errors(app) == []
    path = own_copy.root / "tasks/employee_zipper/task.toml"
    path.write_bytes(path.read_bytes().replace(b'"emp_score"', b'"emp_scor"'))
    [error] = errors(app.run())
    assert "emp_scor" in error


@pytest.mark.parametrize(
    ("page", "task", "setting", "read_only"),
    [
        ("stocks", "stock_reload", b"volume =", ""),
        ("stocks", "stock_reload", b"volume =", "1"),
        ("night_exits", "view_access_record_out", b"direction =", "1"),
    ],
)
@pytest.mark.large
def test_a_wrong_page_setting_stops_its_page_before_any_row(
    open_page, own_copy, monkeypatch, page, task, setting, read_only
):
    monkeypatch.setenv("SQLKIT_READ_ONLY", read_only)
    path = own_copy.root / "tasks" / task / "task.toml"
    path.write_bytes(path.read_bytes().replace(setting, b"wrong ="))
    app = open_page(page)
    [error] = errors(app)
    assert f"{task}/task.toml, line " in error and "unknown setting `wrong`" in error
    assert not app.dataframe and not app.get("plotly_chart")


@pytest.mark.large
def test_the_runs_page_shows_nested_values_as_hive_prints_them(open_page, own_copy):
    columns = "id int, scores map<string,int>, tags array<string>, home struct<city:string>"
    (own_copy.root / "tables/pupils.sql").write_text(f"create table pupils ({columns})")
    values = "1, map('math', 91), array('a', null), named_struct('city', '北京')"
    own_copy.sql(f"insert into pupils select {values}", write=True)
    app = open_page("runs")
    assert errors(app) == []
    [rows] = [grid.value for grid in app.dataframe if "scores" in grid.value]
    assert list(rows.iloc[0]) == ["Adds", "1", '{"math": 91}', '["a", null]', '{"city": "北京"}']


@pytest.mark.large
def test_a_page_reads_only_its_task_and_takes_its_words_from_it(open_page, own_copy, monkeypatch):
    app = open_page("history")
    assert [tab.label for tab in app.tabs][:2] == ["One person", "Everyone"]
    path = own_copy.root / "tasks/employee_zipper/task.toml"
    path.write_text(
        path.read_text("utf-8").replace("Employee history", "**Parts**") + 'noun = "part"', "utf-8"
    )
    assert [tab.label for tab in app.run().tabs][:2] == ["One part", "Every part"]
    index = read_index(own_copy.project())
    assert HISTORY.title_for(list(filter(HISTORY.serves, index))) == "History"

    read = set()
    monkeypatch.setattr(Task, "_read_partition", lambda task, *setting: read.add(task.name))
    # Another tab shares the index of the tasks, but has its own snapshot of the files.
    del app.session_state["snapshot"]
    assert errors(app.run()) == [] and read == {"employee_zipper"}


@pytest.mark.large
def test_the_history_page_serves_a_script(open_page, own_copy):
    ws = Bench(own_copy.root)
    shutil.rmtree(ws.root / "tasks/employee_zipper")
    recognised(ws, "members_zip", MEMBERS, [("m", "a", "20240301", "99991231")] * 2)
    app = open_page("history")
    assert errors(app) == [] and [tab.label for tab in app.tabs] == ["One key", "Every key", "Damage"]
    assert "1 key is damaged" in app.warning[0].value
