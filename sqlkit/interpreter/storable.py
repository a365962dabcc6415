"""The embedded engine holds any value, but a text file does not. What Hive would garble is refused."""

from sqlkit.engines import Engine
from sqlkit.errors import RefusedError
from sqlkit.project.redaction import redacting_only
from sqlkit.readers.cells import quote_value
from sqlkit.sql import build
from sqlkit.sql.tables import Table
from sqlkit.sql.text_rule import TextRule


def require_storable(engine: Engine, table: Table, rows: str) -> None:
    if table.stored_as != "textfile" or table.serde:
        return
    if any(int(table.setting(f"skip.{end}.line.count", "0")) for end in ("header", "footer")):
        raise RefusedError(f"{table.short_name} skips lines of each file, so Hive would lose inserted rows.")
    names = [column.name for column in table.file_columns if "string" in str(column.type)]
    if not names:
        return
    strings = engine.query(build.select(build.columns(names), rows))
    # With ESCAPED BY, Hive escapes the delimiters in the values that it writes.
    unescaped = not table.text_format.escape
    rule = TextRule(table.text_format, delimiters=unescaped, null_marker=unescaped)
    for name in names:
        for text, _ in filter(None, map(rule.find, strings[name].chunks)):
            with redacting_only(name):
                value = quote_value(text)
            raise RefusedError(
                f"{value} in {name} has a line break or a delimiter, or is the NULL marker, "
                f"so Hive's text file would give it back changed. Store {table.short_name} as ORC."
            )
