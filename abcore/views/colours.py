"""The palette. Its colours read on a light page and on a dark one."""

TONES = {
    "good": "#2b9348",
    "bad": "#e03e3e",
    "alert": "#d97706",
    "open": "#4c6ef5",
    "neutral": "#7b8494",
}
MAIN, GREY = TONES["open"], TONES["neutral"]
_SERIES = (MAIN, "#ae3ec9", "#1098ad", "#b08900", "#d6679a", "#7048e8", "#8d6e63", "#5c940d")
"""Green and red are kept for good and bad."""


def colour(index: int) -> str:
    return _SERIES[index % len(_SERIES)]


def faded(hex_colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(hex_colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"
