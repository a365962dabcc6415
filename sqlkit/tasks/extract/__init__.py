"""Kind `extract`: rows of a source database, copied by a watermark."""

from sqlkit.tasks.extract.task import ExtractTask

__all__ = ["ExtractTask"]
