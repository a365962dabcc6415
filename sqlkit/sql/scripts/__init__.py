"""Turn the text of a script into the typed statements of `statements.py`. No engine is needed."""
