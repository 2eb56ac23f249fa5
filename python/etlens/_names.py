"""What to say when a user gives a name that does not exist."""

from collections.abc import Collection

from etlens import _native


def offer_of_names(given: str, names: Collection[str]) -> str:
    """The closest name, if one is close, and then all of them."""
    return f"{_native.did_you_mean(str(given), [*names])}Choose one of: {', '.join(names)}."
