"""The Import jobs page."""
