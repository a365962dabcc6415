"""Data checks: how they are defined, and how they are evaluated."""
