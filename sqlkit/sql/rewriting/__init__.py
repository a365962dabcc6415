"""Rewrite a parsed query, first to read the right tables and then for the engine that runs it."""
