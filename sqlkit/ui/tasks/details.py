"""One task: its summary, and tabs for its definition, checks, lineage and runs."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import plotly.graph_objects as go
import pyarrow as pa
import streamlit as st

from sqlkit.checks.declared import read_declared_checks
from sqlkit.runs.freshness.inputs import lineage_of
from sqlkit.runs.records import Run
from sqlkit.sql.tables import short_name
from sqlkit.tasks import Task
from sqlkit.ui import charts, colours, column_lineage, formatting, grids, layout, page_context, url_widgets
from sqlkit.ui.backfill.data import count_states, with_active_runs
from sqlkit.ui.overview.states import cached_states
from sqlkit.ui.qa import check_form
from sqlkit.ui.runs.data import display_status
from sqlkit.ui.schedules import form as schedule_form
from sqlkit.ui.tasks import edit, versions
from sqlkit.ui.tasks.data import completed, describe_states, last_run, runs_of, sql_texts, usual_seconds

_SEVERITIES = {"block": "Blocks", "warn": "Warns", "shrink": "Blocks, unless shrinking is allowed"}
_LISTED_RUNS = 10
_MIN_BARS = 12


def show(name: str) -> None:
    lineage = lineage_of(page_context.project())
    layout.page_link("tasks", "All tasks", {"q": url_widgets.params().get("q")}, icon=":material/arrow_back:")
    if error := lineage.errors.get(name):
        layout.header(name, tag="Task error", colour=colours.BAD)
        layout.error(str(error))
        # What is wrong with its files may be a password, so they are shown only on request, to an operator.
        if not page_context.role_refusal() and url_widgets.toggle("Edit its files", "mend"):
            edit.show(name, None)
        return
    if not (task := lineage.tasks.get(name)):
        page_context.workspace().editor(name)
        layout.header(name, "Its table and its runs are kept.", tag="Removed")
        versions.show(name, None)
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        layout.header(name, task.spec.label or "", tag=task.kind.capitalize(), colour=colours.MAIN)
        layout.page_link("backfill", "Run", {"task": name}, icon=":material/play_arrow:")
    if task.spec.description:
        st.caption(formatting.escape(task.spec.description))
    runs = runs_of(page_context.snapshot(), task)
    layout.cards(_summary_cards(task, runs), small=True)
    views: dict[str, Callable[[], None]] = {
        "definition": partial(_show_definition, task),
        "edit": partial(edit.show, name, task),
        "checks": partial(_show_checks, task),
        "schedule": partial(schedule_form.show, task),
        "lineage": partial(_show_lineage, task),
        "runs": partial(_show_runs, task, runs),
        "versions": partial(versions.show, name, task),
    }
    view, tab = url_widgets.tabs("view", {view: view.capitalize() for view in views})
    with tab:
        views[view]()


def _summary_cards(task: Task, runs: Sequence[Run]) -> list[layout.Card]:
    states = cached_states([task])[task.name]
    if isinstance(states, str):
        cards = [layout.Card("State", "Unknown", formatting.page_message(states))]
    else:
        counts = count_states(with_active_runs(task, page_context.workspace(), states))
        cards = [layout.Card("State", describe_states(counts))]
    if firing := next((each for each in page_context.snapshot().upcoming() if each.task == task.name), None):
        note = "Paused" if firing.paused else f"Next: {formatting.timestamp(firing.next)}"
        cards.append(layout.Card("Schedule", firing.in_words, note))
    else:
        cards.append(layout.Card("Schedule", "None"))
    last = last_run(runs)
    when = formatting.timestamp(last.started) if last else ""
    cards.append(layout.Card("Last run", display_status(last).capitalize() if last else "Never", when))
    seconds = usual_seconds(runs)
    return [*cards, layout.Card("Usually takes", formatting.duration(seconds) if seconds else "–")]


def _show_definition(task: Task) -> None:
    if task.earlier:
        note = f"This builds the dates from {task.earlier[-1].before}. See Versions for earlier ones."
        st.caption(formatting.escape(note))
    sql, settings = st.columns([3, 2])
    with sql:
        for origin, text in (texts := sql_texts(task)).items():
            layout.section("SQL", origin)
            st.code(text, "sql", line_numbers=True)
        if not texts:
            layout.section("SQL")
            st.caption(f"The SQL of this {task.kind} is generated. Each run lists its statements.")
    with settings:
        layout.section("Settings", task.file.origin)
        st.code(task.file.text, "toml", wrap_lines=True)


def _show_checks(task: Task) -> None:
    declared = (read_declared_checks(task.project, table).checks for table in task.targets)
    checks = [*task.checks, *(check for checks in declared for check in checks)]
    rows = [
        {
            "Check": check.name,
            "On failure": _SEVERITIES.get(check.severity, check.severity),
            "Message": check.message,
            "File": check.file.origin,
        }
        for check in checks
    ]
    if rows:
        grids.grid(pa.Table.from_pylist(rows))
    else:
        layout.empty_state(
            "No checks of its own", "A row that fails one can block a run, or raise a warning."
        )
    st.caption("Every run is also checked for values that its table cannot hold, and for shrinking.")
    for check in task.checks:
        with st.expander(formatting.escape(check.name), icon=":material/code:"):
            st.code(check.file.text, "sql", wrap_lines=True)
    if not task.is_view:
        check_form.show(task.target)


def _show_lineage(task: Task) -> None:
    lineage = lineage_of(task.project)
    reads, writes, readers = (c.container(border=True, gap="xsmall", height="stretch") for c in st.columns(3))
    with reads:
        layout.section("Reads")
        for name in sorted(task.source_names):
            _table_link(name)
            for writer in (writer for writer in lineage.writers.get(name, ()) if writer != task.name):
                layout.task_link(writer, "built by ")
        if not task.source_names:
            st.caption("No table of this warehouse.")
    with writes:
        layout.section("Writes")
        for table in task.targets:
            _table_link(table.name)
    with readers:
        layout.section("Read by")
        for name in (names := [name for name, feeders in lineage.upstream.items() if task.name in feeders]):
            layout.task_link(name)
        if not names:
            st.caption("No task.")
    tables = {table.name: table.short_name for table in task.targets}
    chosen = (
        url_widgets.select("Table", "table", tables, resets="column", width=420) if len(tables) > 1 else ""
    )
    column_lineage.show(chosen or task.target.name)


def _table_link(name: str) -> None:
    label = f"**{formatting.escape(short_name(name))}**"
    layout.page_link("catalog", label, {"table": short_name(name)}, icon=":material/table:")


def _show_runs(task: Task, runs: Sequence[Run]) -> None:
    if not runs:
        layout.empty_state("It has not run yet", "Run shows its calendar, and previews any of its dates.")
        return
    if done := completed(runs)[::-1]:
        left, right = st.columns(2)
        with left:
            layout.section("Seconds", "Of each completed run.")
            charts.draw(
                _bars(done, {"Seconds": ([run.seconds for run in done], colours.MAIN)}, ",.1f"),
                "Seconds",
                220,
            )
        with right:
            layout.section("Rows")
            counts = {
                name.capitalize(): ([getattr(run, name) for run in done], colour)
                for name, colour in (
                    ("added", colours.GOOD),
                    ("changed", colours.CAUTION),
                    ("removed", colours.BAD),
                )
            }
            charts.draw(_bars(done, counts, ","), "Rows", 220)
    layout.section("Latest")
    with st.container(gap=None):
        for run in runs[:_LISTED_RUNS]:
            facts = filter(None, [run.scope, display_status(run), formatting.timestamp(run.started), run.who])
            label = f"**Run {run.id}** :gray[{formatting.escape(' · '.join(facts))}]"
            layout.page_link("runs", label, {"run": run.id, "name": task.name}, icon=":material/history:")
    layout.page_link("runs", "All its runs", {"name": task.name}, icon=":material/list:")


def _bars(
    runs: Sequence[Run], series: Mapping[str, tuple[Sequence[float], str]], number_format: str
) -> go.Figure:
    labels = [f"Run {run.id}" for run in runs]
    details = [charts.label(f"{run.scope} · {formatting.timestamp(run.started)}") for run in runs]
    figure = go.Figure()
    for name, (values, colour) in series.items():
        hover = f"%{{x}}: %{{y:{number_format}}} {name.lower()}<br>%{{customdata}}<extra></extra>"
        figure.add_bar(
            x=labels, y=values, name=name, marker_color=colour, customdata=details, hovertemplate=hover
        )
    figure.update_xaxes(type="category", nticks=6, tickangle=0, range=[-0.5, max(len(runs), _MIN_BARS) - 0.5])
    return figure.update_layout(barmode="stack", showlegend=len(series) > 1).update_yaxes(tickformat=",")
