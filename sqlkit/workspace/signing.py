"""The verbs that check a table and sign it off."""

from sqlkit.workspace.base import Base


class Signing(Base):
    pass
