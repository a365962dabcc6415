"""What a shell script has done so far: its variables, the files that it wrote, and its calls of Hive."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from tree_sitter import Node

from sqlkit.authoring.importing.symbols import Unknown


@dataclass(frozen=True)
class Call:
    """One call of hive, beeline or spark-sql."""

    sql: str
    variables: Mapping[str, str]
    """The values of --hivevar and --hiveconf."""
    line: int
    program: str = "hive"
    obstacle: Unknown | None = None
    """Why it is not certain that the script makes this call exactly once."""


@dataclass
class State:
    """A condition that cannot be decided is followed both ways, each on a copy."""

    variables: dict[str, str] = field(default_factory=dict)
    arrays: dict[str, list[str]] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    functions: dict[str, tuple[Node, str]] = field(default_factory=dict)
    """Each function's body, and the file that it is in."""
    arguments: list[str] | None = None
    """A function's arguments. None stands for the script's own, which are not known."""
    shifts: int = 0
    calls: list[Call] = field(default_factory=list)
    programs: list[str] = field(default_factory=list)
    """The other programs that the script runs, which may read or write data too."""
    obstacle: Unknown | None = None

    def copy(self) -> "State":
        parts = {name: part.copy() for name, part in vars(self).items() if isinstance(part, dict | list)}
        return replace(self, **parts)  # type: ignore[arg-type]
