"""Find unused check files."""

import difflib
import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from pathlib import Path

from sqlkit.checks.declared import FOLDER, _read, _table_named, find_check_files
from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.sql.tables import short_name

_NEVER_READ = (
    f"{FOLDER}/[!._]*.sql",
    f"{FOLDER}/[!._]*/[!._]*.toml",
    f"tasks/[!._]*/{FOLDER}.toml",
    f"tasks/[!._]*/{FOLDER}/[!._]*.toml",
    f"tasks/[!._]*/{FOLDER}/[!._]*/[!._]*.sql",
    "tasks/[!._]*/check/[!._]*.sql",
    *(
        f"{folder}/[!._]*.{ending}"
        for folder in (FOLDER, f"{FOLDER}/[!._]*", f"tasks/[!._]*/{FOLDER}")
        for ending in ("hql", "yml", "yaml", "toml.txt", "sql.txt")
    ),
)
_SEARCHED = ("[Cc]heck/**/*", "[Cc]hecks/**/*", "checks.*", "tasks/**/*")
_LIKE_A_CHECK = re.compile(rb"^\s*(--\s*(block|warn|shrink)\s*:|\[(block|warn)[].])", re.M | re.I)
_SET_ASIDE = re.compile(r"(^|/)[._#]|\.(md|rst|sql.+|toml.+)$", re.I)
_HEAD_BYTES = 4_096
_MISPLACED = (
    f"it guards nothing here. Lines belong in {FOLDER}/TABLE.toml, and SQL in {FOLDER}/TABLE/NAME.sql."
)


def task_targets(project: Project) -> set[str]:
    """Those of the tasks whose settings can be read. A view is among them."""
    found = set()
    for folder in project.task_folders().values():
        with suppress(InputError):
            found.add(_table_named(project, str(project.task_file(folder).data.get("target"))))
    return found


def unused_files(project: Project, exists: Callable[[str], bool]) -> dict[str, str]:
    """The files and folders of checks that guard nothing, each with the reason.

    `exists` is asked of the names that the workspace's files do not define.
    """
    found = dict.fromkeys(map(project.origin, _misplaced(project)), _MISPLACED)
    undefined = {path: name for path, name in find_check_files(project).items() if name not in project.tables}
    known = {*project.tables, *project.views, *task_targets(project)} if undefined else set()
    optional = {name for path, name in undefined.items() if path.is_file() and _read(project, path).optional}
    # Checks speak of a mapped table as tables/ defines it.
    mapped = {project.stored_name(name): name for name in project.mapped} if undefined else {}
    for path, name in undefined.items():
        if name in known:
            continue
        if name in mapped:
            cause = f"checks go by a table's name in tables/, which is {short_name(mapped[name])}. Rename it."
            found[project.origin(path)] = f"it guards nothing, since {cause}"
        elif name not in optional and not exists(name):
            found[project.origin(path)] = _why_unused(name, known)
    return found


def _misplaced(project: Project) -> Iterator[Path]:
    root = project.root
    yield from (path for pattern in _NEVER_READ for path in root.glob(pattern))
    declared = find_check_files(project)
    tasks = [folder for folder in project.task_folders().values() if (folder / "task.toml").is_file()]
    read = [path for path in declared if path.is_file()]
    for folder in (*declared, *(task / FOLDER for task in tasks)):
        read += project.sql_paths(folder)
    for path in {path for pattern in _SEARCHED for path in root.glob(pattern)}.difference(read):
        if path.is_file() and not _SET_ASIDE.search(path.relative_to(root).as_posix()):
            with suppress(OSError), path.open("rb") as file:
                # Some file systems read Checks/ as checks/.
                if _LIKE_A_CHECK.search(file.read(_HEAD_BYTES)) and not any(map(path.samefile, read)):
                    yield path


def _why_unused(name: str, tables: Collection[str]) -> str:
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
