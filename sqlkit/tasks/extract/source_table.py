"""The queries that an extract sends to its source table."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import compress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from sqlglot import exp

from sqlkit.checks.check import SAMPLE_ROWS, CheckResult, format_message
from sqlkit.errors import InputError
from sqlkit.output.text import join_names
from sqlkit.project.redaction import redacting_only
from sqlkit.readers.cells import BadValue, quote_value
from sqlkit.readers.databases import SourceColumn, SourceDatabase, convert_exactly
from sqlkit.sql import build
from sqlkit.sql.tables import Column
from sqlkit.tasks.extract.config import ExtractConfig
from sqlkit.tasks.extract.watermarks import DAY, SECOND, TimeScale, Window

MARK = "sqlkit_mark"
"""The name of the extra column that holds each row's watermark value, its mark."""
# The first batch is small, in case its rows are huge.
_FIRST_ROWS, _MAX_ROWS, _BATCH_BYTES = 20, 10_000, 2_000_000
_NO_WATERMARK = "Rows of the source with no watermark, which no run copies: {count}."


class SourceTable:
    """Reads the source table in batches, converted exactly to the target's types."""

    def __init__(self, task: ExtractConfig, database: SourceDatabase) -> None:
        self._task, self._database = task, database
        self.name = f"{task.spec.table} of the source {task.spec.source}"
        *schema, name = task.spec.table.split(".")
        self._table = exp.table_(name, db="".join(schema) or None, quoted=True)
        source_fields = {field.name.lower(): field for field in database.fields(self._table)}
        wanted = {column.name: task.source_name(column.name) for column in task.copied}
        if missing := [name for name in wanted.values() if name.lower() not in source_fields]:
            raise InputError(
                f"{self.name} has no column {join_names(missing)}. In {task.file.origin}, give the source's "
                "name under [columns], or a value under [derived]."
            )
        self._fields = {ours: source_fields[theirs.lower()] for ours, theirs in wanted.items()}
        self.unread = [field.name for field in source_fields.values() if field not in self._fields.values()]
        self._marks = [self._fields[name] for name in task.watermark]
        self._is_text = isinstance(task.scale, TimeScale) and any(
            field.kind != "time" for field in self._marks
        )
        # Times that are kept as text have several formats, which sort alike only by day.
        self.grain = DAY if self._is_text else SECOND

    def try_reading(self) -> None:
        self._database.fetch(self._select([self._mark()], self._window_condition(Window())).limit(0))

    def batches(self, window: Window, columns: Sequence[Column] = ()) -> Iterator[pa.Table]:
        """Yield the window's rows, with the target's types and their marks. The default is every column."""
        task, columns = self._task, columns or self._task.copied
        self._require_readable_marks()
        for rows in self._fetch_batches(
            self._select([*self._outputs(columns), self._mark()], self._window_condition(window))
        ):
            with self._locating_bad_values(rows, columns, " or ".join(task.watermark)):
                marks = convert_exactly([row[-1] for row in rows], SourceColumn(MARK), task.scale.type)
            inside = marks.is_valid()
            for test, bound in ((pc.greater_equal, window.first), (pc.less, window.stop)):
                inside = inside if bound is None else pc.and_(inside, test(marks, bound))
            rows = list(compress(rows, inside.to_pylist()))
            yield pa.table({**self._convert(rows, columns), MARK: marks.filter(inside)})

    def key_batches(self) -> Iterator[pa.Table]:
        """Yield the keys of all rows that meet `where`, whatever their watermark."""
        columns = [column for column in self._task.copied if column.name in self._task.key]
        present = exp.and_(*(self._fields[column.name].column.is_(exp.null()).not_() for column in columns))
        for rows in self._fetch_batches(self._select(self._outputs(columns), present)):
            yield pa.table(self._convert(rows, columns))

    def count_keys(self, window: Window) -> int:
        """Count the keys in a window, whose ends must be multiples of `grain`."""
        key = [self._fields[name].column for name in self._task.key]
        keys = self._select([build.named(build.count(), MARK)], self._window_condition(window)).group_by(*key)
        return int(self._database.fetch(build.select([build.count()], keys))[0][0])

    def check_missing_watermarks(self) -> CheckResult:
        absent = exp.and_(*map(self._is_absent, self._marks))
        [(count,)] = self._database.fetch(self._select([build.count()], absent))
        if not int(count):
            return CheckResult("no_watermark", "warn")
        names = list(dict.fromkeys([*self._task.key, *self._task.watermark]))
        query = self._select([self._fields[name].column for name in names], absent).limit(SAMPLE_ROWS)
        sample = [
            {name: None if cell is None else str(cell) for name, cell in zip(names, row, strict=True)}
            for row in self._database.fetch(query)
        ]
        totals = {"count": int(count)}
        return CheckResult(
            "no_watermark",
            "warn",
            format_message(_NO_WATERMARK, totals),
            int(count),
            [],
            sample,
            totals,
            _NO_WATERMARK,
        )

    def _require_readable_marks(self) -> None:
        """Refuse times in another format, which would silently fall outside every window."""
        if self._is_text:
            unlike = self._mark().like(build.literal("____-__-__%")).not_()
            outputs = [*self._outputs(self._task.copied), self._mark()]
            if rows := self._database.fetch(self._select(outputs, unlike).limit(1)):
                with self._locating_bad_values(rows, self._task.copied, " or ".join(self._task.watermark)):
                    raise BadValue(0, f"{quote_value(rows[0][-1])} is not a time like 2019-07-26 10:00:00.")

    def _outputs(self, columns: Sequence[Column]) -> list[exp.Expr]:
        return [self._fields[column.name].output for column in columns]

    def _fetch_batches(self, query: exp.Query) -> Iterator[Sequence[tuple[Any, ...]]]:
        size = _FIRST_ROWS
        self._database.start(query)
        while rows := self._database.next_rows(size):
            size = max(1, min(size * 8, _MAX_ROWS, _BATCH_BYTES // _width(rows)))
            yield rows

    def _convert(self, rows: Sequence[tuple[Any, ...]], columns: Sequence[Column]) -> dict[str, pa.Array]:
        arrays, as_null = {}, self._task.spec.zero_dates == "null"
        by_column = zip(*rows, strict=True) if rows else [()] * len(columns)
        for column, cells in zip(columns, by_column, strict=False):
            with self._locating_bad_values(rows, columns, column.name):
                arrays[column.name] = convert_exactly(cells, self._fields[column.name], column.type, as_null)
        return arrays

    @contextmanager
    def _locating_bad_values(
        self, rows: Sequence[tuple[Any, ...]], columns: Sequence[Column], column: str
    ) -> Iterator[None]:
        try:
            with redacting_only(*column.split(" or ")):
                yield
        except BadValue as bad:
            row = dict(zip((c.name for c in columns), rows[bad.index], strict=False))
            key = ", ".join(_key_part(name, row[name]) for name in self._task.key)
            # The cause may quote a sensitive value.
            raise bad.to_error(part=f"{self.name}, the row with {key}, column {column}") from None

    def _select(self, outputs: Sequence[exp.Expr], condition: exp.Expr) -> exp.Select:
        where = self._task.where
        return build.select(outputs, self._table, exp.and_(condition, where) if where else condition)

    def _mark(self) -> exp.Expr:
        present = [exp.If(this=self._is_absent(field).not_(), true=field.column) for field in self._marks]
        return exp.Case(ifs=present)

    def _is_absent(self, field: SourceColumn) -> exp.Expr:
        column, absent = field.column, field.column.is_(exp.null())
        if not isinstance(self._task.scale, TimeScale):
            return absent
        if field.kind == "time":
            return exp.paren(absent.or_(column < build.literal("1000-01-01")))
        return exp.paren(absent.or_(build.text(column).eq(""), column.like(build.literal("0000-00-00%"))))

    def _window_condition(self, window: Window) -> exp.Expr:
        """Return the window as SQL, widened to whole grains. Columns stay bare, so indexes are used."""
        scale, cases = self._task.scale, []
        for number, field in enumerate(self._marks):
            tests = [*map(self._is_absent, self._marks[:number]), self._is_absent(field).not_()]
            if window.first is not None:
                tests.append(field.column >= scale.in_source(scale.floor(window.first, self.grain)))
            if window.stop is not None:
                tests.append(field.column < scale.in_source(scale.ceiling(window.stop, self.grain)))
            cases.append(exp.and_(*tests))
        return exp.or_(*cases)


def _key_part(name: str, value: object) -> str:
    with redacting_only(name):
        return f"{name} {quote_value(value)}"


def _width(rows: Sequence[tuple[Any, ...]]) -> int:
    """Estimate the bytes of a row from a sample."""
    sample = rows[:: 1 + len(rows) // _FIRST_ROWS]
    return sum(len(str(cell)) + 1 for row in sample for cell in row) // len(sample) + 1


def winning_order(columns: Sequence[Column]) -> list[exp.Expr]:
    """Return the order in which rows of one key win. The other columns break ties, so every run agrees."""
    names = [column.name for column in columns if not pa.types.is_nested(column.type)]
    return build.descending(build.columns([MARK, *names]))
