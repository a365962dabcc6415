"""A rollup's settings: its levels, groups and measures."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

import pyarrow as pa
from msgspec import Struct
from sqlglot import exp

from sqlkit.errors import InputError
from sqlkit.project.config_files import unknown_name
from sqlkit.sql import build
from sqlkit.sql.analysis.determinism import find_nondeterminism
from sqlkit.sql.parsing.parse import parse_expression
from sqlkit.sql.parsing.user_sql import as_user_sql, parse_user_expression, with_file_positions
from sqlkit.sql.types import is_number
from sqlkit.staging.totals import Rule, quotient
from sqlkit.tasks.select_task import SelectSpec, SelectTask

_FUNCTIONS = ("sum", "count", "min", "max", "avg")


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
    min: str | None = None
    max: str | None = None
    avg: str | None = None
    weight: str | None = None
    """For `avg`: a column of the target, which gets the number of values that were averaged."""
    where: str | None = None

    @property
    def functions(self) -> dict[str, str]:
        """The functions that are set, with their arguments. A valid measure has one."""
        return {name: text for name in _FUNCTIONS if (text := getattr(self, name))}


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
    counts_add_up: bool | list[str] = False
    """The counted columns whose values each belong to one day. `true` names the only counted column."""

    @property
    def ratio_measures(self) -> list[str]:
        """The measures that the mixes and the rates use."""
        in_mixes = [name for mix in self.mixes.values() for name in (mix.total, *mix.parts.values())]
        return [*in_mixes, *(name for pair in self.rates.values() for name in pair)]


class RollupSpec(SelectSpec, frozen=True, kw_only=True):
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
        self._read_measures()
        # Every group holds all the money once, so a total over all rows would multiply it.
        is_total = build.column(self.group_column).eq(build.literal(self.total_group))
        self.measures = {
            name: build.when(is_total, build.column(name))
            for name in self.terms
            # The latest time, or the first name, has no total to show.
            if self._functions.get(name) not in ("min", "max") or is_number(self.target.column(name).type)
        }
        self._require_every_column()
        self._require_page_measures()

    def group_columns(self, *groups: str) -> list[str]:
        return list(
            dict.fromkeys(c for group in groups for level in self.groups[group] for c in level.columns)
        )

    def with_terms(self, lines: build.Source) -> exp.Query:
        """Return `lines` with their grouping columns, and with what each line adds to each measure."""
        carried = {*self.period_columns.names, *self.group_columns(*self.groups), *self.counted}
        terms = (build.named(self._formulas[name], term.name) for name, term in self.parts.items())
        outputs = [*build.columns(sorted({name.lower() for name in carried})), *terms]
        return as_user_sql(build.select(outputs, lines), self.file.origin)

    def with_term(self, name: str, lines: build.Source) -> exp.Query:
        """Return `lines` with all their columns, and with what each gives to one measure."""
        term = build.named(self._formulas[name], self.terms[name].name)
        return as_user_sql(build.select([exp.Star(), term], lines), self.file.origin)

    def of_lines(self, name: str) -> exp.Expr:
        """Return the aggregate that computes a measure directly from `with_terms`."""
        term = self.terms[name].copy()
        if counted := self.counted_by.get(name):
            return exp.Count(this=exp.Distinct(expressions=[build.when(term.eq(1), build.column(counted))]))
        if name in self.averages:
            return quotient(exp.Sum(this=term), exp.Count(this=term.copy()))
        return self.merge(name, term)

    def merge(self, name: str, values: exp.Expr) -> exp.Expr:
        """Return the aggregate that merges values of one of `parts`, from lines or from finer groups."""
        return {"min": exp.Min, "max": exp.Max}.get(self._functions.get(name, ""), exp.Sum)(this=values)

    def user_queries(self) -> Iterator[exp.Query]:
        yield self.with_terms(self.lines(self.example_partitions))

    @property
    def column_formulas(self) -> Mapping[str, exp.Expr]:
        return {
            name: parse_expression(text, name)
            for name, measure in self.spec.measures.items()
            for function, text in measure.functions.items()
            if function != "count"
        }

    @property
    def label_columns(self) -> Mapping[str, Sequence[str]]:
        return {self.group_column: list(self.groups)}

    def _read_group(self, name: str, levels: list[str]) -> list[Level]:
        for level in levels:
            if level not in self.levels:
                raise self.file.error(level, unknown_name(f"level (in the group {name})", level, self.levels))
        return [self.levels[level] for level in levels]

    def _read_measures(self) -> None:
        names = self.columns_of(self.target, self.spec.measures)
        measures = dict(zip(names, self.spec.measures.values(), strict=True))
        self._formulas = {name: self._read_measure(name, measure) for name, measure in measures.items()}
        self._functions = {name: next(iter(measure.functions)) for name, measure in measures.items()}
        self.averages: dict[str, str] = {}
        """For each average, the one of `parts` that counts its values."""
        for name in (name for name, measure in measures.items() if measure.avg):
            weight = self.averages[name] = self._read_weight(name, measures[name])
            has_value = exp.paren(self._formulas[name]).is_(exp.null()).not_()
            self._formulas[weight] = build.when(has_value, build.literal(1), build.literal(0))
        self.parts = {name: build.column(f"sqlkit_term_{n}") for n, name in enumerate(self._formulas)}
        """`terms`, and the weights that the target does not store."""
        self.terms = {name: term for name, term in self.parts.items() if self.target.find(name)}
        """For each measure, the column of `with_terms` that holds what one line adds to it."""
        self.counted_by = {name: measure.count.lower() for name, measure in measures.items() if measure.count}
        """For each distinct count, the column that it counts."""
        self.counts, self.counted = list(self.counted_by), sorted(set(self.counted_by.values()))
        self.daily_columns = self._read_daily_columns()
        """The counted columns whose values each belong to one partition, if the task's author is right."""
        rules = {name: self._rule(name, measures) for name in measures}
        self.rules = {name: rule for name, rule in rules.items() if rule.kind != "sum"}

    def _read_measure(self, name: str, measure: Measure) -> exp.Expr:
        """Return the value that one line gives to a measure; for a count, 1 if its value is counted."""
        if len(measure.functions) != 1:
            raise self.file.error(name, f"{name} needs one of sum, count, min, max and avg.")
        if measure.weight and not measure.avg:
            raise self.file.error(name, f"{name} has a weight, which only an avg takes.")
        [(function, text)] = measure.functions.items()
        with self._at_setting(name):
            condition = self._read_expression(measure.where, "where") if measure.where else None
            if function != "count":
                value = self._read_expression(text, function)
                return build.when(condition, value) if condition else value
        counted = exp.and_(build.column(text).is_(exp.null()).not_(), condition)
        return build.when(counted, build.literal(1), build.literal(0))

    def _read_weight(self, name: str, measure: Measure) -> str:
        kind = self.target.column(name).type
        if not (pa.types.is_decimal(kind) or pa.types.is_floating(kind)):
            raise self.file.error(name, f"{name} is an average, so its column must be a decimal or a double.")
        if not measure.weight:
            return f"sqlkit_weight_{len(self.averages)}"
        [weight] = self.columns_of(self.target, [measure.weight])
        if weight in self._formulas or weight in self.group_columns(*self.groups):
            problem = "must be a column of its own. It is filled with the number of values that were averaged"
            raise self.file.error(name, f"the weight of {name}, {weight}, {problem}.")
        if not is_number(self.target.column(weight).type):
            raise self.file.error(name, f"the weight of {name}, {weight}, must be a column of numbers.")
        return weight

    def _read_daily_columns(self) -> list[str]:
        declared = self.spec.page.counts_add_up
        if isinstance(declared, bool):
            # A second column, such as the buyer, may have been added long after the setting.
            return self.counted if declared and len(self.counted) == 1 else []
        for name in (name for name in declared if name.lower() not in self.counted):
            raise self.file.error("counts_add_up", unknown_name("counted column", name, self.counted))
        return [name.lower() for name in declared]

    def _rule(self, name: str, measures: Mapping[str, Measure]) -> Rule:
        measure = measures[name]
        if measure.count:
            return Rule("sum" if self.counted_by[name] in self.daily_columns else "distinct")
        if not measure.avg:
            return Rule("min" if measure.min else "max" if measure.max else "sum")
        sums = (n for n, m in measures.items() if (m.sum, m.where) == (measure.avg, measure.where))
        weight, places = self.averages[name], getattr(self.target.column(name).type, "scale", None)
        return Rule("avg", weight if measure.weight else "", next(sums, ""), places)

    def _read_expression(self, text: str, setting: str) -> exp.Expr:
        return with_file_positions(_parse_expression_once(text, setting), text, self.file.text)

    def _require_every_column(self) -> None:
        filled = {
            self.group_column,
            *self.period_columns.names,
            *self.terms,
            *self.group_columns(*self.groups),
        }
        if unfilled := [name for name in self.filled.names if name not in filled]:
            raise self.file.error("target", f"no group or measure fills {', '.join(unfilled)}.")
        if both := sorted(filled.difference(self.filled.names)):
            raise self.file.error("null_columns", f"a group or a measure fills {', '.join(both)}.")

    def _require_page_measures(self) -> None:
        page = self.spec.page
        for name in (*page.headline, *page.ratio_measures):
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
