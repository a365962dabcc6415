"""The Rules tab: a rollup's matrix and reconciliation, and each check with its result."""

import streamlit as st

from sqlkit.qa.audits import audit, find_rules_task, find_similar_task
from sqlkit.qa.audits.rollup.grids import build_grids
from sqlkit.qa.report import grid_html, results_html, shared_css_path
from sqlkit.table_range import TableRange
from sqlkit.tasks.rollup.task import RollupTask
from sqlkit.ui import formatting, layout
from sqlkit.ui.qa import check_form

_EXAMPLE = """[block]
not_null = ["order_id"]
unique = [["dt", "order_id"]]
accepted.order_from = ["ios", "android", "miniapp", "pcweb"]
range.order_amount = { min = 0 }

[warn]
references.store_id = "yp_dwb.dwb_shop_detail.id"
"""


def show(table_range: TableRange) -> None:
    st.html(shared_css_path())
    task, file = find_rules_task(table_range), f"checks/{table_range.table.short_name}.toml"
    for grid in build_grids(table_range, task) if isinstance(task, RollupTask) else ():
        layout.section(grid.title, grid.legend)
        st.html(grid_html(grid))
    if results := audit(table_range):
        passing = sum(not result.count for result in results)
        layout.section("Checks", f"{passing:,} of {len(results):,} pass")
        worst_first = sorted(results, key=lambda r: (not r.blocks, not r.count, -r.weight))
        st.html(results_html(worst_first))
    elif not task and (similar := find_similar_task(table_range)):
        next_step = f"{similar.target.short_name} has the same columns. To use its rules, put this in {file}."
        layout.empty_state("This table has no checks", next_step, f'like = "{similar.name}"')
    else:
        layout.empty_state("This table has no checks", "A check also guards every write to it.")
    check_form.show(table_range.table)
    with st.expander("Declare checks in a file"):
        folder = file.removesuffix(".toml")
        st.caption(
            formatting.escape(
                f"Put lines like these in {file}, or a SELECT of failing rows in {folder}/NAME.sql."
            )
        )
        st.code(_EXAMPLE, "toml")
