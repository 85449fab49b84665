"""What the pictures share."""

from collections.abc import Iterable
from typing import Any

from asknown._extras import require

# Okabe and Ito's colours, which the colour-blind can tell apart.
BLUE, ORANGE, RED, GREEN, PINK, SKY = "#0072b2", "#e69f00", "#d55e00", "#009e73", "#cc79a7", "#56b4e9"
PALE, GREY = "#dde1e6", "#6b7280"
LINES = (BLUE, RED, GREEN, PINK, ORANGE, SKY)


def library(name: str) -> Any:
    return require(f"matplotlib.{name}", extra="plots")


def axes(ax: Any, title: str, x: str = "", y: str = "") -> Any:
    if ax is None:
        _, ax = library("pyplot").subplots(figsize=(8, 4.2), layout="constrained")
    ax.set_title(literal(title, 90), loc="left", fontsize=11)
    ax.set(xlabel=x, ylabel=y)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: object, width: int = 32) -> str:
    """A name as it was given: matplotlib would read what lies between dollars as mathematics."""
    shown = "".join(c if c.isprintable() else " " for c in str(text))
    return (shown if len(shown) <= width else shown[: width - 1] + "…").replace("$", r"\$")


def dated(axis: Any) -> None:
    dates = library("dates")
    axis.set_major_locator(locator := dates.AutoDateLocator(minticks=3, maxticks=8))
    axis.set_major_formatter(dates.ConciseDateFormatter(locator, show_offset=True))


def legend(ax: Any, handles: Iterable[Any], names: Iterable[object], corner: str | None = None) -> None:
    """In a corner, or else in a row below."""
    labels = [" " + literal(name) for name in names]  # a leading underscore would hide the entry
    place = {"loc": corner} if corner else {"loc": "upper center", "bbox_to_anchor": (0.5, -0.16), "ncols": 5}
    ax.legend(list(handles), labels, frameon=False, fontsize=9, columnspacing=1, handletextpad=0.3, **place)
