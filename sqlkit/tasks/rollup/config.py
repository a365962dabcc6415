"""A rollup's settings: its levels, groups and measures."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

from msgspec import Struct
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.project.config_files import unknown_name
from sqlkit.sql import build
from sqlkit.sql.analysis.determinism import find_nondeterminism
from sqlkit.sql.parsing.parse import parse_expression
from sqlkit.sql.parsing.user_sql import as_user_sql, parse_user_expression, with_file_positions
from sqlkit.tasks.base import TaskSpec
from sqlkit.tasks.select_task import SelectTask


class Level(Struct, frozen=True, forbid_unknown_fields=True):
    """One level of a dimension, such as a store: its id column, and its name column if it has one."""

    id: str
    name: str | None = None

    @property
    def columns(self) -> list[str]:
        return [self.id, self.name] if self.name else [self.id]


class Measure(Struct, frozen=True, forbid_unknown_fields=True):
    sum: str | None = None
    count: str | None = None
    """The column whose distinct values are counted."""
    where: str | None = None


class Mix(Struct, frozen=True, forbid_unknown_fields=True):
    """A measure that the rollup's page shows split into parts."""

    total: str
    parts: dict[str, str]
    """Labels, and the measures that are parts of `total`."""


class RollupPage(Struct, frozen=True, forbid_unknown_fields=True):
    headline: list[str] = []
    mixes: dict[str, Mix] = {}
    rates: dict[str, tuple[str, str]] = {}
    """Labels, and the measures to divide."""
    counts_add_up: bool = False
    """Each counted value belongs to one day, so the page checks only the latest lines."""


class RollupSpec(TaskSpec, frozen=True, kw_only=True):
    group_column: str = "group_type"
    levels: dict[str, Level]
    groups: dict[str, list[str]]
    measures: dict[str, Measure]
    page: RollupPage = RollupPage()


class RollupConfig(SelectTask):
    """Reads and checks a rollup's task.toml. `RollupTask` adds the aggregation.

    A line is one row of select.sql. A group is a list of levels, and its members are their values.
    """

    kind = "rollup"
    spec_type = RollupSpec
    spec: RollupSpec

    def configure(self) -> None:
        super().configure()
        spec, file = self.spec, self.file
        self._use_partitions_of(self.target, "target")
        [self.group_column] = self.columns_of(self.target, [spec.group_column])
        for name in set(self.target.partition_by) - {*self.period_columns.names, self.group_column}:
            raise file.error(
                "target",
                f"{name} cannot be a partition column, since the total has no value for it. After its date, "
                f"a rollup can be partitioned only by {self.group_column}.",
            )
        self.levels = {
            name: Level(*self.columns_of(self.target, lv.columns)) for name, lv in spec.levels.items()
        }
        self.groups = {name: self._read_group(name, levels) for name, levels in spec.groups.items()}
        total = [name for name, levels in self.groups.items() if not levels]
        if len(total) != 1:
            raise file.error("groups", "one group must be the grand total, as in: all = [].")
        self.total_group = total[0]
        self.key = [self.group_column, *(level.id for level in self.levels.values())]
        self._formulas = {
            name: self._read_measure(name, measure)
            for name, measure in zip(
                self.columns_of(self.target, spec.measures), spec.measures.values(), strict=True
            )
        }
        self.terms = {name: build.column(f"sqlkit_term_{n}") for n, name in enumerate(self._formulas)}
        """For each measure, the column of `with_terms` that holds what one line adds to it."""
        self.counts = self.columns_of(self.target, [name for name, m in spec.measures.items() if m.count])
        self.counted = sorted({m.count.lower() for m in spec.measures.values() if m.count})
        if len(self.counted) > 1:
            raise file.error("count", f"all counts must count one column, not {' and '.join(self.counted)}.")
        # Every group holds all the money once, so a total over all rows would multiply it.
        is_total = build.column(self.group_column).eq(build.literal(self.total_group))
        self.measures = {name: build.when(is_total, build.column(name)) for name in self.terms}
        self._require_every_column()
        self._require_page_measures()

    def group_columns(self, *groups: str) -> list[str]:
        return list(
            dict.fromkeys(c for group in groups for level in self.groups[group] for c in level.columns)
        )

    def with_terms(self, lines: build.Source) -> exp.Query:
        """Return `lines` with their grouping columns, and with what each line adds to each measure."""
        carried = {*self.period_columns.names, *self.group_columns(*self.groups), *self.counted}
        terms = (build.named(self._formulas[name], term.name) for name, term in self.terms.items())
        outputs = [*build.columns(sorted({name.lower() for name in carried})), *terms]
        return as_user_sql(build.select(outputs, lines), self.file.origin)

    def user_queries(self) -> Iterator[exp.Query]:
        yield self.with_terms(self.lines(self.example_partitions))

    @property
    def column_formulas(self) -> Mapping[str, exp.Expr]:
        return {name: parse_expression(m.sum, name) for name, m in self.spec.measures.items() if m.sum}

    @property
    def label_columns(self) -> Mapping[str, Sequence[str]]:
        return {self.group_column: list(self.groups)}

    def _read_group(self, name: str, levels: list[str]) -> list[Level]:
        for level in levels:
            if level not in self.levels:
                raise self.file.error(level, unknown_name(f"level (in the group {name})", level, self.levels))
        return [self.levels[level] for level in levels]

    def _read_measure(self, name: str, measure: Measure) -> exp.Expr:
        """Return what one line adds to a sum; for a count, 1 if the line's value is counted."""
        with self._at_setting(name):
            condition = self._read_expression(measure.where, "where") if measure.where else None
            amount = self._read_expression(measure.sum, "sum") if measure.sum else None
            if amount and not measure.count:
                return build.when(condition, amount) if condition else amount
        if measure.sum or not measure.count:
            raise self.file.error(name, f"{name} needs either sum or count.")
        counted = exp.and_(build.column(measure.count).is_(exp.null()).not_(), condition)
        return build.when(counted, build.literal(1), build.literal(0))

    def _read_expression(self, text: str, setting: str) -> exp.Expr:
        return with_file_positions(_parse_expression_once(text, setting), text, self.file.text)

    def _require_every_column(self) -> None:
        filled = {
            self.group_column,
            *self.period_columns.names,
            *self.terms,
            *self.group_columns(*self.groups),
        }
        if unfilled := [name for name in self.target.names if name not in filled]:
            raise self.file.error("target", f"no group or measure fills {', '.join(unfilled)}.")

    def _require_page_measures(self) -> None:
        page = self.spec.page
        mix_measures = [name for mix in page.mixes.values() for name in (mix.total, *mix.parts.values())]
        for name in (*page.headline, *mix_measures, *(name for pair in page.rates.values() for name in pair)):
            if name not in self.measures:
                raise self.file.error(name, unknown_name("measure", name, self.measures))

    def needed_columns(self) -> list[str]:
        used = [column.name for term in self._formulas.values() for column in term.find_all(exp.Column)]
        return [*self.group_columns(*self.groups), *used]


@lru_cache(maxsize=1024)
def _parse_expression_once(text: str, setting: str) -> exp.Expr:
    """Parse a measure's expression. The tree is cached, so copy it before changing it."""
    term = parse_user_expression(text, setting)
    for _, cause in find_nondeterminism(term):
        raise InputError(cause)
    return term
