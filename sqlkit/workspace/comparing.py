"""The verbs that compare tables."""

from sqlkit.workspace.base import Base


class Comparing(Base):
    pass
