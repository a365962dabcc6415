"""Kind `zipper`: a key's versions are a function of its change rows, and of any adopted versions."""

from sqlkit.tasks.zipper.task import ZipperTask

__all__ = ["ZipperTask"]
