"""The built-in workspace, and its demo rows."""

import shutil
import tempfile
from collections.abc import Callable
from os import PathLike
from pathlib import Path

from sqlkit.api import Workspace
from sqlkit.errors import Error, InputError

_TEMPLATE = Path(__file__).with_name("workspace")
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
    path: str | PathLike[str], empty: bool, on_step: Callable[[str], None] = lambda text: None
) -> Workspace:
    root = Path(path).expanduser().resolve()
    ours = [
        *(entry.name for entry in _TEMPLATE.iterdir()),
        "landing",
        ".sqlkit",
        *([] if empty else ["sources"]),
    ]
    if taken := sorted(name for name in ours if (root / name).exists()):
        raise InputError(f"{root} already has {', '.join(taken)}. Choose a new or empty folder.")
    try:
        shutil.copytree(_TEMPLATE, root, copy_function=shutil.copyfile, dirs_exist_ok=True)
        workspace = Workspace(root)
        _create_tables(workspace)
        if not empty:
            _fill(workspace, on_step)
    except BaseException:
        # A half-made workspace would pass for a whole one at the next start.
        _remove(root, ours)
        raise
    return workspace


def _create_tables(workspace: Workspace) -> None:
    for remark in workspace.setup():
        if remark["status"] == "problem":
            raise Error(f"{remark['subject']}: {remark['message']}")
    (workspace.project().state_folder / ".gitignore").write_text("*\n", encoding="utf-8")


def _fill(workspace: Workspace, on_step: Callable[[str], None]) -> None:
    from sqlkit.starter.demo import write_demo_files, write_demo_source
    from sqlkit.starter.demo.hive_tables import write_hive_examples

    with tempfile.TemporaryDirectory() as folder:
        on_step("Generating demo rows")
        write_demo_source(workspace.root)
        for table, files in write_demo_files(Path(folder)).items():
            on_step(f"Loading {table}")
            workspace.load(table, *files)
    on_step("Making the examples of Hive's tables")
    workspace.sql(write_hive_examples(workspace.root), write=True)
    for task, (first, last) in _DEMO_RANGES.items():
        on_step(f"Running {task}")
        workspace.run(task, start=first, end=last)


def _remove(root: Path, names: list[str]) -> None:
    from sqlkit.runs.worker import workers

    for worker in workers():
        if worker.root == root:
            worker.join()
    for path in (root / name for name in names):
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        elif path.exists():
            path.unlink()
