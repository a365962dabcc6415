"""Find how each job writes its business date, and each table its partitions."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain

from sqlkit.authoring.importing.business_date import (
    JobDates,
    has_bare_date,
    period_of,
)
from sqlkit.authoring.importing.jobs import Job
from sqlkit.authoring.importing.statements import EXAMPLE_YEAR
from sqlkit.authoring.importing.tables import TableSet
from sqlkit.sql.periods import ISO_DAY, Period, guess_period, is_open_end
from sqlkit.sql.tables import Table, has_undeclared_hours


def choose_formats(jobs: Mapping[Job, JobDates], tables: TableSet, given: Period | None) -> dict[Job, str]:
    """Return each job's format, and give the tables theirs. `given` is that of --partition-format."""
    shown = Counter(dates.format for dates in jobs.values() if dates.format)
    formats, by_table = {}, defaultdict[str, set[str]](set)
    hourly_jobs = (job for job, dates in jobs.items() if "HH" in (dates.format or ""))
    hourly = {t.name for job in hourly_jobs for t, _ in tables.dated_labels(job) if has_undeclared_hours(t)}

    def set_format(name: str, pattern: str) -> None:
        has_hour_column = name in hourly and Period(pattern).unit == "day"
        tables.set_format(name, f"{pattern}/HH" if has_hour_column else pattern)

    for name, stored in tables.stored_labels.items():
        if period := guess_period([label for label in stored if not is_open_end(label)]):
            set_format(name, period.pattern)
    # The jobs that show their format come first: the others learn it from the tables that they share.
    for job, dates in sorted(jobs.items(), key=lambda pair: not pair[1].format):
        labels = list(tables.dated_labels(job))
        dated = (table for table, label in reversed(labels) if EXAMPLE_YEAR in label)
        known = ([table.period.pattern] if table.period else sorted(by_table[table.name]) for table in dated)
        pattern = dates.format or (given and given.pattern) or next(chain.from_iterable(known), None)
        formats[job] = pattern or _assume_format(job, dates, shown)
        if not pattern:
            continue
        patterns = {pattern, *(format for _, format in dates.shifts.values())}
        periods = [p for p in map(period_of, patterns) if p and p.unit in ("day", Period(pattern).unit)]
        # A date of unknown format was parsed in the usual one.
        own = labels if dates.format else [(table, _respelled(label, pattern)) for table, label in labels]
        for name, found in _partition_formats(own, periods).items():
            by_table[name] |= found
    for name, found in by_table.items():
        if len(found) == 1:
            set_format(name, found.pop())
    return formats


def _assume_format(job: Job, dates: JobDates, shown: Counter[str]) -> str:
    usual = next((format for format, _ in shown.most_common(1)), ISO_DAY.pattern)
    pattern = "yyyyMMdd" if has_bare_date(job, dates) else usual
    if dates.shifts:
        dates.notes.append(f"Its date is taken to be {pattern}; if it is not, give --partition-format.")
    return pattern


def _partition_formats(
    labels: Iterable[tuple[Table, str]], periods: Iterable[Period]
) -> Mapping[str, set[str]]:
    """Return the formats, among `periods`, in which each table's labels are written."""
    formats, periods = defaultdict[str, set[str]](set), list(periods)
    for table, label in labels:
        if EXAMPLE_YEAR in label or is_open_end(label):
            shape = re.sub(r"\d", "0", label)
            fitting = (period for period in periods if re.sub("[A-Za-z]", "0", period.pattern) == shape)
            formats[table.name].update(period.pattern for period in fitting)
    return formats


def _respelled(label: str, pattern: str) -> str:
    period = guess_period([label]) if EXAMPLE_YEAR in label else None
    return Period(pattern).format(period.start(label)) if period else label
