"""Sensitive columns: which they are, and how their values are kept from viewers."""
