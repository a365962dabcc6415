"""Copy a workspace, and put it back. `sqlkit.restore` does so where there is none that can be opened."""

from os import PathLike
from pathlib import Path

from sqlkit.workspace.base import Base


class Copying(Base):
    def backup(self, file: str | PathLike[str]) -> list[str]:
        """Copy the workspace into a new file. Gives the links and other files that it leaves out."""
        from sqlkit.admin.backup import back_up

        self.project().require_operator()
        return back_up(self.root, Path(file).expanduser())

    def restore(self, file: str | PathLike[str]) -> Path | None:
        """Put a backup in the workspace's place. Gives the folder with what it replaced."""
        from sqlkit.admin.restore import restore

        self.project().require_operator()
        return restore(Path(file).expanduser(), self.root)
