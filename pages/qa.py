"""Any table as it stands: what is wrong with it, its columns, its rules, and its sign-off."""

from sqlkit.ui import choices
from sqlkit.ui.qa import choosing, columns, findings, heat_map, rules, signing

TABS = {
    "findings": ("Findings", findings.show),
    "columns": ("Columns", columns.show),
    "heat": ("Heat map", heat_map.show),
    "rules": ("Rules", rules.show),
    "sign": ("Sign off", signing.show),
}

subject = choosing.choose()
signing.banner(subject)
view, tab = choices.tabs("view", {name: label for name, (label, _) in TABS.items()})
with tab:
    TABS[view][1](subject)
