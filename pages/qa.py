"""The Table QA page, for any table: its findings, its columns, its rules, and its sign-off."""

from sqlkit.ui import url_widgets
from sqlkit.ui.qa import columns, findings, heat_map, rules, selection, signoff

TABS = {
    "findings": ("Findings", findings.show),
    "columns": ("Columns", columns.show),
    "heat": ("Heat map", heat_map.show),
    "rules": ("Rules", rules.show),
    "sign": ("Sign off", signoff.show),
}

table_range = selection.choose()
signoff.show_banner(table_range)
view, tab = url_widgets.tabs("view", {name: label for name, (label, _) in TABS.items()})
with tab:
    TABS[view][1](table_range)
