"""Find the jobs in a project's files: a SQL file, a branch of a shell script, or a call of Hive."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from sqlglot import exp

from sqlkit.authoring.importing.macros import replace_macros
from sqlkit.authoring.importing.report import ImportRow
from sqlkit.authoring.importing.shell.programs import HIVE_CLIENT
from sqlkit.authoring.importing.shell.script import Branch, read_branches
from sqlkit.authoring.importing.shell.state import Call
from sqlkit.authoring.importing.sources import Sources
from sqlkit.authoring.importing.statements import Part, parse_parts, read_parts
from sqlkit.authoring.importing.symbols import CLOCK, SYMBOL, Anchor, Date, Symbols
from sqlkit.errors import Error, InputError
from sqlkit.sql.analysis.sources import table_names
from sqlkit.sql.parsing.script_reader import VARIABLE, strip_comments
from sqlkit.sql.scripts import statements as s
from sqlkit.sql.tables import DEFAULT_DATABASE

T = TypeVar("T", bound=s.Statement)
_OTHER_DATABASE = re.compile(
    r"(?im)\)\s*engine\s*=|\bauto_increment\b"
    r"|^\s*set names\b|\bdefault char(set|acter set)\b|^\s*lock tables\b"
    r"|^\s*create (or replace )?(function|procedure) [\w.`]+ ?\("
)
_MAY_WRITE = re.compile(r"(?i)\b(insert (into|overwrite)|merge into|delete from|update \S+ set|as select)\b")


@dataclass(eq=False)
class Job:
    """Statements that run together. They may be DDL, a daily job, or both."""

    file: str
    parts: list[Part]
    symbols: Symbols
    label: str = ""
    """The argument that chooses it, if its script has several branches."""
    notes: list[str] = field(default_factory=list)
    obstacle: Error | None = None
    is_from_shell: bool = False

    def statements(self, kind: type[T]) -> list[T]:
        return [
            statement for part in self.parts for statement in part.statements if isinstance(statement, kind)
        ]

    @property
    def title(self) -> str:
        return f"{self.file} {self.label}".strip()

    @property
    def error(self) -> Error | None:
        return self.obstacle or next((part.error for part in self.parts if part.error), None)

    @property
    def may_write(self) -> bool:
        """Whether it writes rows, or has a statement that seems to and cannot be parsed."""
        failed = (part for part in self.parts if part.error)
        return bool(self.writes) or any(_MAY_WRITE.search(p.code) or SYMBOL.match(p.code) for p in failed)

    @property
    def scratch_tables(self) -> set[str]:
        """The tables that are temporary, or that it creates and drops again."""
        return s.scratch_tables(self.statements(s.Statement))

    @property
    def writes(self) -> list[str]:
        """The lasting tables whose rows it changes, in order."""
        scratch = self.scratch_tables
        names = dict.fromkeys(name for part in self.parts for name in written_by(part))
        return [name for name in names if name not in scratch]

    @property
    def reads(self) -> set[str]:
        queries = filter(None, (statement.select_query for statement in self.statements(s.Statement)))
        like = {create.like for create in self.statements(s.CreateTable) if create.like}
        return like.union(*map(table_names, queries)) - self.scratch_tables

    @property
    def has_fixed_rows(self) -> bool:
        """Whether all that it inserts are VALUES without a date."""
        parts = [part for part in self.parts if written_by(part)]
        inserts = [one for part in parts for one in part.statements if not isinstance(one, s.Truncate)]
        is_fixed = (isinstance(one, s.Insert) and isinstance(one.rows, exp.Values) for one in inserts)
        return bool(inserts) and all(is_fixed) and not any(SYMBOL.search(part.text) for part in parts)

    def signature(self, part: Part) -> tuple[object, ...]:
        """Return what two copies of a statement have in common, even if their dates have other names."""
        code = re.sub(r"\s+", "", self.symbols.substitute(part.code, lambda _: "?"))
        shifts = [date.steps for date in self.symbols.find(part.code) if isinstance(date, Date)]
        return code, *shifts, *written_by(part)

    def only(self, parts: Sequence[Part]) -> "Job":
        return replace(self, parts=list(parts), notes=list(self.notes))

    def use(self, database: str) -> None:
        """Let the job start in `database`."""
        self.parts.insert(0, Part(f"use {database}", self.parts[0].places[:1], after=";\n"))
        parse_parts(self.parts, self.symbols)


def written_by(part: Part) -> list[str]:
    """Return the tables whose rows a statement changes, other than by loading files."""
    return [
        statement.target
        for statement in part.statements
        if statement.target
        and (
            isinstance(statement, s.Insert | s.Truncate | s.DropPartitions)
            or (isinstance(statement, s.CreateTable) and statement.query)
        )
    ]


def read_jobs(sources: Sources, variables: Mapping[str, str]) -> tuple[list[Job], list[ImportRow]]:
    """Return the jobs, and a row for each file that has none. One bad file does not stop the rest."""
    jobs, rows = list[Job](), list[ImportRow]()
    # Shell scripts come first, since the SQL files that they run are not jobs of their own.
    for file in sorted(sources.scripts, key=lambda file: not file.lower().endswith(".sh")):
        row = ImportRow(file, "other")
        try:
            if file in sources.used_by:
                rows.append(row.skip(f"It is read as a part of {sources.used_by[file]}."))
            elif sources.is_shell(file):
                found, reason = _read_shell(file, sources, variables)
                jobs += found
                rows += [] if found else [row.skip(reason)]
            elif _OTHER_DATABASE.search(text := sources.text(file)):
                rows.append(row.skip("It is SQL for another database, such as MySQL."))
            elif (job := _read_sql(file, text, variables)).parts:
                jobs.append(job)
            else:
                rows.append(row.skip("It has no statement."))
        except InputError as error:
            rows.append(row.refuse(error))
        except RecursionError:
            rows.append(row.refuse(InputError("it is nested too deeply.", file=file)))
    return jobs, rows


def _options(variables: Mapping[str, str], symbols: Symbols) -> dict[str, str]:
    """Return the values of --var. One may hold a scheduler's macro, or name another variable."""
    options = {}
    for name, text in variables.items():
        name = re.sub(r"^hive(var|conf):", "", name)
        value = replace_macros(" ".join(SYMBOL.sub("", text).splitlines()), f"--var {name}", symbols)
        if date := symbols.date(value):
            # It follows whichever date the job has, and does not take that one's place.
            anchor = Anchor("relative", date.anchor.key)
            symbols.defaults[anchor] = symbols.defaults.get(date.anchor, Date(CLOCK))
            value = symbols.add(replace(date, anchor=anchor))
        options[name] = symbols.assigned(name, value, "option")
    return {
        name: VARIABLE.sub(lambda match: options.get(match[1], symbols.variable(match[1])), value)
        for name, value in options.items()
    }


def _read_sql(file: str, text: str, variables: Mapping[str, str]) -> Job:
    symbols = Symbols()
    parts = read_parts(
        replace_macros(text, file, symbols), (file, 1), {}, _options(variables, symbols), symbols
    )
    parse_parts(parts, symbols)
    return Job(file, parts, symbols)


def _read_shell(file: str, sources: Sources, variables: Mapping[str, str]) -> tuple[list[Job], str]:
    """Return a script's jobs, and what to say if it has none."""
    symbols = Symbols()
    options = _options(variables, symbols)
    try:
        branches = read_branches(file, sources, symbols, options)
    except InputError:
        if HIVE_CLIENT.search(sources.text(file)):
            raise
        branches = []

    def job_of(calls: Sequence[Call], branch: Branch, label: str = "") -> Job:
        job = Job(file, [], symbols, label, is_from_shell=True)
        for call in calls:
            _add_call(job, call, options)
        if any(call.program.startswith("spark") for call in calls):
            job.notes.append("It ran on Spark, and now has Hive's meaning.")
        if programs := sorted(set(branch.programs)):
            job.notes.append(f"The script also runs {' and '.join(programs)}, which the task does not.")
        parse_parts(job.parts, symbols)
        return job

    # A call that the script makes whatever its argument belongs to no branch.
    busy = [branch for branch in branches if branch.calls]
    shared = busy[0].calls if busy and not busy[0].label else []
    shared = [
        call for call in shared if sum(call in branch.calls for branch in busy) > (len(busy) > 1)
    ] or shared
    jobs = [
        job_of([shared[number] for number in group], busy[0])
        for group in _groups([job_of([call], busy[0]) for call in shared])
    ]
    for branch in busy:
        if calls := [call for call in branch.calls if call not in shared]:
            jobs.append(job_of(calls, branch, branch.label))
    others = sorted({program for branch in branches for program in branch.programs})
    reason = f"It runs {' and '.join(others)}, and no HiveQL." if others else "It runs no HiveQL."
    return [job for job in jobs if job.parts], reason


def _add_call(job: Job, call: Call, options: Mapping[str, str]) -> None:
    parts = read_parts(call.sql, (job.file, call.line), call.variables, options, job.symbols)
    # Each call starts a new session.
    if parts and any(re.match(r"(?i)use\b", strip_comments(part.text)) for part in job.parts):
        parts.insert(0, Part(f"use {DEFAULT_DATABASE}", parts[0].places[:1], after=";\n"))
    job.parts += parts
    if (obstacle := call.obstacle) and not job.obstacle:
        message = f"whether this job runs depends on {obstacle.reason}."
        job.obstacle = InputError(message, file=obstacle.file, line=obstacle.line)


def _groups(calls: Sequence[Job]) -> Iterator[range]:
    """Yield the calls that make up each job. Calls that change the same table are one, with those between."""
    changed = [{one.target for one in call.statements(s.Statement) if one.writes} - {None} for call in calls]
    # A call that only defines tables ties no others together.
    changed = [
        names if call.writes or not call.statements(s.CreateTable) else set()
        for call, names in zip(calls, changed, strict=True)
    ]
    start = end = 0
    for number, names in enumerate(changed):
        end = max(end, number, *(other for other in range(number, len(calls)) if names & changed[other]))
        if number == end:
            yield range(start, end + 1)
            start = end + 1
