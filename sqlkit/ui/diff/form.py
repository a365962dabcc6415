"""Choose what is compared, and how."""

from dataclasses import dataclass, replace

import streamlit as st

from sqlkit.diff.comparison import DiffRequest
from sqlkit.diff.tolerance import Tolerance
from sqlkit.project.config_files import unknown_name
from sqlkit.runs.records import Run
from sqlkit.sql.tables import short_name
from sqlkit.ui import formatting, layout, page_context, url_widgets
from sqlkit.ui.catalog import metadata
from sqlkit.ui.catalog.data.databases import CatalogListing
from sqlkit.ui.catalog.data.table_details import TableDetails
from sqlkit.ui.diff.data import comparable_runs
from sqlkit.ui.runs.data import display_status

MODES = {"run": "Before and after a run", "partitions": "Two partitions", "tables": "Two tables"}
OF_THE_RESULT = "effect column row"
OF_THE_SIDES = f"key ignore partition other_partition from to {OF_THE_RESULT}"
_NONE = "-"


@dataclass(frozen=True)
class Sides:
    request: DiffRequest
    columns: list[str]
    key: list[str]


def usual_mode() -> str:
    given = url_widgets.params()
    if given.get("mode") in MODES:
        return given["mode"]
    if "run" in given or ("table" not in given and _runs()):
        return "run"
    if {"other", "other_connection"} & set(given) or "table" not in given:
        return "tables"
    return "partitions" if len(metadata.details(given["table"]).first_values) > 1 else "tables"


def choose(mode: str) -> DiffRequest | None:
    """None, with a word on what to do, until there are two sides."""
    with st.container(horizontal=True, vertical_alignment="bottom"):
        sides = {"run": _run, "partitions": _partitions, "tables": _tables}[mode]()
    if isinstance(sides, tuple):
        layout.empty_state(*sides)
        return None
    with st.container(horizontal=True, vertical_alignment="bottom"):
        look = {"resets": OF_THE_RESULT, "placeholder": "None: match whole rows"}
        key = url_widgets.multiselect("Key", "key", sides.columns, sides.key, **look)
        others = [name for name in sides.columns if name not in key]
        ignore = url_widgets.multiselect(
            "Ignore", "ignore", others, resets=OF_THE_RESULT, placeholder="No column", width=240
        )
        hint = (
            "How far numbers may differ and still count as equal: an amount, or a share of the value before."
        )
        tolerance = url_widgets.text(
            "Tolerance", "tolerance", "row", placeholder="0.01 or 0.5%", help=hint, width=130
        )
    # Left to the diff, the usual key is taken only if both sides have it.
    chosen = tuple(key) if "key" in url_widgets.params() else None
    return replace(sides.request, key=chosen, ignore=tuple(ignore), tolerance=Tolerance.parse(tolerance))


def _runs() -> list[Run]:
    return comparable_runs(page_context.snapshot())


def _run() -> Sides | tuple[str, str]:
    workspace, runs = page_context.snapshot(), _runs()
    if (asked := url_widgets.run_id("run")) and asked not in (run.id for run in runs):
        runs.append(workspace.get_run(asked))
    if not runs:
        return (
            "No run to compare",
            "A run, a preview or a load appears here for as long as its old rows are kept.",
        )
    options = {
        str(run.id): " · ".join(
            filter(
                None,
                [
                    f"{run.id}: {run.action} {run.name}",
                    run.scope,
                    display_status(run),
                    formatting.timestamp(run.started),
                ],
            )
        )
        for run in runs
    }
    report = workspace.report(int(url_widgets.select("Run", "run", options, resets=OF_THE_SIDES)))
    names = [c.our_names.get(name, name) for c in report.changes[:1] for name in c.table.names]
    return Sides(DiffRequest(run=report.run.id), names, report.key)


def _partitions() -> Sides | tuple[str, str]:
    entries = [entry for entry in metadata.listing().entries if not entry.table or entry.table.partition_by]
    if not (details := _table("Table", replace(metadata.listing(), entries=entries))):
        return "Choose a table", "Two of its partitions are then compared, row by row."
    if len(values := details.first_values) < 2:
        return (
            f"{details.table.short_name} has no two partitions",
            "Choose another table, or compare two tables.",
        )

    def one(label: str, name: str, usual: str) -> str:
        given = url_widgets.params().get(name, usual)
        options = {value: value for value in [*values[::-1], given]}
        return url_widgets.select(label, name, options, usual, resets=OF_THE_RESULT, width=200)

    chosen = one("Before", "partition", values[-2]), one("After", "other_partition", values[-1])
    names = [name for name in details.table.names if name != details.table.partition_by[0]]
    request = DiffRequest(details.table.name, partition=chosen[0], other_partition=chosen[1])
    return Sides(request, names, [name for name in details.key if name in names])


def _tables() -> Sides | tuple[str, str]:
    workspace = page_context.snapshot()
    if not (details := _table("Before", metadata.listing())):
        return "Choose two tables", "They are compared row by row, on this connection or across two."
    name, there, known = details.table.short_name, workspace.connection, workspace.project().connections
    if (asked := url_widgets.params().get("other_connection", there)) not in known:
        raise unknown_name("connection", asked, known)
    second = st.container(width="stretch")
    if len(known) > 1:
        there = url_widgets.select(
            "On", "other_connection", {n: n for n in known}, there, OF_THE_RESULT, width=150
        )
    elsewhere = there != workspace.connection
    with second:
        listing = metadata.listing_on(there) if elsewhere else metadata.listing()
        other = _name("After", "other", listing, name if elsewhere else _NONE, OF_THE_RESULT)
    first = last = ""
    if details.table.partition_by:
        first = url_widgets.text("From", "from", OF_THE_RESULT, placeholder="The first", width=120)
        last = url_widgets.text("To", "to", OF_THE_RESULT, placeholder="The last", width=120)
    if not other:
        return "Choose the second table", f"It is compared with {name}" + (
            ", or choose its connection." if len(known) > 1 else "."
        )
    request = DiffRequest(
        name, other, other_connection=there, first=first.strip() or None, last=last.strip() or None
    )
    return Sides(request, details.table.names, details.key)


def _table(label: str, listing: CatalogListing) -> TableDetails | None:
    name = _name(label, "table", listing, _NONE, OF_THE_SIDES)
    return metadata.details(name) if name else None


def _name(label: str, choice: str, listing: CatalogListing, usual: str, resets: str) -> str:
    """A name in the link is offered even if it is not listed, so that no other table silently stands in."""
    names = [short_name(entry.name) for entry in listing.entries if entry.stored]
    options = {name: name for name in [url_widgets.params().get(choice) or usual, *names]} | {
        _NONE: "Choose a table"
    }
    chosen = url_widgets.select(label, choice, options, usual, resets)
    return "" if chosen == _NONE else chosen
