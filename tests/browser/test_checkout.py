import shutil
import sys
from pathlib import Path

import pytest

from tests.browser import harness

pytestmark = pytest.mark.browser

CHECKOUT = Path(__file__).parents[2]


def test_streamlit_run_makes_the_demo_and_shows_it_in_the_dark_theme(browser, tmp_path):
    shutil.copy(CHECKOUT / "app.py", tmp_path)
    for folder in ("pages", ".streamlit", "sqlkit"):
        shutil.copytree(CHECKOUT / folder, tmp_path / folder)
    port = harness.free_port()
    command = [sys.executable, "-m", "streamlit", "run", "app.py", f"--server.port={port}"]
    with harness.serve_command(command, port, tmp_path) as url, harness.open_app(browser, url, "dark") as app:
        app.go()
        app.expect_text("The demo is being filled")
        app.expect_text("dated versions of employees")
        # The whole demo takes half a minute of CPU, and more on a busy machine.
        app.button("Deliver a corrected day").wait_for(timeout=4 * harness.TIMEOUT_SECONDS * 1000)
        app.go("sales")
        app.expect_text("Top by city")
        assert app.background() == "rgb(18, 20, 27)"
    assert (tmp_path / "demo/sqlkit.toml").exists()
