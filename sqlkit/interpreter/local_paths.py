"""Resolve the paths of LOAD DATA and LOCATION, and refuse those that a script may not read."""

import os
import re
from pathlib import Path

from sqlkit.errors import InputError, RefusedError
from sqlkit.interpreter.context import Context
from sqlkit.project.locations import is_on_cluster, landing_advice, local_path, meant_folder

_URL = re.compile(r"[A-Za-z][\w+.-]+://")


def find_data_files(context: Context, text: str) -> list[Path]:
    """Return the files of a path, a folder or a glob. Like Hive, skip names that start with . or _."""
    path = _resolve(context, text)
    if path.exists():
        files = [path]
    else:
        start = next(parent for parent in path.parents if parent.exists())
        matches = start.glob(str(path.relative_to(start)).replace("**", "*"))
        files = [_require_allowed(context, file, text) for file in sorted(matches)]
    if len(files) == 1 and files[0].is_dir():
        files = sorted(files[0].iterdir())
    if files != [path]:
        files = [file for file in files if not file.name.startswith((".", "_"))]
    if not files:
        raise InputError(f"no file matches '{text}'.")
    for file in files:
        if not _require_allowed(context, file, text).is_file():
            raise InputError(
                f"'{text}' has {file.name}, which is not a file. Hive loads no folder in a folder."
            )
    return files


def is_local_folder(context: Context, text: str) -> bool:
    """Return whether a table's LOCATION names a folder of this machine, and not one of a cluster.

    An absolute path may be either. It is this machine's if its parent is here, or any folder above it
    that is not at the top: /tmp or /data alone is on many machines.
    """
    if not is_on_cluster(context.project.root, text) or text.startswith("file:"):
        return True
    path = local_path(text)
    nearby = [path, *path.parents[:-1][:1], *path.parents[:-2]] if path else []
    return any(map(os.path.lexists, nearby))


def resolve_location(context: Context, text: str) -> str:
    """Return the folder to store. Under landing/ it is relative, so that the workspace can be moved."""
    project, path = context.project, local_path(text)
    if path and meant_folder(project.root, text) and not (os.path.lexists(path) or project.in_landing(path)):
        raise InputError(f"there is no folder '{text}'. {landing_advice(project.root, text)}")
    folder = _resolve(context, text)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"a LOCATION is a folder, and '{text}' is a file.")
    if folder == (project.root / "landing").resolve():
        raise InputError("a LOCATION is a folder under landing/, such as 'landing/visits'.")
    if project.in_landing(folder):
        return (Path("landing") / folder.relative_to((project.root / "landing").resolve())).as_posix()
    return str(folder)


def _resolve(context: Context, text: str) -> Path:
    without_scheme = re.sub(r"^file:(//)?", "", text)
    if _URL.match(without_scheme) or "\0" in without_scheme or not without_scheme.strip():
        raise InputError(f"'{text}' is not a path on this machine; name one under landing/.")
    path = Path(without_scheme)
    from_current_folder = context.options.any_file and path.parts[:1] != ("landing",)
    try:
        return _require_allowed(context, path if from_current_folder else context.project.root / path, text)
    except (OSError, RuntimeError) as error:
        raise InputError(f"'{text[:200]}' cannot be read: {getattr(error, 'strerror', error)}.") from error


def _require_allowed(context: Context, path: Path, text: str) -> Path:
    path, project = path.resolve(), context.project
    if path.is_relative_to(project.state_folder.resolve()):
        raise RefusedError(f"'{text}' is among sqlkit's own files, which no script can reach.")
    if not (context.options.any_file or path.is_relative_to((project.root / "landing").resolve())):
        raise RefusedError(
            f"'{text}' is outside landing/. Put the file there and name it as 'landing/...', "
            "or run the script with `sqlkit sql`."
        )
    # This raises OSError now for a name that is too long, or a folder that may not be read.
    path.exists()
    return path
