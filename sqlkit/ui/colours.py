"""The colours of the app. Each has one meaning on every page, and is legible in the light and dark themes."""

MAIN = "#5b67df"
GOOD = "#1f9d6b"
CAUTION = "#d98e04"
BAD = "#dc4b4b"
NEUTRAL = "#8b93a7"
# For the series of a chart. None of them looks like GOOD, CAUTION or BAD.
SERIES = ("#5b67df", "#2aa7d6", "#a371e0", "#e57fb3", "#27548a", "#6cc5c0", "#b08968", "#9fb4f5")

BY_STATUS = {
    "done": GOOD,
    "preview": MAIN,
    "running": MAIN,
    "waiting": SERIES[1],
    "failed": BAD,
    "blocked": BAD,
    "unknown": CAUTION,
    "cancelled": CAUTION,
    "stale": CAUTION,
    "missing": NEUTRAL,
}
# A state is never shown by its colour alone.
STATE_SYMBOLS = {"done": "✓", "missing": "○", "stale": "▲", "failed": "✕", "running": "▶", "waiting": "◔"}


def tint(colour: str, opacity: float = 0.18) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red}, {green}, {blue}, {opacity})"
