"""A new user's first steps: the guided tour of a demo workspace, and how to begin in a blank one."""

from html import escape

import streamlit as st

from sqlkit.starter import filling
from sqlkit.starter.tour import CORRECTED_FILE, DAY, MEASURE, TABLE, TASK, Tour, current_tour
from sqlkit.ui import formatting, layout, page_context, write_buttons

_SLOT = "tour"
_MAX_LOADS = 30
_SUBJECTS = (
    ("employee_zipper", "history", "Employee history", "dated versions of employees"),
    ("stock_reload", "stocks", "Stock reload", "daily quotes"),
    ("sale_daycount", "sales", "Sales metrics", "rows of daily metrics"),
)
_STEPS = ("Deliver", "See what is stale", "Preview", "Publish", "Undo")


def show_tour() -> None:
    """Show the tour on the Overview page. Its later steps link to the Backfill page."""
    if not (tour := _tour()):
        return
    if tour.step == "deliver":
        text = f"**Try a backfill in two minutes.** Some orders of {DAY} were paid late. This loads the "
        with _banner(0, text + f"corrected day into {formatting.escape(TABLE)}."):
            _button("Deliver a corrected day", "deliver", _deliver, ":material/local_shipping:")
    elif tour.step == "preview":
        text = f"**{DAY} is now stale** in {formatting.escape(TASK)}, and the tables downstream wait for it."
        with _banner(1, text):
            _backfill_link("Preview the backfill", tour)
    elif tour.step == "finished":
        _show_end(tour)
    else:
        with _banner(_STEPS.index(tour.step.capitalize()), _outcome(tour)):
            _backfill_link(f"Go on to {tour.step}", tour)


def show_tour_on_backfill(task: str) -> None:
    """Say which of the Backfill page's own buttons comes next, if the tour has reached this page."""
    if task != TASK or not (tour := _tour()) or tour.step == "deliver":
        return
    if tour.step == "finished":
        _show_end(tour)
    elif tour.step == "preview":
        _banner(2, f"{DAY} is stale. Press **Preview 1 day** under the calendar. It writes nothing.")
    else:
        button = tour.step.capitalize()
        _banner(
            _STEPS.index(button), f"{_outcome(tour)} The details and **{button}** are under the calendar."
        )


@st.fragment(run_every=0.5)
def show_filling() -> None:
    """Show how far the demo is, with each subject's rows as soon as they are there."""
    workspace = page_context.workspace()
    if not (demo := filling.progress(workspace.root)):
        st.rerun()
    if demo.error:
        layout.error(f"{demo.step} failed: {demo.error} Start the app again to go on.")
    else:
        st.progress(len(demo.done) / demo.total, formatting.escape(demo.step))
    added = {run.name: run.added for run in workspace.ledger.newest(len(demo.done) + _MAX_LOADS) if run.ok}
    for column, (task, page, title, unit) in zip(st.columns(3, border=True), _SUBJECTS, strict=True):
        with column:
            layout.section(title)
            if demo.has_run(task):
                st.markdown(f"{added.get(task, 0):,} {unit}")
                layout.page_link(page, f"Open {title}", icon=":material/arrow_forward:")
            else:
                st.caption("Not there yet")


def show_blank() -> None:
    """Say how to begin, in a workspace that has no task."""
    steps = st.columns(3, border=True)
    with steps[0]:
        layout.section("1. Get a table")
        st.markdown("Upload a CSV, Excel, JSON or Parquet file, or put Hive DDL in the folder `tables/`.")
        layout.import_link()
    with steps[1]:
        layout.section("2. Add a task")
        st.markdown("A task builds a table from a SELECT. Start from an example, or from your Hive jobs.")
        st.code("sqlkit new my_task", "sh")
        layout.page_link("import_project", "Import jobs", icon=":material/drive_folder_upload:")
    with steps[2]:
        layout.section("3. Backfill it")
        st.markdown("The task appears here, with its lineage. Preview its days, publish them, or undo.")
        layout.page_link("workbench", "Or query in the Workbench", icon=":material/code:")
    st.markdown(
        "To work on Hive, Spark, Trino or Presto, add a connection to `sqlkit.toml`. "
        "To try sqlkit on generated rows first, run `sqlkit init demo`."
    )


def _tour() -> Tour | None:
    return None if page_context.role_refusal() else current_tour(page_context.snapshot())


def _banner(step: int, text: str) -> st.delta_generator.DeltaGenerator:
    """Show the steps and a line of Markdown. Return the place for a button beside them."""
    items = "".join(
        f'<li class="sk-{"done" if number < step else "now" if number == step else "later"}">'
        f"<span>{'✓' if number < step else number + 1}</span>{escape(name)}</li>"
        for number, name in enumerate(_STEPS)
    )
    row = st.container(border=True, horizontal=True, vertical_alignment="center", key="tour")
    with row.container(gap="xsmall"):
        st.html(f'<ol class="sk-steps">{items}</ol>')
        st.markdown(text)
        write_buttons.show_error(_SLOT)
    return row


def _show_end(tour: Tour) -> None:
    delivery, workspace = tour.delivery, page_context.workspace()
    assert delivery
    text = f"**Every table is as it was,** and {DAY} is stale again. "
    with _banner(len(_STEPS), text + "Start over undoes the delivery too."):
        _button(
            "Start over", f"restart_{delivery.id}", lambda: workspace.undo(delivery.id), ":material/replay:"
        )


def _outcome(tour: Tour) -> str:
    assert tour.backfill
    if tour.backfill.active:
        return "The backfill is being published."
    report = page_context.workspace().report(tour.backfill.id)
    totals = (report.parts[0] if report.parts else report).totals
    verb = "went" if tour.step == "undo" else "would go"
    money = ""
    if MEASURE in totals:
        before, after = totals[MEASURE]
        money = f"The day's order amount {verb} from {before:,} to {after:,}."
    return f"**{'Published' if tour.step == 'undo' else 'Nothing is written yet'}.** {money}"


def _deliver() -> None:
    workspace = page_context.workspace()
    workspace.load(TABLE, workspace.root / CORRECTED_FILE)


def _button(label: str, name: str, action: write_buttons.Action, icon: str) -> None:
    write_buttons.button(label, name, action, _SLOT, type="primary", icon=icon)


def _backfill_link(label: str, tour: Tour) -> None:
    run = tour.backfill.id if tour.backfill else None
    params: dict[str, object] = {"task": TASK, "downstream": "yes", "run": run}
    layout.page_link("backfill", f"**{label}**", params, icon=":material/arrow_forward:")
