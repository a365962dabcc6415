"""The Import jobs page shows its report before it writes anything."""

import zipfile

import pytest

pytestmark = pytest.mark.browser


def test_a_zip_file_is_reported_and_then_imported(app, workspace, tmp_path):
    with zipfile.ZipFile(path := tmp_path / "etl.zip", "w") as archive:
        archive.writestr("ddl.sql", "create table lamps (n int)")
        archive.writestr("good.sh", "hive -e 'insert overwrite table lamps select 1'")
        archive.writestr("bad.hql", "insert overwrite table ${db}.lamps select 1")
    app.go("import_project")
    app.main.locator("input[type=file]").set_input_files(path)
    app.expect_text("Give it one with the variable db=VALUE")
    assert not (workspace.root / "tasks/lamps").exists()
    app.main.get_by_role("button", name="Write 1 task and 1 table to the workspace").click()
    app.expect_text("Imported 1 task and 1 table")
    assert workspace.task("lamps").kind == "script"
