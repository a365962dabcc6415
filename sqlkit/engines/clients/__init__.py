"""Clients for cluster servers: they send a statement, wait for it, fetch its rows, and explain failures."""
