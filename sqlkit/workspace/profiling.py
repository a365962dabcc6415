"""The verbs that describe a table's rows."""

from sqlkit.workspace.base import Base


class Profiling(Base):
    pass
