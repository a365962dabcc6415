"""The Diff page."""
