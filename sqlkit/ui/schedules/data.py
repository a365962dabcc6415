"""The Schedules page's query, and the texts that describe a schedule and a firing."""

from contextlib import suppress

from sqlkit.api import Workspace
from sqlkit.errors import Error, InputError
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
        parts.append("alert on failure")
    if upcoming.late_after_minutes:
        parts.append(f"late after {upcoming.late_after_minutes:,} min")
    return ", ".join(parts)


def describe_outcome(firing: Firing) -> str:
    catch_up = f"Catches up on {firing.times:,} firings." if firing.times > 1 else ""
    webhook = f"Alert: {firing.webhook}." if firing.webhook else ""
    late = f"At its deadline: {firing.late}" if firing.late else ""
    return " ".join(filter(None, [catch_up, firing.message, webhook, late]))


def send_test_alert(workspace: Workspace, task: str) -> str:
    """Return where the test arrived. Raise an error unless it arrived everywhere."""
    results = workspace.test_alert(task)
    if all(row["delivered"] for row in results):
        return f"Test alert delivered: {', '.join(row['service'] for row in results)}."
    lines = (f"{row['service']}: {'delivered' if row['delivered'] else row['result']}." for row in results)
    raise Error(f"A test alert did not arrive. {' '.join(lines)}")
