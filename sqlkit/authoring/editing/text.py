"""A task's files as pages and commands show them: without secrets, and as differences."""

import difflib
import re
from collections.abc import Mapping

from sqlkit.sql.scripts.hive_settings import without_secrets

# A webhook's URL or a password is refused in task.toml, but may be there all the same.
_SECRET_SETTING = re.compile(
    r"""(?im)(\bwebhook\w*\s*=[^#\n]*?(?=\w+://)|\b(?:password|token)\s*=\s*["']?)[^\n]+?(?=["']?\s*$)"""
)


def shown(origin: str, text: str) -> str:
    return _SECRET_SETTING.sub(r"\1***", text) if origin.endswith(".toml") else without_secrets(text)


def with_secrets(origin: str, edited: str, original: str) -> str:
    """Return a text that was edited as `shown`, with the secrets back in the lines that were left alone."""
    hidden: dict[str, list[str]] = {}
    for masked, line in zip(shown(origin, original).split("\n"), original.split("\n"), strict=False):
        if masked != line:
            hidden.setdefault(masked, []).append(line)
    return "\n".join(hidden[line].pop(0) if hidden.get(line) else line for line in edited.split("\n"))


def differences(old: Mapping[str, str | None], new: Mapping[str, str | None]) -> str:
    """Return a unified diff of the files that differ."""
    lines: list[str] = []
    for origin in sorted({*old, *new}):
        before, after = (shown(origin, side.get(origin) or "").splitlines() for side in (old, new))
        lines += difflib.unified_diff(before, after, origin, origin, lineterm="")
    return "\n".join(lines)
