"""Parts of messages."""

from collections.abc import Iterable


def listing(names: Iterable[object], most: int = 12) -> str:
    """The names, quoted, with a count of those that did not fit."""
    shown = [repr(name) for name in names]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return (", ".join(shown[:most]) or "none") + rest
