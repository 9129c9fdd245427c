"""What a stored experiment must show in every later release."""

_WORDS = ("headline", "reason", "message", "text", "closed_reason", "reading")
"""Sentences may change. The notes' order may too, so they are left out."""


def figures_of(shown, path=""):
    """Every number, label and state in a result's JSON, by its path."""
    if isinstance(shown, list):
        shown = dict(enumerate(shown))
    if not isinstance(shown, dict):
        return {path: shown}
    figures = {}
    for name, value in shown.items():
        if name not in (*_WORDS, "notes", "outlook"):
            figures |= figures_of(value, f"{path}.{name}".lstrip("."))
    return figures
