"""Quality assurance of a stored table: its profile, its outliers, its audits and its sign-offs.

Start at `findings`, which runs the other modules and ranks what they report. Nothing here writes a table.
"""
