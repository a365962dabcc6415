"""The Schedules page: when each task fires, and the results of the last firings."""

from sqlkit.ui import layout
from sqlkit.ui.schedules import sections

layout.header("Schedules", "They fire while this app or sqlkit scheduler runs, and catch up after downtime.")
if sections.show_schedules():
    sections.show_firings()
