"""Names in messages: those that a user mistyped, and those that come from files."""

from collections.abc import Collection

from etlens import _native


def offer_of_names(given: str, names: Collection[str]) -> str:
    """The closest name, if one is close, and then all of them."""
    return f"{_native.did_you_mean(str(given), [*names])}Choose one of: {', '.join(names)}."


def printable(text: str) -> str:
    """Names come from files, so control characters are shown as escapes."""
    return text if text.isprintable() else repr(text)[1:-1]
