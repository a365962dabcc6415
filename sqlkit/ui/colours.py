"""What each colour means, on every page. All are legible on the light and the dark theme."""

MAIN = "#5b67df"
GOOD = "#1f9d6b"
CAUTION = "#d98e04"
BAD = "#dc4b4b"
NEUTRAL = "#8b93a7"
# For members of a dimension; none could be taken for the three above.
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
# So that a colour never carries a state alone.
STATE_SYMBOLS = {"done": "✓", "missing": "○", "stale": "▲", "failed": "✕", "running": "▶", "waiting": "◔"}
BY_EFFECT = {"Adds": GOOD, "Opens": GOOD, "Removes": BAD}


def tint(colour: str, opacity: float = 0.18) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red}, {green}, {blue}, {opacity})"
