"""Judging a table as it stands: its profile, its problems and its sign-off."""
