"""The result of a diff: its counts, the changes per column, and the differing cells side by side."""

from collections.abc import Hashable, Sequence
from typing import cast

import pyarrow as pa
import streamlit as st

from sqlkit.diff.comparison import MAX_ROWS, Comparison, DiffRequest
from sqlkit.diff.display import TextRow, display_text, format_rows
from sqlkit.diff.result import Effect, TableDiff
from sqlkit.output import exports
from sqlkit.output.text import pluralize
from sqlkit.ui import charts, colours, formatting, grids, layout, page_context, url_widgets
from sqlkit.ui.diff import data

_MAX_BARS = 7
_BAR_PIXELS = 32
_MAX_COLUMNS = 40
_MAX_KEY_COLUMNS = 3
_ANY = "*"
_EFFECT_COLOURS = {"added": colours.GOOD, "removed": colours.BAD, "changed": colours.CAUTION}


def show(request: DiffRequest) -> None:
    workspace = page_context.workspace()
    key = (workspace.connection, request, page_context.metadata_version())
    connections = " and ".join(dict.fromkeys(filter(None, [workspace.connection, request.other_connection])))
    page_context.release_warehouse()
    comparison = page_context.wait_for(data.start_comparison(workspace, request, key), connections)
    diff = comparison.result
    _show_counts(diff)
    _show_columns(diff)
    if diff.added or diff.removed or diff.changed:
        _show_differing_rows(comparison, key, connections)
    box = st.expander("SQL behind these counts", icon=":material/code:", on_change="rerun", key="diff_sql")
    if box.open:
        for sql in comparison.statements:
            box.code(sql, "sql", height=320)


def _show_counts(diff: TableDiff) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        tag, colour = ("✓ Same", colours.GOOD) if diff.same else ("≠ Differs", colours.CAUTION)
        by = f"by {', '.join(diff.key)}" if 0 < len(diff.key) < 5 else ""
        layout.header(f"{diff.before} → {diff.after}", by, 3, tag, colour)
        hint = "A result is cached for ten minutes, or until sqlkit writes."
        st.button("Compare again", help=hint, icon=":material/refresh:", type="tertiary", on_click=_refresh)
    tolerated = f"{diff.tolerated:,} within the tolerance" if diff.tolerated else ""
    layout.cards(
        [
            layout.Card("Rows after", f"{diff.rows_after:,}", f"{diff.rows_before:,} before"),
            *(layout.Card(effect.capitalize(), f"{getattr(diff, effect):,}") for effect in _EFFECT_COLOURS),
            layout.Card("Unchanged", f"{diff.unchanged:,}", tolerated),
        ]
    )
    if diff.notes:
        show_notes = st.warning if diff.uncompared else st.info
        show_notes(formatting.escape("\n".join(diff.notes)), icon=":material/info:")


def _refresh() -> None:
    data.clear_cache()
    page_context.refresh()


def _show_columns(diff: TableDiff) -> None:
    columns = sorted((c for c in diff.columns if c.notable), key=lambda column: -(column.changed or 0))
    if not columns:
        return
    changed = [column for column in columns if column.changed]
    layout.section("Changes per column", f"{len(changed):,} of {pluralize(len(diff.columns), 'column')}.")
    left, right = st.columns([2, 3]) if changed else (st.container(), st.container())
    if top := changed[:_MAX_BARS]:
        counts = [column.changed or 0 for column in top]
        figure = charts.ranking([c.name for c in top], counts, [f"{n:,}" for n in counts], colours.CAUTION)
        figure.update_yaxes(range=[len(top) - 0.5, -0.5])
        with left:
            charts.draw(
                figure,
                "Changes per column",
                _BAR_PIXELS * len(top) + 4,
                lambda index: url_widgets.set_params(column=top[index].name, effect=None, row=None),
            )
    rows = {
        "Column": [c.name for c in columns],
        "Type": [
            c.before if c.before == c.after else f"{c.before or 'absent'} → {c.after or 'absent'}"
            for c in columns
        ],
        "Rows changed": ["not compared" if c.changed is None else f"{c.changed:,}" for c in columns],
        "Largest difference": [f"{c.largest:,.9g}" if c.largest else "" for c in columns],
    }
    with right:
        grids.grid(pa.table(rows), max_rows=6, column_config=grids.right_aligned(list(rows)[2:]))


def _show_differing_rows(comparison: Comparison, key: Hashable, connections: str) -> None:
    diff, heading = comparison.result, st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        effect, column, count = _choose_rows(diff)
        layout.download_button(
            "Cells as CSV",
            lambda: exports.csv_download(data.differing_cells(comparison, effect, column)),
            f"{formatting.file_name('diff', diff.before, diff.after, effect, column)}.csv",
            help=f"The file has the first {MAX_ROWS:,} rows." if count > MAX_ROWS else None,
        )
    job = data.start_row_list(comparison, key, effect, column)
    rows = format_rows(diff, page_context.wait_for(job, connections))
    with heading:
        layout.section("Rows", f"The first {len(rows):,} of {count:,}." if count > len(rows) else "")
    if rows:
        _show_grid(diff, rows, column)
        _show_side_by_side(diff, rows)


def _choose_rows(diff: TableDiff) -> tuple[Effect | None, str | None, int]:
    """Show the filters of the rows. Return the chosen effect and column, and how many rows match them."""
    counts = {effect: count for effect in _EFFECT_COLOURS if (count := getattr(diff, effect))}
    effect = url_widgets.segments("Rows", "effect", {_ANY: "All", **{e: e.capitalize() for e in counts}})
    changed = {column.name: column.changed for column in diff.columns if column.changed}
    if changed and effect in (_ANY, "changed"):
        options = {_ANY: "In any column", **{name: f"In {name}" for name in changed}}
        column = url_widgets.select(
            "Changed in", "column", options, resets="row", label_visibility="collapsed", width=280
        )
        if column != _ANY:
            return "changed", column, changed[column]
    if effect == _ANY:
        return None, None, sum(counts.values())
    return cast(Effect, effect), None, counts[effect]


def _show_grid(diff: TableDiff, rows: Sequence[TextRow], chosen_column: str | None) -> None:
    changed = {name for row in rows for name in row.changed}
    names = [n for n in rows[0].values if n in changed or any(row.values[n] is not None for row in rows)]
    # A long key, such as a rollup's, is mostly NULL and would fill the width. It is shown in one column.
    merged_key = diff.key if len(diff.key) > _MAX_KEY_COLUMNS else []
    names = [name for name in names if name not in merged_key]
    # The key and the changed columns come first, or a wide table would hide them on the right.
    names.sort(key=lambda name: (name not in diff.key, name != chosen_column, name not in changed))
    lines, marks = [], []
    for number, row in enumerate(rows, 1):
        cells = {
            n: "" if row.values[n] is None else display_text(row.values[n]) for n in names[:_MAX_COLUMNS]
        }
        changed_cells = [name for name in row.changed if name in cells]
        for name in changed_cells:
            cells[name] = f"{display_text((row.before or {})[name])} → {display_text(row.values[name])}"
        key = {"sqlkit_key": row.key} if merged_key else {}
        lines.append({"sqlkit_effect": f"{number}. {row.effect.capitalize()}", **key, **cells})
        marks.append(dict.fromkeys(["sqlkit_effect", *changed_cells], _EFFECT_COLOURS[row.effect]))
    grids.marked_grid(lines, marks, {"sqlkit_effect": "Row", "sqlkit_key": "Key"}, max_rows=8)
    if len(names) > _MAX_COLUMNS:
        st.caption(f"{_MAX_COLUMNS} of {len(rows[0].values):,} columns. Side by side, below, shows them all.")


def _show_side_by_side(diff: TableDiff, rows: Sequence[TextRow]) -> None:
    options = {str(n): f"{n}. {row.effect.capitalize()} {row.key}"[:160] for n, row in enumerate(rows, 1)}
    default = next((n for n, row in enumerate(rows, 1) if row.changed), 1)
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(width="content"):
            layout.section("Side by side")
        number = url_widgets.select("Row", "row", options, str(default), label_visibility="collapsed")
    row = rows[int(number) - 1]
    names = sorted(row.values, key=lambda name: name not in row.changed)
    sides = {"Before": row.before, "After": row.after}
    lines = [
        {
            "Column": name,
            **{side: display_text(cells[name]) if cells else "" for side, cells in sides.items()},
        }
        for name in names
    ]
    marks = [{"Before": colours.BAD, "After": colours.GOOD} if name in row.changed else {} for name in names]
    grids.marked_grid(lines, marks, {"Before": diff.before, "After": diff.after})
