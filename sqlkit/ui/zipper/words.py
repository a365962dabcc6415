"""The history page's words, which depend on whether its keys are people."""

from dataclasses import dataclass

from sqlkit.tasks.zipper.versioned_table import VersionedTable


@dataclass(frozen=True)
class Words:
    one: str = "One person"
    all: str = "Everyone"
    none: str = "Nobody"
    count: str = "Headcount"
    left: str = "Left"
    have_left: str = "Have left"
    with_leavers: str = "With those who have left"


def words_of(table: VersionedTable) -> Words:
    """Keys are people if `[page]` says so, or says who has left."""
    noun = table.page.noun or ("person" if table.page.left else "key")
    if noun == "person":
        return Words()
    return Words(
        f"One {noun}", f"Every {noun}", f"No {noun}", "Count", "Gone", "Gone", "With those that are gone"
    )
