"""The first half of every write: stage the new rows, keep the old ones, and count what changes."""
