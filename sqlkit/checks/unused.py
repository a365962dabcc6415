"""Find check files that no table uses, because of a wrong name or a wrong place.

Such a file would silently check nothing, so runs refuse to write and `sqlkit validate` reports it.
"""

import difflib
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

from sqlkit.checks.declared import FOLDER, find_check_files, is_optional, resolve_table_name
from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.project.project import EARLIER
from sqlkit.sql.tables import short_name

# These are misplaced, whatever they contain.
_WRONG_PATHS = (
    f"{FOLDER}/[!._]*.sql",
    f"{FOLDER}/[!._]*/[!._]*.toml",
    f"tasks/[!._]*/{FOLDER}.toml",
    f"tasks/[!._]*/{FOLDER}/[!._]*.toml",
    f"tasks/[!._]*/{FOLDER}/[!._]*/[!._]*.sql",
    "tasks/[!._]*/check/[!._]*.sql",
    *(
        f"{folder}/[!._]*.{suffix}"
        for folder in (FOLDER, f"{FOLDER}/[!._]*", f"tasks/[!._]*/{FOLDER}")
        for suffix in ("hql", "yml", "yaml", "toml.txt", "sql.txt")
    ),
)
# These are misplaced if they start like a check. The name cannot show that: tasks/NAME/tests/a.sql may be
# a check or a scratch query. So the first bytes of each are read.
_SEARCHED_PATHS = ("[Cc]heck/**/*", "[Cc]hecks/**/*", "checks.*", "tasks/**/*")
_CHECK_HEADER = re.compile(rb"^\s*(--\s*(block|warn|shrink)\s*:|\[(block|warn)[].])", re.M | re.I)
_HEAD_BYTES = 4_096
# Hidden or disabled files, notes and editors' backups.
_IGNORED_PATH = re.compile(r"(^|/)[._#]|\.(md|rst|sql.+|toml.+)$", re.I)
_MISPLACED = (
    f"it guards nothing here. Lines belong in {FOLDER}/TABLE.toml, and SQL in {FOLDER}/TABLE/NAME.sql."
)


def unused_files(project: Project, table_exists: Callable[[str], bool]) -> dict[str, str]:
    """Return the path of each unused file or folder of checks, with a message that says why.

    `table_exists` is called for the names that the workspace's files do not define.
    """
    check_files = find_check_files(project)
    unused = dict.fromkeys(map(project.origin, _misplaced_files(project, check_files)), _MISPLACED)
    if not (undefined := {path: name for path, name in check_files.items() if name not in project.tables}):
        return unused
    known = {*project.tables, *project.views, *task_targets(project)}
    optional = {name for path, name in undefined.items() if is_optional(project, path)}
    # The checks of a mapped table use its name in tables/, not its stored name.
    mapped = {project.stored_name(name): name for name in project.mapped}
    for path, name in undefined.items():
        if name in known:
            continue
        if name in mapped:
            cause = f"checks go by a table's name in tables/, which is {short_name(mapped[name])}. Rename it."
            unused[project.origin(path)] = f"it guards nothing, since {cause}"
        elif name not in optional and not table_exists(name):
            unused[project.origin(path)] = _unknown_table_message(name, known)
    return unused


def task_targets(project: Project) -> set[str]:
    """Return the tables and views that tasks write. A task whose settings cannot be read is skipped."""
    targets = set()
    for folder in project.task_folders.values():
        with suppress(InputError):
            targets.add(resolve_table_name(project, str(project.task_file(folder).data.get("target"))))
    return targets


def _misplaced_files(project: Project, check_files: Collection[Path]) -> Iterator[Path]:
    root = project.files
    yield from (path for pattern in _WRONG_PATHS for path in root.glob(pattern))
    tasks = [folder for folder in project.task_folders.values() if (folder / "task.toml").is_file()]
    tasks += [path.parent for task in tasks for path in task.glob(f"{EARLIER}/*/task.toml")]
    used = [path for path in check_files if path.is_file()]
    for folder in (*check_files, *(task / FOLDER for task in tasks)):
        used += project.sql_paths(folder)
    for path in {path for pattern in _SEARCHED_PATHS for path in root.glob(pattern)}.difference(used):
        if path.is_file() and not _IGNORED_PATH.search(path.relative_to(root).as_posix()):
            with suppress(OSError), path.open("rb") as file:
                # Some file systems read Checks/ as checks/.
                if _CHECK_HEADER.search(file.read(_HEAD_BYTES)) and not any(map(path.samefile, used)):
                    yield path


def _unknown_table_message(name: str, tables: Collection[str]) -> str:
    bare = name.partition(".")[2]
    same = sorted(table for table in tables if table.endswith(f".{bare}"))
    if len(same) > 1:
        return f"it guards nothing, since {bare} could be {' or '.join(same)}. Give it the table's full name."
    short = {table.partition(".")[2]: short_name(table) for table in tables}
    guess = "".join(f" Did you mean {short[close]}?" for close in difflib.get_close_matches(bare, short, n=1))
    return (
        f"it guards nothing, since no table or task is named {short_name(name)}.{guess} Name it after its "
        "table. If the table is made later, or is on another connection, put optional = true in its "
        ".toml file."
    )
