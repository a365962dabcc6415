"""sqlkit works where no checkout is, installed from a wheel or from git."""

import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest

from tests.browser import harness

pytestmark = pytest.mark.install

CHECKOUT = Path(__file__).parents[2]


def run(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--wheel", "--outdir", folder, CHECKOUT, cwd=folder)
    [built] = folder.glob("*.whl")
    return built


@pytest.fixture(scope="module")
def programs(wheel, tmp_path_factory):
    """The bin folder of a new environment, with only what the wheel asks for."""
    folder = tmp_path_factory.mktemp("venv")
    run(sys.executable, "-m", "venv", folder, cwd=folder)
    run(folder / "bin/pip", "install", "--quiet", "--no-compile", wheel, cwd=folder)
    return folder / "bin"


def test_git_installs_the_same_files_as_the_wheel(wheel, programs, tmp_path):
    """git gives only what is committed, so it shows a file that was never added."""
    options = ["--quiet", "--no-deps", "--no-compile", "--target", tmp_path]
    run(programs / "pip", "install", *options, f"git+{CHECKOUT.as_uri()}", cwd=tmp_path)
    files = (path for path in tmp_path.glob("sqlkit/**/*") if path.is_file())
    with ZipFile(wheel) as packed:
        expected = {name: packed.read(name) for name in packed.namelist() if name.startswith("sqlkit/")}
    assert {path.relative_to(tmp_path).as_posix(): path.read_bytes() for path in files} == expected


def test_init_and_ui(programs, tmp_path):
    found = run(programs / "python", "-c", "import sqlkit; print(sqlkit.__file__)", cwd=tmp_path)
    assert Path(found.strip()).is_relative_to(programs.parent)

    run(programs / "sqlkit", "init", "demo", cwd=tmp_path)
    with (
        harness.serve(tmp_path / "demo", sqlkit=[programs / "sqlkit"]) as address,
        harness.chromium() as browser,
        harness.open_app(browser, address, "dark") as app,
    ):
        for path, text in {
            "": "Overview",
            "history": "Timeline",
            "night_exits": "Repeat cases",
            "stocks": "Prices in",
            "sales": "Top by city",
            "runs": "Done",
        }.items():
            app.go(path)
            app.expect_text(text)
        assert app.background() == "rgb(18, 20, 27)"
