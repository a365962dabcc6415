"""The Repair tab, and the warning about damaged keys that the other tabs show."""

import msgspec
import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.tasks.zipper.repair import damaged_keys
from sqlkit.tasks.zipper.task import ZipperTask
from sqlkit.ui import formatting, grids, layout, page_context, url_widgets
from sqlkit.ui.runs import panel
from sqlkit.ui.zipper.data import DAMAGE_LABELS, DAMAGED, count_damage, list_damaged_keys


def warn(task: ZipperTask) -> None:
    if count := count_damage(task, page_context.fetch)[DAMAGED]:
        st.warning(
            f"The history of {pluralize(count, 'key')} is damaged, so a headcount may count someone twice "
            "or miss them. **Repair** lists them.",
            icon=":material/warning:",
        )


def show(task: ZipperTask) -> None:
    key_counts = count_damage(task, page_context.fetch)
    if not key_counts[DAMAGED]:
        panel.show(task.target, task)
        gaps = "" if task.snapshots else ", gaps"
        layout.empty_state(
            "No damage", f"No key has doubled rows, empty versions, overlaps{gaps} or several open rows."
        )
        return
    names = {**DAMAGE_LABELS, "open_rows": "Several open rows"}
    counts = ((name, key_counts[kind]) for kind, name in names.items())
    layout.cards((layout.Card(name, pluralize(count, "key")) for name, count in counts if count), small=True)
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
    layout.section("Damaged keys", "The counts for each key. One open row is normal.")
    labels = {**formatting.column_labels(task.target), **DAMAGE_LABELS}
    grids.query_grid(damaged_keys(task), labels, f"{task.stored_target.short_name}_damage")
