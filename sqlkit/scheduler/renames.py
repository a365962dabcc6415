"""Schedules are stored by task name. When a task's folder is renamed, its schedule follows it."""

import hashlib
from contextlib import suppress

from sqlkit.errors import InputError
from sqlkit.project import Project
from sqlkit.scheduler.store import Identity, ScheduleStore


def renames(project: Project, store: ScheduleStore) -> dict[str, str]:
    """The new name of each active schedule whose task is gone.

    Only a task that was not there before counts, so deleting a task never unpauses another.
    """
    if not (gone := store.active().keys() - project.task_folders().keys()):
        return {}
    known = store.identities()
    old = {name: known[name] for name in gone & known.keys()}
    new = {name: identity for name, identity in _identities(project).items() if name not in known}
    found: dict[str, str] = {}
    # First by the whole file, which tells apart the tasks of one target; then by the target alone.
    for parts in (2, 1):
        for identity in {each[:parts] for each in old.values()}:
            before, after = (
                [n for n, each in side.items() if each[:parts] == identity] for side in (old, new)
            )
            if len(before) == len(after) == 1:
                found[before[0]] = after[0]
                del old[before[0]], new[after[0]]
    return found


def follow_renames(project: Project, store: ScheduleStore) -> None:
    """Move renamed schedules, and note which tasks there are now. `store` must be open for writing."""
    for old, new in renames(project, store).items():
        store.rename(old, new)
    kept = {*store.active(), *project.task_folders()}
    earlier = {name: identity for name, identity in store.identities().items() if name in kept}
    store.set_identities(earlier | _identities(project))


def active_tasks(project: Project, store: ScheduleStore) -> dict[str, str]:
    """For readers: each task with an active schedule, and the name that it is stored under."""
    renamed = renames(project, store)
    return {renamed.get(name, name): name for name in store.active()}


def _identities(project: Project) -> dict[str, Identity]:
    found = {}
    for name, folder in project.task_folders().items():
        with suppress(InputError):
            settings = project.task_file(folder).data
            digest = hashlib.sha256(repr(settings).encode()).hexdigest()[:16]
            found[name] = Identity(str(settings.get("target")).lower(), digest)
    return found
