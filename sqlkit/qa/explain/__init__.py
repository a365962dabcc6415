"""Explain why a figure differs from its usual value.

explainer.py asks which rows (segments.py), which table (trail.py) and which write (writes.py).
"""
