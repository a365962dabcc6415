"""The Schedules page's query, and the texts that describe a schedule and a firing."""

from contextlib import suppress

from sqlkit.api import Workspace
from sqlkit.errors import InputError
from sqlkit.scheduler import Firing, UpcomingFiring


def undone_by(workspace: Workspace, firing: Firing) -> int | None:
    """Return the id of the run that undid a firing's run, if there is one."""
    # `get_run` would also search for what prevents an undo, which is too slow to repeat every few seconds.
    with suppress(InputError):
        return workspace.ledger.get(firing.run).undone_by if firing.run else None
    return None


def describe_schedule(upcoming: UpcomingFiring) -> str:
    parts = [f"For {upcoming.rule}" if upcoming.rule else "No partitions"]
    if upcoming.downstream:
        parts.append("then what depends on it")
    if upcoming.webhook:
        parts.append("webhook on failure")
    return ", ".join(parts)


def describe_outcome(firing: Firing) -> str:
    catch_up = f"Catches up on {firing.times:,} firings." if firing.times > 1 else ""
    webhook = f"Webhook: {firing.webhook}." if firing.webhook else ""
    return " ".join(filter(None, [catch_up, firing.message, webhook]))
