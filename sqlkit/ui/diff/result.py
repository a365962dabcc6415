"""What a diff found: its counts, the changes per column, and the cells side by side."""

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

_MOST_BARS = 7
_BAR_PIXELS = 32
_MOST_COLUMNS = 40
_MOST_KEY_COLUMNS = 3
_ANY = "*"
_TONES = {"added": colours.GOOD, "removed": colours.BAD, "changed": colours.CAUTION}


def show(request: DiffRequest) -> None:
    workspace = page_context.workspace()
    key = (workspace.connection, request, page_context.metadata_version())
    place = " and ".join(
        dict.fromkeys([workspace.connection, request.other_connection or workspace.connection])
    )
    page_context.release_warehouse()
    comparison = page_context.wait_for(data.start_comparison(workspace, request, key), place)
    found = comparison.result
    _show_counts(found)
    _show_columns(found)
    if found.added or found.removed or found.changed:
        _show_differing(comparison, key, place)
    box = st.expander("SQL behind these counts", icon=":material/code:", on_change="rerun", key="diff_sql")
    for sql in comparison.statements if box.open else ():
        box.code(sql, "sql", height=320)


def _show_differing(comparison: Comparison, key: Hashable, place: str) -> None:
    found = comparison.result
    heading = st.container()
    with st.container(horizontal=True, vertical_alignment="center"):
        effect, column, count = _choose_rows(found)
        layout.download_button(
            "Cells as CSV",
            lambda: exports.csv_download(data.differing_cells(comparison, effect, column)),
            f"{formatting.file_name('diff', found.before, found.after, effect, column)}.csv",
            help=f"Of the first {MAX_ROWS:,} rows." if count > MAX_ROWS else None,
        )
    listed = data.start_row_list(comparison, key, effect, column)
    rows = format_rows(found, page_context.wait_for(listed, place))
    with heading:
        layout.section("Rows", f"The first {len(rows):,} of {count:,}." if count > len(rows) else "")
    if rows:
        _show_rows(found, rows, column)
        _show_side_by_side(found, rows)


def _show_counts(found: TableDiff) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        tag, tone = ("✓ Same", colours.GOOD) if found.same else ("≠ Differs", colours.CAUTION)
        by = f"by {', '.join(found.key)}" if 0 < len(found.key) < 5 else ""
        layout.header(f"{found.before} → {found.after}", by, 3, tag, tone)
        hint = "An answer is kept for ten minutes, or until sqlkit writes."
        st.button("Compare again", help=hint, icon=":material/refresh:", type="tertiary", on_click=_again)
    within = f"{found.tolerated:,} within the tolerance" if found.tolerated else ""
    layout.cards(
        [
            layout.Card("Rows after", f"{found.rows_after:,}", f"{found.rows_before:,} before"),
            *(layout.Card(effect.capitalize(), f"{getattr(found, effect):,}") for effect in _TONES),
            layout.Card("Unchanged", f"{found.unchanged:,}", within),
        ]
    )
    if found.notes:
        (st.warning if found.uncompared else st.info)(
            formatting.escape("\n".join(found.notes)), icon=":material/info:"
        )


def _again() -> None:
    data.clear_cache()
    page_context.refresh()


def _show_columns(found: TableDiff) -> None:
    notable = [c for c in found.columns if c.notable]
    if not notable:
        return
    notable.sort(key=lambda column: -(column.changed or 0))
    changing = [column for column in notable if column.changed]
    layout.section("Changes per column", f"{len(changing):,} of {pluralize(len(found.columns), 'column')}.")
    left, right = st.columns([2, 3]) if changing else (st.container(), st.container())
    if top := changing[:_MOST_BARS]:
        counts = [column.changed or 0 for column in top]
        figure = charts.ranking([c.name for c in top], counts, [f"{n:,}" for n in counts], colours.CAUTION)
        figure.update_yaxes(range=[len(top) - 0.5, -0.5])
        with left:
            charts.draw(
                figure,
                "Changes per column",
                _BAR_PIXELS * len(top) + 4,
                lambda n: url_widgets.set_params(column=top[n].name, effect=None, row=None),
            )
    rows = {
        "Column": [c.name for c in notable],
        "Type": [
            c.before if c.before == c.after else f"{c.before or 'absent'} → {c.after or 'absent'}"
            for c in notable
        ],
        "Rows changed": ["not compared" if c.changed is None else f"{c.changed:,}" for c in notable],
        "Largest difference": [f"{c.largest:,.9g}" if c.largest else "" for c in notable],
    }
    config = {name: st.column_config.TextColumn(name, alignment="right") for name in list(rows)[2:]}
    with right:
        grids.grid(pa.table(rows), max_rows=6, column_config=config)


def _choose_rows(found: TableDiff) -> tuple[Effect | None, str | None, int]:
    counts = {effect: count for effect in _TONES if (count := getattr(found, effect))}
    effect = url_widgets.segments(
        "Rows", "effect", {_ANY: "All", **{name: name.capitalize() for name in counts}}
    )
    changing = {column.name: column.changed for column in found.columns if column.changed}
    if changing and effect in (_ANY, "changed"):
        options = {_ANY: "In any column", **{name: f"In {name}" for name in changing}}
        column = url_widgets.select(
            "Changed in", "column", options, resets="row", label_visibility="collapsed", width=280
        )
        if column != _ANY:
            return "changed", column, changing[column]
    return (
        (None, None, sum(counts.values())) if effect == _ANY else (cast(Effect, effect), None, counts[effect])
    )


def _show_rows(found: TableDiff, rows: Sequence[TextRow], first: str | None) -> None:
    # The key and the cells that change come first; a wide table would hide them off to the right.
    altered = {name for row in rows for name in row.changed}
    filled = [n for n in rows[0].values if n in altered or any(row.values[n] is not None for row in rows)]
    # A rollup's key is mostly NULL, and would fill the width.
    folded = found.key if len(found.key) > _MOST_KEY_COLUMNS else []
    filled = [name for name in filled if name not in folded]
    names = sorted(filled, key=lambda name: (name not in found.key, name != first, name not in altered))
    lines, marks = [], []
    for number, row in enumerate(rows, 1):
        cells = {
            name: "" if row.values[name] is None else display_text(row.values[name])
            for name in names[:_MOST_COLUMNS]
        }
        changed = [name for name in row.changed if name in cells]
        cells |= {
            name: f"{display_text((row.before or {})[name])} → {display_text(row.values[name])}"
            for name in changed
        }
        key = {"sqlkit_key": row.key} if folded else {}
        lines.append({"sqlkit_effect": f"{number}. {row.effect.capitalize()}", **key, **cells})
        marks.append(dict.fromkeys(["sqlkit_effect", *changed], _TONES[row.effect]))
    grids.marked_grid(lines, marks, {"sqlkit_effect": "Row", "sqlkit_key": "Key"}, max_rows=8)
    if len(names) > _MOST_COLUMNS:
        st.caption(f"{_MOST_COLUMNS} of {len(rows[0].values):,} columns. Below, a row has them all.")


def _show_side_by_side(found: TableDiff, rows: Sequence[TextRow]) -> None:
    options = {str(n): f"{n}. {row.effect.capitalize()} {row.key}"[:160] for n, row in enumerate(rows, 1)}
    usual = next((n for n, row in enumerate(rows, 1) if row.changed), 1)
    with st.container(horizontal=True, vertical_alignment="center"):
        with st.container(width="content"):
            layout.section("Side by side")
        row = rows[
            int(url_widgets.select("Row", "row", options, str(usual), label_visibility="collapsed")) - 1
        ]
    names = sorted(row.values, key=lambda name: name not in row.changed)
    sides = {"Before": row.before, "After": row.after}
    lines = [
        {"Column": n, **{when: display_text(v[n]) if v else "" for when, v in sides.items()}} for n in names
    ]
    tones = {"Before": colours.BAD, "After": colours.GOOD}
    labels = {"Before": found.before, "After": found.after}
    grids.marked_grid(lines, [tones if name in row.changed else {} for name in names], labels)
