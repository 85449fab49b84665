"""Pieces of HTML for notebooks and reports. Every piece escapes the text that it is given."""

from collections.abc import Iterable
from html import escape
from typing import Any

import pandas as pd

# Keeps notebooks from typesetting what lies between dollars.
_AS_TEXT = 'class="tex2jax_ignore mathjax_ignore"'


class ShownAsText:
    """A notebook shows such an object as `print` does, and not as a list of its fields."""

    def _repr_html_(self) -> str:
        return f'<pre {_AS_TEXT} style="white-space:pre-wrap">{escape(str(self))}</pre>'


def heading(text: str) -> str:
    return f"<h2 {_AS_TEXT}>{escape(text)}</h2>"


def paragraph(text: str) -> str:
    return f"<p {_AS_TEXT}>{escape(text)}</p>"


def table(frame: pd.DataFrame, *, header: bool = True) -> str:
    """Without the index."""
    sides = ["right" if pd.api.types.is_numeric_dtype(column) else "left" for _, column in frame.items()]

    def row(tag: str, values: Iterable[Any]) -> str:
        cells = zip(sides, map(_text, values), strict=True)
        return (
            "<tr>" + "".join(f'<{tag} style="text-align:{s}">{escape(t)}</{tag}>' for s, t in cells) + "</tr>"
        )

    rows = [row("td", values) for values in frame.itertuples(index=False)]
    head = f"<thead>{row('th', frame.columns)}</thead>" if header else ""
    return (
        f'<div {_AS_TEXT} style="overflow-x:auto"><table>{head}<tbody>{"".join(rows)}</tbody></table></div>'
    )


def facts(named: pd.Series) -> str:
    """A table with a row for each name and its value."""
    return table(named.rename(lambda name: name.replace("_", " ")).reset_index(), header=False)


def _text(value: Any) -> str:
    if isinstance(value, list | tuple | dict):
        return ", ".join(map(str, value))
    if pd.isna(value):
        return "\N{EN DASH}"
    if isinstance(value, pd.Timestamp):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, pd.Timedelta):
        return str(value).removesuffix(" 00:00:00")
    return f"{value:.6g}" if isinstance(value, float) else str(value)
