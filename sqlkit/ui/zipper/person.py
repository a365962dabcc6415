"""One key's versions."""

from datetime import date, timedelta
from itertools import zip_longest

import plotly.graph_objects as go
import pyarrow as pa
import streamlit as st

from sqlkit.output.text import pluralize
from sqlkit.tasks.zipper.state import ZipperState
from sqlkit.tasks.zipper.task import ZipperTask
from sqlkit.ui import charts, colours, formatting, grids, layout, page_context, url_state, url_widgets
from sqlkit.ui.queries import display_value
from sqlkit.ui.zipper import damage
from sqlkit.ui.zipper.data import Key, KeyHistory, Version, format_end, value_periods

_MOST_MATCHES = 50
_CHOICES = "task view find day version by leavers from to keys run connection visit"


def show(task: ZipperTask, state: ZipperState, last_day: date) -> None:
    history = KeyHistory(task, page_context.fetch)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        search = url_widgets.text(
            "Find",
            "find",
            " ".join([*_in_url(task), "version"]),
            placeholder="Id or part of a name",
            type="search",
        )
        key = _choose_key(history, search)
        day = url_widgets.day("As of", "day", last_day, width=160)
    versions, unreadable = (history.versions(key), history.unreadable_rows(key)) if key else ([], [])
    if unreadable:
        st.error(
            "These rows have a start or an end that is no day. They are left out below.",
            icon=":material/error:",
        )
        grids.rows_grid(pa.Table.from_pylist(unreadable), formatting.column_labels(task.target))
    if key is None or not versions:
        if not unreadable:
            asked = search if key is None else " / ".join(key)
            layout.empty_state(f"Nobody matches “{asked}”", "Try an id, or part of a name.")
        return
    current = next((version for version in reversed(versions) if version.holds_on(day)), None)
    _show_state(history, key, versions, current, day)
    if any(version.problems for version in versions):
        layout.section(
            "Timeline", "A bar for each stored row; red has a fault. The dotted line is the chosen day."
        )
        figure, lanes = damage.timeline(task, versions, day, last_day), len(versions)
    else:
        layout.section("Timeline", "The dotted line is the chosen day.")
        figure, lanes = _timeline(history, versions, day, last_day), len(task.tracked)
    if task.cutover and (cutover := task.period.start(task.cutover)) > versions[0].start:
        charts.with_cutover(figure, cutover)
    charts.draw(figure, "Timeline of the versions", min(44 + 38 * lanes, 600))
    layout.section("Versions", "The newest first. Blue holds on the chosen day; amber is what changed.")
    _show_versions(task, versions[::-1], day)
    if state.applied:
        _show_change_rows(history, key, versions, current or versions[-1], state)


def _in_url(task: ZipperTask) -> list[str]:
    """The key's columns as a link names them, apart from the page's other choices."""
    return [f"key_{name}" if name in _CHOICES.split() else name for name in task.key]


def _choose_key(history: KeyHistory, search: str) -> Key | None:
    columns = _in_url(history.task)
    found = history.find(search, _MOST_MATCHES + 1)
    matches = dict(list(found.items())[:_MOST_MATCHES])
    linked = tuple(url_widgets.params()[column] for column in columns if column in url_widgets.params())
    key = linked if len(linked) == len(columns) else next(iter(matches), None)
    if key and key not in matches:
        name = [display_value(version.values[history.name_column]) for version in history.versions(key)[-1:]]
        matches = {key: "".join(name), **matches}

    def choose(chosen: Key | None) -> None:
        url_widgets.set_params(**dict(zip(columns, chosen or (), strict=False)), version=None)

    st.selectbox(
        f"Matches (the first {_MOST_MATCHES})" if len(found) > _MOST_MATCHES else f"Matches ({len(found)})",
        list(matches),
        list(matches).index(key) if key else None,
        lambda each: f"{' / '.join(each)} · {matches.get(each, '')}",
        url_state.bind("person", key, choose, matches),
        disabled=not matches,
    )
    return key


def _show_state(
    history: KeyHistory, key: Key, versions: list[Version], current: Version | None, day: date
) -> None:
    task, label = history.task, formatting.column_labels(history.task.target)
    tag, tone = f"No version on {day}", colours.NEUTRAL
    if current:
        tag, tone = ("Left", colours.NEUTRAL) if history.has_left(current) else ("Active", colours.GOOD)
    elif task.snapshots and (ends := [v.end for v in versions if v.end and v.end <= day]):
        tag = f"Gone since {max(ends)}"
    if any(version.problems for version in versions):
        tag, tone = "Damaged history", colours.BAD
    ids = ", ".join(f"{label[column]} {value}" for column, value in zip(task.key, key, strict=True))
    note = f"{ids} · {pluralize(len(versions), 'version')} since {versions[0].start}"
    layout.header(display_value((current or versions[-1]).values[history.name_column]), note, 2, tag, tone)
    holding = {
        tuple(version.values[c] for c in task.tracked) for version in versions if version.holds_on(day)
    }
    if len(holding) > 1:
        st.error(f"{len(holding)} different versions hold on {day}.", icon=":material/error:")
    elif current:
        held = {
            c: next(s for s in value_periods(versions, c) if s.start <= day < (s.end or date.max))
            for c in task.tracked
        }
        cards = [
            layout.Card(label[c], display_value(spell.value), f"since {spell.start}")
            for c, spell in held.items()
        ]
        cards += [
            layout.Card(label[c], display_value(current.values[c]), "not tracked") for c in task.untracked
        ]
        layout.cards(cards, small=True)


def _timeline(history: KeyHistory, versions: list[Version], day: date, last_day: date) -> go.Figure:
    task, label = history.task, formatting.column_labels(history.task.target)
    first, latest = versions[0].start, max(last_day, versions[-1].start)
    # Room for the label of a version that has only just opened.
    edge = latest + max((latest - first) / 12, timedelta(1))
    figure = go.Figure()
    for lane, column in enumerate(task.tracked):
        found = value_periods(versions, column)
        tones = [
            colours.NEUTRAL if history.means_left(column, s.value) or s.value is None else colours.MAIN
            for s in found
        ]
        figure.add_bar(
            base=[spell.start.isoformat() for spell in found],
            x=[((spell.end or edge) - spell.start).days * charts.DAY_MILLISECONDS for spell in found],
            y=[lane] * len(found),
            orientation="h",
            marker={
                "color": [colours.tint(tone, 0.42 if n % 2 else 0.2) for n, tone in enumerate(tones)],
                "line": {"color": tones, "width": 1},
            },
            text=[charts.label(display_value(spell.value)) for spell in found],
            customdata=[
                [charts.label(display_value(s.value)), str(s.start), format_end(task, s.end)] for s in found
            ],
            hovertemplate="<b>%{customdata[0]}</b><br>%{customdata[1]} until %{customdata[2]}<extra></extra>",
        )
    figure.update_traces(
        textposition="inside",
        insidetextanchor="middle",
        textangle=0,
        insidetextfont_color=charts.text_colour(),
    )
    figure.add_vline(day.isoformat(), line={"color": colours.NEUTRAL, "dash": "dot", "width": 2})
    figure.update_layout(barmode="overlay", showlegend=False, uniformtext={"mode": "hide", "minsize": 11})
    figure.update_xaxes(type="date", range=[first.isoformat(), edge.isoformat()], showgrid=True)
    charts.with_day_ticks(figure, first, edge)
    names = [charts.label(label[column]) for column in task.tracked]
    return figure.update_yaxes(
        tickvals=list(range(len(names))), ticktext=names, autorange="reversed", showgrid=False, zeroline=False
    )


def _show_versions(task: ZipperTask, versions: list[Version], day: date) -> None:
    label, is_damaged = formatting.column_labels(task.target), any(version.problems for version in versions)
    rows = [
        {
            **({"Fault": ", ".join(version.problems)} if is_damaged else {}),
            task.start: str(version.start),
            task.end: format_end(task, version.end, "open"),
            **{column: display_value(version.values[column]) for column in task.attributes},
            "What changed": _what_changed(task, version, before),
        }
        for version, before in zip_longest(versions, versions[1:])
    ]
    marks = [
        dict.fromkeys(version.changes, colours.CAUTION)
        | dict.fromkeys((task.start, task.end) if version.holds_on(day) else (), colours.MAIN)
        | dict.fromkeys(["Fault"] if version.problems else (), colours.BAD)
        for version in versions
    ]
    widths = {"Fault": st.column_config.TextColumn(width=260)}
    grids.marked_grid(rows, marks, label, column_config=widths)


def _what_changed(task: ZipperTask, version: Version, before: Version | None) -> str:
    if before is None:
        return "First version"
    label, told = formatting.column_labels(task.target), []
    if task.snapshots and before.end and before.end < version.start:
        told.append(f"Back after {pluralize((version.start - before.end).days, 'day')}")
    told += [
        f"{label[c]}: {display_value(old)} → {display_value(new)}"
        for c, (old, new) in version.changes.items()
    ]
    return "; ".join(told) or "Nothing"


def _show_change_rows(
    history: KeyHistory, key: Key, versions: list[Version], default: Version, state: ZipperState
) -> None:
    task = history.task
    by_start = {str(version.start): version for version in versions}
    with st.container(horizontal=True, vertical_alignment="center"):
        if task.snapshots:
            layout.section("Snapshots behind a version", "Those that differ from the one before.")
        else:
            layout.section("Change rows behind a version", "As the source delivered them.")
        options = {
            start: f"{start} until {format_end(task, version.end)}" for start, version in by_start.items()
        }
        start = url_widgets.select(
            "Version", "version", options, str(default.start), label_visibility="collapsed", width=260
        )
    rows = history.change_rows(key, by_start[start], state)
    if rows.num_rows:
        grids.rows_grid(
            rows, {**formatting.column_labels(task.events), task.working_name("changed_at"): "Changed at"}
        )
    else:
        adopted = " It was adopted as another job had built it." if state.adopted_through else ""
        st.caption(
            f"No applied {'snapshot' if task.snapshots else 'change row'} falls within this version.{adopted}"
        )
