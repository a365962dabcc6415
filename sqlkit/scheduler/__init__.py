"""Run tasks at the times that the `[schedule]` in their task.toml gives, or all by that of sqlkit.toml.

A *firing* is one due time of a schedule. `timetable.py` works out the firings, `store.py` records them,
`scheduler.py` starts their runs, and `service.py` keeps it going on a thread. `alerts/` reports the
firings that fail, and those that `lateness.py` finds late.
"""

from sqlkit.scheduler.scheduler import Scheduler
from sqlkit.scheduler.service import SchedulerService, scheduled_connections
from sqlkit.scheduler.store import Firing
from sqlkit.scheduler.timetable import (
    UpcomingFiring,
    firings,
    pause_everywhere,
    record_task_names,
    schedules,
    set_paused,
    upcoming,
)

__all__ = [
    "Firing",
    "Scheduler",
    "SchedulerService",
    "UpcomingFiring",
    "firings",
    "pause_everywhere",
    "record_task_names",
    "scheduled_connections",
    "schedules",
    "set_paused",
    "upcoming",
]
