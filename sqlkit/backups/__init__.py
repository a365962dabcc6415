"""Copy a workspace into one file while it is in use, and put such a copy back."""

from sqlkit.backups.copying import back_up
from sqlkit.backups.restoring import restore

__all__ = ["back_up", "restore"]
