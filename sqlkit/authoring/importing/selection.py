"""Decide which jobs become tasks. Others load files, repeat another job, or are another's first load."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from pathlib import PurePosixPath

from sqlglot import exp

from sqlkit.authoring.importing.jobs import Job, written_by
from sqlkit.authoring.importing.report import ImportRow
from sqlkit.authoring.importing.statements import EXAMPLE_YEAR, Part
from sqlkit.authoring.importing.symbols import DATE_NAME, SYMBOL
from sqlkit.authoring.importing.tables import compared_values
from sqlkit.errors import InputError
from sqlkit.sql.periods import guess_period, is_open_end
from sqlkit.sql.scripts import statements as s
from sqlkit.sql.tables import short_name

_FIRST_LOAD = re.compile(r"(?i)(?<![a-z])(init(ial|ialize)?|first|bootstrap)(?![a-z])|首日|首次|初始")
_READS = re.compile(r"(?i)(select|with|show|desc|describe|explain)\b")
_EXPORT = re.compile(r"(?i)\binsert overwrite (local )?directory\b")
_LOADS = (s.LoadData, s.RepairTable, s.AddPartitions)


@dataclass(eq=False)
class Candidate:
    """A job that will be a task, unless something is found wrong with it later."""

    job: Job
    row: ImportRow
    first_load: Job | None = None
    first_load_row: ImportRow | None = None

    @property
    def target(self) -> str:
        """The table that the job is named after, or else the last that it fills."""
        job, writes = self.job, self.job.writes
        filled = [name for part in job.parts if _fills(part) for name in written_by(part) if name in writes]
        names = (job.label.lower(), PurePosixPath(job.file).stem.lower())
        named = [table for table in filled if table.partition(".")[2] in names]
        return (named or filled or writes)[-1]


def select_tasks(jobs: Sequence[Job], rows: list[ImportRow]) -> list[Candidate]:
    """Return the candidates, and add a row for every job."""
    writers = [job for job in jobs if _is_writer(job, rows)]
    # Of two jobs for a table, the one that a scheduler would run has the first claim.
    writers.sort(key=lambda job: (_is_first_load(job), _rank(job), len(job.writes)))
    candidates, earlier = list[Candidate](), list[tuple[Job, set[object]]]()
    by_table = defaultdict[str, list[Candidate]](list)
    for job in writers:
        rows.append(row := ImportRow(job.file, "task", _display_name(job), job.writes))
        own = {
            job.signature(p) for p in job.parts if p.error or not set(written_by(p)).isdisjoint(row.writes)
        }
        joined = [(other, theirs) for other, theirs in earlier if theirs <= own]
        repeated = set[object]().union(*(theirs for _, theirs in joined))
        if joined and repeated == own:
            row.kind, row.name = "other", job.label or row.name
            row.skip("It only joins other jobs." if len(joined) > 1 else f"It repeats {joined[0][0].title}.")
            continue
        if joined and job.label:
            job = job.only([part for part in job.parts if job.signature(part) not in repeated])
            row.name, row.writes, own = _display_name(job), job.writes, own - repeated
        earlier.append((job, set(own)))
        rivals = list(dict.fromkeys(other for name in job.writes for other in by_table[name]))
        dailies = [other for other in rivals if _is_first_load(job) and not _is_first_load(other.job)]
        error = job.error or _typed_date(job)
        if dailies and not job.error:
            _attach_first_load(job, row, dailies)
        elif not dailies and (rival := next((other for other in rivals if _overlap(job, other.job)), None)):
            _lose(job, row, rival)
        else:
            candidates.append(candidate := Candidate(job, row.refuse(error) if error else row))
            # A daily job keeps its claim even if it is refused, or its first load would run every day.
            for name in job.writes if not (error and (dailies or _rank(job)[0])) else ():
                by_table[name].append(candidate)
    return candidates


def refuse_cycles(candidates: Iterable[Candidate]) -> None:
    """Refuse one job of each cycle, since a cycle would stop every backfill."""
    left = [candidate for candidate in candidates if candidate.row.status == "imported"]
    writers = defaultdict[str, list[Candidate]](list)
    for candidate in left:
        for name in candidate.job.writes:
            writers[name].append(candidate)
    graph = {
        one: [other for name in sorted(one.job.reads - set(one.job.writes)) for other in writers[name]]
        for one in left
    }
    while True:
        try:
            return TopologicalSorter(graph).prepare()
        except CycleError as error:
            cycle: list[Candidate] = error.args[1]
            message = f"these jobs feed each other in a cycle: {' -> '.join(one.row.name for one in cycle)}."
            cycle[0].row.refuse(InputError(f"{message} Join them into one script.", file=cycle[0].job.file))
            graph[cycle[0]] = []


def _is_writer(job: Job, rows: list[ImportRow]) -> bool:
    """Return whether a job computes rows. If it does not, add its row."""
    loaded = list(
        dict.fromkeys(one.target or "" for one in job.statements(s.Statement) if isinstance(one, _LOADS))
    )
    computes = any(_fills(part) for part in job.parts)
    if loaded and not computes:
        reason = "It only loads files, so its tables are sources: fill them as before, or with `sqlkit load`."
        rows.append(ImportRow(job.file, "other", job.label, loaded).skip(reason))
    elif (
        not job.writes
        and (failed := [p for p in job.parts if p.error])
        and all(_EXPORT.search(p.code) for p in failed)
    ):
        rows.append(ImportRow(job.file, "other", job.label).skip("It exports files, and writes no table."))
    elif job.has_fixed_rows:
        reason = "It inserts fixed rows. Run it once with `sqlkit sql`."
        rows.append(ImportRow(job.file, "other", job.label, job.writes).skip(reason))
    elif job.may_write:
        _leave_out_setup(job)
        return True
    elif errors := [
        p.error for p in job.parts if p.error and not p.created_name and not _READS.match(p.code)
    ]:
        rows.append(ImportRow(job.file, "other", job.label).refuse(errors[0]))
    elif not any(part.created_name for part in job.parts) and not job.statements(s.CreateView):
        rows.append(ImportRow(job.file, "other", job.label).skip("It defines no table and writes no rows."))
    return False


def _leave_out_setup(job: Job) -> None:
    """Turn into comments the statements that load a source, or define a table that the job does not fill."""
    own, sources = {*job.writes, *job.scratch_tables}, set[str]()
    created = {part.created_name for part in job.parts} | {v.table for v in job.statements(s.CreateView)}
    for part in job.parts:
        for statement in part.statements[:1]:
            name = statement.target
            if name and name not in own and isinstance(statement, _LOADS):
                sources.add(short_name(name))
                part.comment_out()
            elif isinstance(statement, s.RepairTable) or (
                name not in own and name in created and isinstance(statement, s.Drop | s.CreateView)
            ):
                part.comment_out()
    if sources:
        job.notes.append(
            f"The loading of files into {', '.join(sorted(sources))} is left out: that is a source."
        )


def _typed_date(job: Job) -> InputError | None:
    """Find a day in a job without a business date. As a task, it would process that day on every run."""
    for part in job.parts if _rank(job)[0] else ():
        for statement in (statement for statement in part.statements if statement.writes):
            query = statement.select_query
            pairs = [(c, value) for _, c, value in compared_values(query, (exp.EQ,))] if query else []
            if isinstance(statement, s.Insert):
                pairs += [(term.column, term.value or "") for term in statement.spec]
            for column, value in pairs:
                if (
                    DATE_NAME.search(column)
                    and len(value) > 6
                    and guess_period([value])
                    and not is_open_end(value)
                ):
                    message = f"the date {value} is typed into the job. Write ${{dt}} in its place."
                    return part.error_near(value, message)
    return None


def _fills(part: Part) -> bool:
    if part.error:
        return bool(re.search(r"(?i)\binsert (into|overwrite)\b|\bas\W+(select|with)\b", part.code))
    return any(isinstance(one, s.Insert) or (one.writes and one.select_query) for one in part.statements)


def _is_first_load(job: Job) -> bool:
    path = PurePosixPath(job.file)
    # A table may be called first_order, and so may its branch or its file.
    name = f"{path.parent.name} {path.stem} {job.label}".lower()
    for table in job.writes:
        name = name.replace(table.partition(".")[2], " ")
    return bool(_FIRST_LOAD.search(name))


def _rank(job: Job) -> tuple[bool, bool]:
    return not any(SYMBOL.search(part.code) for part in job.parts), not job.is_from_shell


def _display_name(job: Job) -> str:
    if len(job.writes) == 1:
        return job.writes[0].partition(".")[2]
    return job.label if job.label.lower() not in ("", "all") else PurePosixPath(job.file).stem


def _attach_first_load(job: Job, row: ImportRow, dailies: Sequence[Candidate]) -> None:
    """Give each daily job the statements that write its tables."""
    unmatched = set(job.writes).difference(*(daily.job.writes for daily in dailies))
    taken = [daily for daily in dailies if daily.first_load and _overlap(job, daily.first_load)]
    if taken:
        _lose(job, row, taken[0])
        return
    for daily in (daily for daily in dailies if _overlap(job, daily.job)):
        others = set(job.writes) - set(daily.job.writes)
        part_of_job = job.only([part for part in job.parts if not others & set(written_by(part))])
        if daily.first_load and daily.first_load.file == job.file:
            part_of_job = job.only([*daily.first_load.parts, *part_of_job.parts])
        daily.first_load, daily.first_load_row = part_of_job, row
    if unmatched:
        names = ", ".join(map(short_name, sorted(unmatched)))
        row.notes.append(f"No daily job writes {names}; run that part once with `sqlkit sql`.")


def _lose(job: Job, row: ImportRow, rival: Candidate) -> None:
    shared = ", ".join(short_name(name) for name in job.writes if name in rival.job.writes)
    if _rank(job) > _rank(rival.job) and _rank(job)[0]:
        row.kind = "other"
        row.skip(f"It has no business date, and {rival.job.title} writes {shared} for each date.")
    else:
        message = (
            f"{rival.job.title} writes {shared} too, and two tasks cannot write the same partitions. "
            "Join the jobs, or, if this one is a first load, put `init` in its file's name."
        )
        row.refuse(InputError(message, file=job.file))


def _overlap(job: Job, other: Job) -> bool:
    """Return whether two jobs may write the same partition. Only different constants tell two apart."""
    return any(
        not any(theirs.get(column, value) != value for column, value in ours.items())
        for name in set(job.writes) & set(other.writes)
        for ours in _constants(job, name)
        for theirs in _constants(other, name)
    )


def _constants(job: Job, table: str) -> list[dict[str, str]]:
    """Return the constant partition values of each write to a table."""
    specs: list[s.PartitionSpec] = [
        [] for create in job.statements(s.CreateTable) if create.query and create.target == table
    ]
    for statement in job.statements(s.Statement):
        if statement.target == table and isinstance(statement, s.Insert | s.Truncate | s.DropPartitions):
            specs += statement.specs if isinstance(statement, s.DropPartitions) else [statement.spec]
    return [
        {t.column: t.value for t in spec if t.value and t.operator == "=" and EXAMPLE_YEAR not in t.value}
        for spec in specs
    ]
