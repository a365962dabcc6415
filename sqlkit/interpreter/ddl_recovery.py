"""A CREATE or a DROP changes the warehouse and its metastore. If it is cut off, the next script ends it."""

from collections.abc import Iterator
from contextlib import contextmanager

from filelock import FileLock
from sqlglot import exp

from sqlkit.interpreter import metastore
from sqlkit.interpreter.context import Context
from sqlkit.project.local_metastore import LocalMetastore
from sqlkit.project.locks import ddl_lock_name, file_lock, try_lock, wait_for
from sqlkit.sql import build


@contextmanager
def making(context: Context, name: str) -> Iterator[None]:
    """Tells other scripts that this table is half made only because its statement is still at work."""
    wait_for(lock := _lock(context, name), context.stop_if_cancelled)
    try:
        yield
    finally:
        lock.release()


def begin(context: Context, made: LocalMetastore, name: str) -> None:
    made.half_made.append(name)
    metastore.save(context, made)


def end(made: LocalMetastore, name: str) -> None:
    made.half_made = [other for other in made.half_made if other != name]


def settle(context: Context) -> None:
    """A table that has its entry and its rows stays, and any other goes."""
    for name in context.opened.metastore.half_made:
        if not try_lock(lock := _lock(context, name)):
            continue
        try:
            with metastore.changing(context, name) as made, context.unrecorded():
                if name in made.half_made and not _is_wanted(context, made, name):
                    context.engine.drop([name])
                    made.tables.pop(name, None)
                end(made, name)
        finally:
            lock.release()


def _is_wanted(context: Context, made: LocalMetastore, name: str) -> bool:
    project, engine = context.opened, context.engine
    if name in map(project.stored_name, project.defined):
        return True
    first_row = build.select([exp.Star()], name).limit(1)
    return name in made.tables and engine.exists(name) and bool(engine.query(first_row).num_rows)


def _lock(context: Context, name: str) -> FileLock:
    return file_lock(context.opened.state_folder, ddl_lock_name(context.connection, name))
