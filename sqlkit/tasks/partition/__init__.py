"""Kind `partition`: a SELECT gives each partition's rows."""

from sqlkit.tasks.partition.task import PartitionTask

__all__ = ["PartitionTask"]
