"""Slow, obvious models of the built-in tasks. They share no code with sqlkit."""


class Refused(Exception):
    """The run is refused or blocked, and nothing has changed."""
