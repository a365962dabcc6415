"""The files and folders that LOAD DATA and LOCATION may name."""

import re
from pathlib import Path

from sqlkit.errors import InputError, RefusedError
from sqlkit.interpreter.context import Context

_NOT_LOCAL = re.compile(r"[A-Za-z][\w+.-]+://")


def data_files(context: Context, text: str) -> list[Path]:
    """A file, those of a folder, or those that a pattern matches. Hive skips names that start with . or _."""
    path = _reached(context, text)
    if path.exists():
        found = [path]
    else:
        start = next(parent for parent in path.parents if parent.exists())
        matches = start.glob(str(path.relative_to(start)).replace("**", "*"))
        found = [_allowed(context, each, text) for each in sorted(matches)]
    if len(found) == 1 and found[0].is_dir():
        found = sorted(found[0].iterdir())
    if found != [path]:
        found = [each for each in found if not each.name.startswith((".", "_"))]
    if not found:
        raise InputError(f"no file matches '{text}'.")
    for each in found:
        if not _allowed(context, each, text).is_file():
            raise InputError(
                f"'{text}' has {each.name}, which is not a file. Hive loads no folder in a folder."
            )
    return found


def location(context: Context, text: str) -> str:
    """A folder as it is stored: from the workspace, so that it can move, or in full if it is outside."""
    folder, project = _reached(context, text), context.opened
    if folder.exists() and not folder.is_dir():
        raise InputError(f"a LOCATION is a folder, and '{text}' is a file.")
    if folder == (project.root / "landing").resolve():
        raise InputError("a LOCATION is a folder under landing/, such as 'landing/visits'.")
    if project.in_landing(folder):
        return (Path("landing") / folder.relative_to((project.root / "landing").resolve())).as_posix()
    return str(folder)


def _reached(context: Context, text: str) -> Path:
    plain = re.sub(r"^file:(//)?", "", text)
    if _NOT_LOCAL.match(plain) or "\0" in plain or not plain.strip():
        raise InputError(f"'{text}' is not a path on this machine; name one under landing/.")
    path = Path(plain)
    from_here = context.shared.any_file and path.parts[:1] != ("landing",)
    try:
        return _allowed(context, path if from_here else context.opened.root / path, text)
    except (OSError, RuntimeError) as error:
        raise InputError(f"'{text[:200]}' cannot be read: {getattr(error, 'strerror', error)}.") from None


def _allowed(context: Context, path: Path, text: str) -> Path:
    path, project = path.resolve(), context.opened
    if path.is_relative_to(project.state_folder.resolve()):
        raise RefusedError(f"'{text}' is among sqlkit's own files, which no script can reach.")
    if not (context.shared.any_file or path.is_relative_to((project.root / "landing").resolve())):
        raise RefusedError(
            f"'{text}' is outside landing/. Put the file there and name it as 'landing/...', "
            "or run the script with `sqlkit sql`."
        )
    path.exists()
    return path
