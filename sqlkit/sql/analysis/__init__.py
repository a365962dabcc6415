"""Inspect a parsed query without running it: what it reads, and whether it is safe to rerun or to batch."""
