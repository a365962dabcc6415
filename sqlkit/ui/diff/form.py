"""The Diff page's form: the two sides to compare, the key, the ignored columns and the tolerance."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import streamlit as st

from sqlkit.diff.comparison import DiffRequest
from sqlkit.diff.tolerance import Tolerance
from sqlkit.project.config_files import unknown_name
from sqlkit.runs.records import Run
from sqlkit.sql.periods import is_open_end
from sqlkit.sql.slices import PeriodColumns
from sqlkit.sql.tables import short_name
from sqlkit.ui import formatting, layout, page_context, url_widgets
from sqlkit.ui.catalog.data.databases import CatalogListing
from sqlkit.ui.catalog.data.table_details import TableDetails
from sqlkit.ui.catalog.index import load_listing
from sqlkit.ui.catalog.table import load_details
from sqlkit.ui.diff.data import comparable_runs
from sqlkit.ui.runs.data import display_status

MODES = {"run": "Before and after a run", "partitions": "Two partitions", "tables": "Two tables"}
# The URL parameters that are reset when the result changes, and when the sides change.
_RESULT_PARAMS = "effect column row"
SIDE_PARAMS = f"key ignore partition other_partition from to {_RESULT_PARAMS}"
_NO_TABLE = "-"


@dataclass(frozen=True)
class _ChosenSides:
    request: DiffRequest
    columns: list[str]
    default_key: list[str]


class _Incomplete(NamedTuple):
    """The empty state to show until the user has chosen two sides."""

    title: str
    next_step: str


def default_mode() -> str:
    params = url_widgets.params()
    if params.get("mode") in MODES:
        return params["mode"]
    if "run" in params or ("table" not in params and comparable_runs(page_context.snapshot())):
        return "run"
    if {"other", "other_connection"} & set(params) or "table" not in params:
        return "tables"
    return "partitions" if len(load_details(params["table"]).partition_values) > 1 else "tables"


def show(mode: str) -> DiffRequest | None:
    """Show the form, and return the request. Until there are two sides, say what to do and return None."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        sides = {"run": _choose_run, "partitions": _choose_partitions, "tables": _choose_tables}[mode]()
    if isinstance(sides, _Incomplete):
        layout.empty_state(*sides)
        return None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        key = url_widgets.multiselect(
            "Key",
            "key",
            sides.columns,
            sides.default_key,
            _RESULT_PARAMS,
            placeholder="None: match whole rows",
        )
        others = [name for name in sides.columns if name not in key]
        ignore = url_widgets.multiselect(
            "Ignore", "ignore", others, resets=_RESULT_PARAMS, placeholder="No column", width=240
        )
        hint = "How far numbers may differ and still count as equal: an amount, or a share of the old value."
        tolerance = url_widgets.text(
            "Tolerance", "tolerance", "row", placeholder="0.01 or 0.5%", help=hint, width=130
        )
    # With None, the diff uses the default key, but only if both sides have it.
    chosen_key = tuple(key) if "key" in url_widgets.params() else None
    return replace(sides.request, key=chosen_key, ignore=tuple(ignore), tolerance=Tolerance.parse(tolerance))


def _choose_run() -> _ChosenSides | _Incomplete:
    workspace = page_context.snapshot()
    runs = comparable_runs(workspace)
    if (in_url := url_widgets.run_id("run")) and in_url not in (run.id for run in runs):
        runs.append(workspace.get_run(in_url))
    if not runs:
        hint = "A run, a preview or a load appears here for as long as its old rows are kept."
        return _Incomplete("No run to compare", hint)
    options = {str(run.id): _run_label(run) for run in runs}
    report = workspace.report(int(url_widgets.select("Run", "run", options, resets=f"target {SIDE_PARAMS}")))
    table = None
    if len(tables := report.by_table) > 1:
        table = url_widgets.select("Table", "target", {t: t for t in tables}, resets=SIDE_PARAMS, width=320)
        report = tables[table]
    columns = [c.our_names.get(name, name) for c in report.changes[:1] for name in c.table.names]
    return _ChosenSides(DiffRequest(table, run=report.run.id), columns, report.key)


def _run_label(run: Run) -> str:
    parts = [f"{run.id}: {run.action} {run.name}", run.scope, display_status(run)]
    return " · ".join(filter(None, [*parts, formatting.timestamp(run.started)]))


def _choose_partitions() -> _ChosenSides | _Incomplete:
    listing = load_listing()
    partitioned = [entry for entry in listing.entries if not entry.table or entry.table.partition_by]
    if not (details := _choose_first_table("Table", replace(listing, entries=partitioned))):
        return _Incomplete("Choose a table", "Two of its partitions are then compared, row by row.")
    table, values = details.table, details.labels
    if len(values) < 2:
        hint = "Choose another table, or compare two tables."
        return _Incomplete(f"{table.short_name} has fewer than two partitions", hint)

    def choose(label: str, param: str, default: str) -> str:
        options = {value: value for value in [*values[::-1], url_widgets.params().get(param, default)]}
        return url_widgets.select(label, param, options, default, resets=_RESULT_PARAMS, width=200)

    latest = dated if len(dated := [v for v in values if not is_open_end(v)]) > 1 else values
    before, after = choose("Before", "partition", latest[-2]), choose("After", "other_partition", latest[-1])
    columns = [name for name in table.names if name not in PeriodColumns.of(table).names]
    request = DiffRequest(table.name, partition=before, other_partition=after)
    return _ChosenSides(request, columns, [name for name in details.key if name in columns])


def _choose_tables() -> _ChosenSides | _Incomplete:
    if not (details := _choose_first_table("Before", load_listing())):
        hint = "They are compared row by row, on this connection or across two."
        return _Incomplete("Choose two tables", hint)
    name, project = details.table.short_name, page_context.project()
    connections, this_connection = project.connections, project.connection_name
    if (connection := url_widgets.params().get("other_connection", this_connection)) not in connections:
        raise unknown_name("connection", connection, connections)
    second_table_box = st.container(width="stretch")
    if len(connections) > 1:
        options = {each: each for each in connections}
        url_widgets.select("On", "other_connection", options, this_connection, _RESULT_PARAMS, width=150)
    with second_table_box:
        default = _NO_TABLE if connection == this_connection else name
        other = _choose_table("After", "other", load_listing(connection), default, _RESULT_PARAMS)
    first = last = ""
    if details.table.partition_by:
        first = url_widgets.text("From", "from", _RESULT_PARAMS, placeholder="The first", width=120)
        last = url_widgets.text("To", "to", _RESULT_PARAMS, placeholder="The last", width=120)
    if not other:
        ending = ", or choose its connection." if len(connections) > 1 else "."
        return _Incomplete("Choose the second table", f"It is compared with {name}{ending}")
    request = DiffRequest(
        name, other, other_connection=connection, first=first.strip() or None, last=last.strip() or None
    )
    return _ChosenSides(request, details.table.names, details.key)


def _choose_first_table(label: str, listing: CatalogListing) -> TableDetails | None:
    name = _choose_table(label, "table", listing, _NO_TABLE, SIDE_PARAMS)
    return load_details(name) if name else None


def _choose_table(label: str, param: str, listing: CatalogListing, default: str, resets: str) -> str:
    names = [short_name(entry.name) for entry in listing.entries if entry.stored]
    # A name in the URL is offered even if it is not listed. Otherwise another table would silently be used.
    options = {name: name for name in [url_widgets.params().get(param) or default, *names]}
    chosen = url_widgets.select(label, param, {**options, _NO_TABLE: "Choose a table"}, default, resets)
    return "" if chosen == _NO_TABLE else chosen
