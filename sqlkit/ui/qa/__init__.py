"""The parts of the Table QA page."""
