"""Kind `rollup`: a SELECT gives lines, which are summed once per group into one wide table."""

from sqlkit.tasks.rollup.task import RollupTask

__all__ = ["RollupTask"]
