"""The Backfill page for all tasks, or for several: their states, the form and the plan."""

from collections import Counter
from collections.abc import Mapping, Sequence

import streamlit as st
from msgspec.structs import replace

from sqlkit.api import Workspace
from sqlkit.errors import InputError, RefusedError
from sqlkit.output.text import pluralize
from sqlkit.runs.backfills.scope import BackfillScope
from sqlkit.runs.backfills.selection import TO_DO, states_to_choose
from sqlkit.runs.freshness.status import PartitionStatus
from sqlkit.runs.records import Run, RunOptions
from sqlkit.tasks import Task
from sqlkit.ui import colours, formatting, grids, layout, page_context, url_widgets
from sqlkit.ui.backfill import form
from sqlkit.ui.backfill.data import STATES, count_states, last_day, with_active_runs
from sqlkit.ui.overview.states import cached_states
from sqlkit.ui.queries import valid_tasks
from sqlkit.ui.runs import panel

# The values of the URL's `task`. No task's name starts with an underscore.
_ALL, _SEVERAL = "_all", "_several"
CHOICES = {_ALL: "All tasks", _SEVERAL: "Several tasks"}
_DATES = {"any": "Any date", "range": "A range of days"}

States = Mapping[str, Sequence[PartitionStatus]]


def show(choice: str) -> None:
    project = page_context.project()
    options = RunOptions(all_tasks=True, downstream=True)
    if choice == _SEVERAL:
        known = [task.name for task in valid_tasks(project)]
        options = RunOptions(tasks=url_widgets.multiselect("Tasks", "tasks", known, resets="run"))
        if len(options.tasks) < 2:
            layout.empty_state("Choose two or more tasks", "They run in dependency order, as one backfill.")
            panel.show(None)
            return
    try:
        tasks = BackfillScope(project, "", options).starts
    except InputError as error:
        layout.error(f"These tasks cannot run. {error}")
        panel.show(None)
        return
    states = _read_states(tasks)
    _show_cards(states)
    scope = _choose(options, tasks, states)
    if not panel.show(None):
        panel.offer_resume(None)
        form.show_plan(scope)
        _show_tasks(tasks, states)


def _read_states(tasks: Sequence[Task]) -> States:
    workspace = page_context.workspace()
    stored = cached_states(tasks)
    states = {}
    for task in tasks:
        if isinstance(result := stored[task.name], str):
            layout.warning(f"The states of {task.name} are not known. {formatting.page_message(result)}")
        else:
            states[task.name] = with_active_runs(task, workspace, result)
    return states


def _choose(options: RunOptions, tasks: Sequence[Task], states: States) -> BackfillScope:
    """Show the form and its Preview button. The default is all that needs work, or else the last day."""
    to_do = states_to_choose(TO_DO, "upstream" in url_widgets.params())
    needs_work = any(status.matches_filter(to_do) for each in states.values() for status in each)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        has_range = "from" in url_widgets.params() or "to" in url_widgets.params()
        # A link with only a range means every partition. A range that is being chosen changes no default.
        is_link = has_range and "dates" not in url_widgets.params()
        default = "todo" if needs_work and not is_link else "all"
        only = url_widgets.select("Partitions", "only", form.STATE_FILTERS, default, resets="run", width=215)
        options = replace(options, only=form.states_of_filter(only))
        # Choosing every partition of any date would rebuild the whole warehouse.
        offered = _DATES if options.only else {"range": _DATES["range"]}
        default = "range" if has_range else "any"
        if url_widgets.select("Dates", "dates", offered, default, resets="run", width=170) == "range":
            latest = last_day(tasks, states)
            first = url_widgets.day("From", "from", latest, resets="run", width=140)
            last = url_widgets.day("To", "to", max(first, latest), resets="run", width=140)
            options = replace(options, first=str(first), last=str(last))
        if not options.all_tasks:
            upstream, downstream = form.choose_directions()
            options = replace(options, upstream=upstream, downstream=downstream)
        scope = BackfillScope(page_context.project(), "", options)
        days = {"dates": "range", "from": options.first, "to": options.last}
        panel.start_button(
            "Preview all tasks" if options.all_tasks else f"Preview {len(tasks):,} tasks",
            lambda workspace: _start_preview(workspace, options),
            _refusal(scope),
            depends_on=repr(options),
            # The defaults follow the states, which the run is about to change.
            params={"only": only, **(days if options.first else {"dates": "any"})},
        )
    return scope


def _start_preview(workspace: Workspace, options: RunOptions) -> Run:
    start, end, only = options.first or None, options.last or None, options.only
    if options.all_tasks:
        return workspace.run_all(start=start, end=end, only=only, dry_run=True, wait=False)
    return workspace.run(
        options.tasks,
        start=start,
        end=end,
        only=only,
        upstream=options.upstream,
        downstream=options.downstream,
        dry_run=True,
        wait=False,
    )


def _refusal(scope: BackfillScope) -> str | None:
    """Return why the backfill cannot start, as Markdown. By states, its tables are known only later."""
    try:
        scope.project.require_operator()
        if not scope.options.only:
            scope.require_runnable({task.name: scope.requested(task) for task in scope.starts})
    except (InputError, RefusedError) as error:
        return formatting.escape(str(error))
    return None


def _show_cards(states: States) -> None:
    counts = [count_states(each) for each in states.values()]
    totals = sum(map(Counter, counts), Counter[str]())
    layout.cards(
        layout.Card(
            state.capitalize(),
            f"{totals[state]:,}",
            f"in {pluralize(sum(state in each for each in counts), 'task')}" if totals[state] else "",
        )
        for state in STATES
    )


def _show_tasks(tasks: Sequence[Task], states: States) -> None:
    layout.section("Partitions of each task", "In the order in which the tasks run.")
    counts = [count_states(states.get(task.name, ())) for task in tasks]
    rows = [
        {
            "Task": task.name,
            "By": task.period.unit if task.period else "view" if task.is_view else "whole table",
            **{state.capitalize(): f"{count[state]:,}" if state in count else "" for state in STATES},
        }
        for task, count in zip(tasks, counts, strict=True)
    ]
    marks = [{s.capitalize(): colours.BY_STATUS[s] for s in count if s != "done"} for count in counts]
    grids.marked_grid(rows, marks, {}, column_config=grids.right_aligned(map(str.capitalize, STATES)))
