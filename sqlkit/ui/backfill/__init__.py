"""The parts of the Backfill page."""
