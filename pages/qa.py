"""Any table as it stands: what is wrong with it, its columns, and its columns by partition."""

from sqlkit.ui import choices
from sqlkit.ui.qa import choosing, columns, findings, heat_map

subject = choosing.choose()
views = {"findings": "Findings", "columns": "Columns", "heat": "Heat map"}
view, tab = choices.tabs("view", views)
with tab:
    {"findings": findings, "columns": columns, "heat": heat_map}[view].show(subject)
