"""`sqlkit init`: the templates of a new workspace, and the demo's rows and guided tour."""

import shutil
import tempfile
from collections.abc import Callable
from os import PathLike
from pathlib import Path

from sqlglot import exp

from sqlkit.api import Workspace
from sqlkit.errors import Error, InputError
from sqlkit.sql import build
from sqlkit.starter import tour

_BUILT_IN, _BLANK = Path(__file__).with_name("workspace"), Path(__file__).with_name("blank")
_FOLDERS = ("tables", "tasks", "queries")
_SALES_DAYS = ("2021-01-01", "2021-12-31")
# The year's first days belong to a week that starts in the year before.
_SALES_PERIODS = ("2020-12-28", "2021-12-31")
_DEMO_RANGES = {
    "employee_zipper": ("20190725", "20210731"),
    "stock_reload": ("1990", "2016"),
    "dwd_order": _SALES_DAYS,
    "dwd_order_goods": _SALES_DAYS,
    "dwd_evaluation": _SALES_DAYS,
    "dwd_refund": _SALES_DAYS,
    "dwd_delivery": _SALES_DAYS,
    "dwb_order_detail": _SALES_DAYS,
    "sale_daycount": _SALES_DAYS,
    "dm_sale": _SALES_PERIODS,
    "rpt_daily_sale": _SALES_PERIODS,
    "rpt_channel_share": _SALES_PERIODS,
    "rpt_store_rank": ("2021-01", "2021-12"),
    "access_extract": (None, None),
    "view_access_record_out": (None, None),
}


def create_workspace(
    path: str | PathLike[str],
    empty: bool = False,
    blank: bool = False,
    on_step: Callable[[str], None] = lambda text: None,
) -> Workspace:
    """Create a workspace. `empty` leaves out the demo rows, and `blank` the built-in tables and tasks too."""
    root, template = Path(path).expanduser().resolve(), _BLANK if blank else _BUILT_IN
    with_rows = not (empty or blank)
    names = {*(entry.name for entry in template.iterdir()), *_FOLDERS, "landing", ".sqlkit"}
    names |= {"sources"} if with_rows else set()
    if taken := sorted(name for name in names if (root / name).exists()):
        raise InputError(f"{root} already has {', '.join(taken)}. Choose a new or empty folder.")
    try:
        shutil.copytree(template, root, copy_function=shutil.copyfile, dirs_exist_ok=True)
        for name in (*_FOLDERS, ".sqlkit"):
            (root / name).mkdir(exist_ok=True)
        workspace = Workspace(root)
        _create_tables(workspace)
        if with_rows:
            _fill(workspace, on_step)
    except BaseException:
        # An incomplete workspace would be taken for a complete one at the next start.
        _remove(root, names)
        raise
    return workspace


def _create_tables(workspace: Workspace) -> None:
    for diagnostic in workspace.setup():
        if diagnostic["status"] == "problem":
            raise Error(f"{diagnostic['subject']}: {diagnostic['message']}")
    (workspace.project().state_folder / ".gitignore").write_text("*\n", encoding="utf-8")


def _fill(workspace: Workspace, on_step: Callable[[str], None]) -> None:
    from sqlkit.starter.demo import write_corrected_orders, write_demo_files, write_demo_source
    from sqlkit.starter.demo.festivals import expect_festivals
    from sqlkit.starter.demo.hive_tables import write_hive_examples

    with tempfile.TemporaryDirectory() as folder:
        on_step("Generating demo rows")
        write_demo_source(workspace.root)
        for table, files in write_demo_files(Path(folder)).items():
            on_step(f"Loading {table}")
            workspace.load(table, *files)
    orders = workspace.fetch(
        build.select([exp.Star()], tour.TABLE, build.column("dt").eq(build.literal(tour.DAY)))
    )
    write_corrected_orders(workspace.root / tour.CORRECTED_FILE, orders)
    expect_festivals(workspace)
    on_step("Making the examples of Hive's tables")
    workspace.sql(write_hive_examples(workspace.root), write=True)
    for task, (first, last) in _DEMO_RANGES.items():
        on_step(f"Running {task}")
        workspace.run(task, start=first, end=last)


def _remove(root: Path, names: set[str]) -> None:
    from sqlkit.runs.worker import workers

    for worker in workers():
        if worker.root == root:
            worker.join()
    for path in (root / name for name in names):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        elif path.exists():
            path.unlink()
