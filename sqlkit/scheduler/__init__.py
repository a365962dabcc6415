"""Fire tasks by the `[schedule]` of their files."""

from sqlkit.scheduler.listing import UpcomingFiring, firings, schedules, set_paused, upcoming
from sqlkit.scheduler.scheduler import Scheduler
from sqlkit.scheduler.service import SchedulerService, scheduled_connections
from sqlkit.scheduler.store import Firing

__all__ = [
    "Firing",
    "Scheduler",
    "SchedulerService",
    "UpcomingFiring",
    "firings",
    "scheduled_connections",
    "schedules",
    "set_paused",
    "upcoming",
]
