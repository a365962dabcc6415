"""Compare a task with a hash that an earlier run stored.

A hash with no ":" in it is from release 61782f1. upgrade.py, which is slow to import, handles those.
"""

from sqlkit.tasks.base import Task


def has_digest(task: Task, stored: str) -> bool:
    """Return whether the task's files are the same as when a preview stored their digest."""
    if ":" in stored:
        return stored == task.digest
    from sqlkit.tasks import upgrade

    return upgrade.is_released_hash(task, stored, upgrade.released_digest)


def has_recipe(task: Task, stored: str) -> bool:
    """Return whether the task makes the same rows as when a build stored its recipe."""
    if ":" in stored:
        return stored == task.recipe
    from sqlkit.tasks import upgrade

    return upgrade.is_released_hash(task, stored, upgrade.released_recipe)
