"""Tell a cluster's LOCATION from a folder of this machine. The embedded engine reads only the latter."""

import os
import re
from pathlib import Path


def local_path(location: str) -> Path | None:
    """Return the path that a LOCATION would name on this machine. A URI such as hdfs://... has none."""
    path = re.sub(r"^file:(//)?", "", location)
    return None if re.match(r"[\w+.-]{2,}:/|\$\{", path) else Path(path)


def is_on_cluster(root: Path, location: str) -> bool:
    """Return whether a LOCATION is a cluster's, and not a folder of the workspace or a mistyped one."""
    if (path := local_path(location)) is None:
        return True
    if not path.is_absolute() or "\0" in location:
        return False
    return not (Path(os.path.realpath(path)).is_relative_to(root.resolve()) or meant_folder(root, location))


def meant_folder(root: Path, location: str) -> str | None:
    """Return the landing folder that an absolute path seems to mean, as '/landing/x' does.

    So does a path from before the workspace was moved, or from another machine.
    """
    path = local_path(location)
    parts = path.parts if path and path.is_absolute() else ()
    for start, part in enumerate(parts):
        folder = Path("landing", *parts[start + 1 :])
        if part.lower() == "landing" and (start == 1 or os.path.lexists(root / folder)):
            return folder.as_posix()
    return None


def landing_advice(root: Path, location: str) -> str:
    """Return the sentence that ends an error about a LOCATION."""
    if folder := meant_folder(root, location):
        return f"Write '{folder}' for that folder, or 'hdfs://{local_path(location)}' for a cluster's."
    return "A cluster's starts with / or with a scheme, such as hdfs://."
