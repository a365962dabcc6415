"""Choose a job's business date, and express its other dates as shifts from it."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

from sqlkit.authoring.importing.jobs import Job
from sqlkit.authoring.importing.statements import Part, is_bare, missing_value
from sqlkit.authoring.importing.symbols import CLOCK, DATE_NAME, Anchor, Date, Symbol, Symbols, shifted
from sqlkit.errors import InputError
from sqlkit.sql.parsing.script_reader import SourceStatement
from sqlkit.sql.periods import UNITS, Period

Steps = tuple[str, ...]
_YESTERDAY = ("-1 day",)
_PARTITION_CLAUSE = re.compile(r"(?i)\binsert (?:overwrite|into) [^(]*?\bpartition ?\(([^)]*)\)")
_READS_CLOCK = re.compile(r"(?i)\bcurrent_(date|timestamp)\b|\bunix_timestamp ?\( ?\)")
_DATE_FUNCTIONS = r"(?:date_add|date_sub|datediff|add_months|date_format|to_date|last_day|next_day|trunc)"


@dataclass
class JobDates:
    """The dates of one job. `read_dates` makes it."""

    format: str | None = None
    """The business date's. None if the job does not show it."""
    shifts: dict[Date, tuple[Steps, str | None]] = field(default_factory=dict)
    """For each date in the SQL, its shift and its format. The format None is the business date's."""
    constants: dict[Date, str] = field(default_factory=dict)
    clock: Steps | None = None
    """What the clock shows, as a shift from the business date. None if the SQL does not read it."""
    notes: list[str] = field(default_factory=list)

    @property
    def is_dated(self) -> bool:
        return bool(self.shifts) or self.clock is not None


def read_dates(job: Job) -> JobDates:
    symbols, codes = job.symbols, {part: part.code for part in job.parts}
    used: dict[Date, Part] = {}
    for part, code in codes.items():
        used |= {date: part for date in _dates(code, symbols) if date not in used}
    code = " ".join(codes.values())
    in_partition = _dates(" ".join(_PARTITION_CLAUSE.findall(code)), symbols)
    for date, part in used.items():
        if date.is_plain_variable and not _is_date(date, used, code, symbols):
            raise part.error_near(symbols.add(date), missing_value(date))
    anchor = _main_anchor(used, in_partition)
    # Unless the script says otherwise, a job runs on the day after its date.
    default = symbols.defaults.get(anchor)
    to_clock = () if anchor == CLOCK else _inverse(default.steps if default else _YESTERDAY)
    result, steps = JobDates(), dict[Date, Steps]()
    for date, part in used.items():
        from_clock = () if date.anchor == CLOCK else _default_steps(symbols.defaults.get(date.anchor))
        if date.anchor == anchor:
            steps[date] = date.steps
        elif from_clock is not None and to_clock is not None:
            steps[date] = shifted(to_clock, *from_clock, *date.steps)
        elif text := _constant(date, anchor):
            result.constants[date] = text
            result.notes.append(f"${{{date.name}}} is {text} in every run.")
        else:
            raise part.error_near(symbols.add(date), _second_date(date, used, anchor))
    if anchor.kind in ("typed", "option"):
        name = next(date.name for date in steps if date.anchor == anchor)
        result.notes.append(f"${{{name}}} is no longer {anchor.key[:10]}: each run gives its own date.")
    formats = {date: date.format or _shown_format(date, code, symbols) for date in steps}
    base, result.format = _choose_base(steps, formats, in_partition, _YESTERDAY * (anchor == CLOCK))
    if any(formats[date] is None and steps[date] == base for date in steps):
        result.format = None
    back = _inverse(base)
    for date, own in steps.items():
        shift = () if back is None else shifted(back, *own)
        result.shifts[date] = shift, None if formats[date] == result.format else formats[date]
    if _READS_CLOCK.search(code) and back is not None and to_clock is not None:
        result.clock = shifted(back, *to_clock)
    return result


class DateVariables:
    """Names the dates of a task, for its script and its first load alike."""

    def __init__(self, format: str, jobs: Iterable[Job]) -> None:
        self._format, self.names = format, dict[tuple[Steps, str], str]()
        settings = (SourceStatement("", part.text).setting for job in jobs for part in job.parts)
        self._taken = {setting.name.removeprefix("hivevar:").lower() for setting in settings if setting}

    def fill(self, job: Job, dates: JobDates) -> str:
        """Return the job's SQL with a variable for each date."""

        def text_of(symbol: Symbol) -> str:
            if not isinstance(symbol, Date):
                return "…"
            if symbol not in dates.shifts:
                return dates.constants.get(symbol, f"${symbol.name or 'date'}")
            return f"${{{symbol.namespace}{self._name(symbol, dates)}}}"

        # The business date has the first choice of a name.
        for date in sorted(dates.shifts, key=lambda date: dates.shifts[date] != ((), None)):
            self._name(date, dates)
        text = "".join(part.before + part.text + part.after for part in job.parts)
        return job.symbols.substitute(text, text_of).rstrip() + "\n"

    @property
    def business_date(self) -> str | None:
        return self.names.get(((), self._format))

    @property
    def derived(self) -> dict[str, tuple[str, str | None]]:
        """The shift of each other date, and its format if that is not the business date's."""
        return {
            name: (", ".join(steps), None if format == self._format else format)
            for (steps, format), name in self.names.items()
            if name != self.business_date
        }

    def _name(self, date: Date, dates: JobDates) -> str:
        steps, format = dates.shifts[date]
        key = steps, format or dates.format or self._format
        if key not in self.names:
            is_main = key == ((), self._format)
            name = date.name if re.fullmatch(r"[A-Za-z_]\w*", date.name, re.ASCII) else ""
            name = stem = name or ("dt" if is_main else "date")
            number = 1
            while name.lower() in self._taken or (
                name.lower() == "dt" and not (is_main or self.business_date)
            ):
                name = f"{stem}_{(number := number + 1)}"
            self._taken.add(name.lower())
            self.names[key] = name
        return self.names[key]


def period_of(pattern: str | None) -> Period | None:
    with suppress(InputError):
        return Period(pattern or "")
    return None


def _dates(code: str, symbols: Symbols) -> list[Date]:
    return [symbol for symbol in symbols.find(code) if isinstance(symbol, Date)]


def _is_date(variable: Date, used: Iterable[Date], code: str, symbols: Symbols) -> bool:
    """Return whether a variable without a value is a date, by its name and its uses."""
    same = [date for date in used if date.anchor == variable.anchor]
    if variable.anchor in symbols.formats or any(date.format or DATE_NAME.search(date.name) for date in same):
        return True
    marks = "".join(map(symbols.add, same))
    columns = re.findall(rf"(?i)(\w+)`? ?(?:[<>=]+|between) ?['\"]?[{marks}]", code[:200_000])
    return any(map(DATE_NAME.search, columns)) or bool(
        re.search(rf"(?i){_DATE_FUNCTIONS} ?\( ?.[{marks}]", code)
    )


def _main_anchor(used: Iterable[Date], in_partition: list[Date]) -> Anchor:
    def rank(date: Date) -> tuple[bool, int]:
        order = ("variable", "clock", "typed", "option", "relative").index(date.anchor.kind)
        return not any(other.anchor == date.anchor for other in in_partition), order

    return min(used, key=rank).anchor if used else CLOCK


def _default_steps(default: Date | None) -> Steps | None:
    return default.steps if default else None


def _constant(date: Date, main: Anchor) -> str | None:
    """Return a typed date as a constant. Of two in one file, neither is: both were typed for one run."""
    period = period_of(date.format)
    is_constant = date.anchor.kind == "option" or (date.anchor.kind == "typed" and main.kind != "typed")
    if not (is_constant and period and not date.steps):
        return None
    return period.format(datetime.fromisoformat(date.anchor.key))


def _second_date(date: Date, used: Iterable[Date], main: Anchor) -> str:
    first = next((other.name for other in used if other.anchor == main), "")
    return (
        f"${{{date.name}}} is a second date, beside ${{{first}}}. Say what it is: "
        f"--var '{date.name}=${{{first}}}' for the same day, --var '{date.name}=${{yyyy-mm-dd-1}}' for "
        f"the day before, or --var {date.name}=VALUE for a constant."
    )


def _shown_format(variable: Date, code: str, symbols: Symbols) -> str | None:
    """Return the format that the script or its SQL implies for a variable."""
    mark = symbols.add(variable)
    if known := symbols.formats.get(variable.anchor):
        return known
    parsed = re.search(rf"(?i)unix_timestamp ?\( ?['\"]{mark}['\"] ?, ?['\"]([^'\"]+)['\"]", code)
    if parsed and period_of(parsed[1]):
        return parsed[1]
    if re.search(rf"(?i){_DATE_FUNCTIONS} ?\( ?['\"]{mark}['\"]", code):
        return "yyyy-MM-dd"
    if variable.name.lower() == "bizdate":
        return "yyyyMMdd"
    return None


def has_bare_date(job: Job, dates: JobDates) -> Part | None:
    """Return a statement with the business date outside quotes, where only digits make sense."""
    marks = [job.symbols.add(date) for date, (_, format) in dates.shifts.items() if format is None]
    parts = (part for part in job.parts if not part.code.lower().startswith("set "))
    return next((part for part in parts if any(is_bare(part.code, mark) for mark in marks)), None)


def _choose_base(
    steps: Mapping[Date, Steps], formats: Mapping[Date, str | None], in_partition: list[Date], usual: Steps
) -> tuple[Steps, str | None]:
    """Return the business date's shift from the anchor, and its format."""
    periods = {date: period_of(formats[date] or "yyyy-MM-dd") for date in steps}
    units = [period.unit if period else "day" for period in periods.values()]
    unit = min(units, key=UNITS.index, default="day")
    # A job that has its day and its hour in two variables is hourly, though neither is a whole date.
    hours = [date for date in steps if formats[date] == "HH" and _inverse(steps[date]) is not None]
    if hours and unit != "hour":
        return steps[min(hours, key=lambda date: date not in in_partition)], "yyyyMMddHH"
    candidates = [
        date
        for date, period in periods.items()
        if period
        and period.unit == unit
        and (
            _inverse(steps[date]) is not None and (usual or not steps[date] or date in in_partition)
            if unit in ("hour", "day")
            else not steps[date] or len(set(steps.values())) == 1
        )
    ]
    if not candidates:
        return usual, "yyyyMMddHH" if unit == "hour" else "yyyy-MM-dd"

    def rank(date: Date) -> tuple[bool, bool, bool]:
        # A date that the script is given is the business date, even if it writes the day before.
        return bool(steps[date]) and not usual, date not in in_partition, steps[date] != usual

    best = min(candidates, key=rank)
    return steps[best], formats[best]


def _inverse(steps: Steps) -> Steps | None:
    """Return the steps that lead back, if there are any: the start of a month has no way back."""
    if not all(re.fullmatch(r"[-+]\d+ (day|hour)", step) for step in steps):
        return None
    return tuple(f"{-int(step.split()[0]):+} {step.split()[1]}" for step in reversed(steps))
