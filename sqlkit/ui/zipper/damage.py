"""The Repair tab, and the warning about damaged keys that the other tabs show."""

import msgspec
import streamlit as st
from sqlglot import exp

from sqlkit.output.text import pluralize
from sqlkit.sql import build
from sqlkit.tasks.zipper.task import ZipperTask
from sqlkit.tasks.zipper.versioned_table import VersionedTable
from sqlkit.tasks.zipper.versions import damage_counts
from sqlkit.ui import formatting, grids, layout, page_context, url_widgets
from sqlkit.ui.runs import panel
from sqlkit.ui.zipper.data import DAMAGE_LABELS, DAMAGED, count_damage, list_damaged_keys


def tab_label(task: VersionedTable) -> str:
    """Only a zipper task can be repaired. A script's table is corrected by running the script."""
    return "Repair" if isinstance(task, ZipperTask) else "Damage"


def warn(task: VersionedTable) -> None:
    if count := count_damage(task, page_context.fetch)[DAMAGED]:
        st.warning(
            f"The history of {pluralize(count, 'key')} is damaged, so a day's count may have them twice "
            f"or miss them. **{tab_label(task)}** lists them.",
            icon=":material/warning:",
        )


def show(task: VersionedTable) -> None:
    key_counts = count_damage(task, page_context.fetch)
    if not key_counts[DAMAGED]:
        if isinstance(task, ZipperTask):
            panel.show(task.target, task)
        gaps = "" if task.has_gaps else ", gaps"
        layout.empty_state(
            "No damage", f"No key has doubled rows, empty versions, overlaps{gaps} or several open rows."
        )
        return
    names = {**DAMAGE_LABELS, "open_rows": "Several open rows"}
    counts = ((name, key_counts[kind]) for kind, name in names.items())
    layout.cards((layout.Card(name, pluralize(count, "key")) for name, count in counts if count), small=True)
    if isinstance(task, ZipperTask):
        _offer_repair(task)
    else:
        st.caption("A script builds these versions. Correct it or its sources, and run its dates again.")
    layout.section("Damaged keys", "The counts for each key. One open row is normal.")
    labels = {**formatting.column_labels(task.target), **DAMAGE_LABELS}
    damaged = build.select([exp.Star()], damage_counts(task, task.rows)).order_by(*build.columns(task.key))
    grids.query_grid(damaged, labels, f"{page_context.project().stored(task.target).short_name}_damage")


def _offer_repair(task: ZipperTask) -> None:
    keys = list_damaged_keys(task, page_context.fetch, grids.SHOWN_ROWS)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        by_text = {msgspec.json.encode(key).decode(): key for key in keys}
        options = {text: " / ".join(key) for text, key in by_text.items()}
        chosen_texts = url_widgets.multiselect_repeated(
            "Keys", "keys", options, placeholder="All damaged keys", width=420
        )
        chosen = [by_text[text] for text in chosen_texts]
        panel.start_button(
            "Preview the repair",
            lambda workspace: workspace.repair(task.name, chosen, dry_run=True, wait=False),
            panel.write_refusal(task.target),
        )
        st.caption("Damage that has no single right repair is left as it is, and stays in this list.")
    panel.show(task.target, task)
