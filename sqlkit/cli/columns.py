"""Commands about one column: where it comes from, and why its figure is off."""

import json
from typing import Any

import click

from sqlkit.cli import options
from sqlkit.cli.options import GlobalOptions
from sqlkit.cli.output import as_rows, print_rows
from sqlkit.output.terminal import escape_controls, print_message

_SEGMENT_COLUMNS = ("where", "value", "usual", "share")


@click.command()
@click.argument("column", metavar="TABLE.COLUMN")
@click.option("--downstream", is_flag=True, help="List the columns that it feeds, instead of its sources.")
@options.output_format
@click.pass_obj
def lineage(common: GlobalOptions, column: str, downstream: bool, style: str) -> None:
    """List the columns that a column comes from. It reads only the workspace's files."""
    graph = common.open().column_lineage()
    records = [found.to_dict() for found in graph.reach(column, downstream)]
    print_rows(as_rows(("table", "column", "task", "use"), records), style)
    if not records:
        print_message(f"No task or view {'reads it' if downstream else 'computes it from another column'}.")
    for note in graph.notes:
        print_message(note)


@click.command()
@click.argument("table")
@click.option("--column", metavar="C", help="The column to sum. Without it, rows are counted.")
@click.option("--partition", required=True, metavar="P", help="The partition whose figure is off.")
@click.option("--through", metavar="P", help="The last partition, for the figure of a range.")
@click.option("--against", metavar="P", help="Compare with this partition, and not with the usual.")
@click.option(
    "--where", multiple=True, metavar="COL=VALUE", callback=options.parse_pairs, help="Only these rows."
)
@options.output_format
@click.pass_obj
def explain(common: GlobalOptions, style: str, **question: Any) -> None:
    """Say which rows, which table and which run made a figure differ from the usual."""
    from sqlkit.qa.explain.explainer import Question

    explanation = common.open().explanation(Question(**question))
    result = explanation.to_dict()
    segments = [{**each, "where": _format_where(each["where"])} for each in result["segments"]]
    if style == "json":
        print(json.dumps(result, ensure_ascii=False))
    elif style == "csv":
        print_rows(as_rows(_SEGMENT_COLUMNS, segments), style)
    else:
        print(escape_controls(explanation.sentence))
        for records in filter(None, (segments, result["path"])):
            print()
            print_rows(as_rows(list(records[0]), list(map(_format_figures, records))), style)
    for message in (*([] if style == "table" else [explanation.sentence]), *explanation.notes):
        print_message(message)


def _format_where(where: dict[str, object]) -> str:
    return ", ".join(f"{name}={'NULL' if value is None else value}" for name, value in where.items())


def _format_figures(record: dict[str, Any]) -> dict[str, Any]:
    from sqlkit.output.text import format_number, format_percent

    formats = {"value": format_number, "usual": format_number, "share": format_percent}
    return {name: "" if cell is None else formats.get(name, str)(cell) for name, cell in record.items()}


COMMANDS = (lineage, explain)
