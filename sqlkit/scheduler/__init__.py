"""Fire tasks by the `[schedule]` of their files."""

from sqlkit.scheduler.listing import Upcoming, firings, schedules, set_paused, upcoming
from sqlkit.scheduler.scheduler import Scheduler
from sqlkit.scheduler.service import Service, scheduled_connections
from sqlkit.scheduler.store import Firing

__all__ = [
    "Firing",
    "Scheduler",
    "Service",
    "Upcoming",
    "firings",
    "scheduled_connections",
    "schedules",
    "set_paused",
    "upcoming",
]
