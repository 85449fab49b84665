"""Tables on a terminal, CSV or JSON for pipes, and everything else on standard error."""

import io
import json
import sys
from dataclasses import asdict
from typing import Any

lazy import pandas as pd
lazy from rich import box
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from asknown.cli.arguments import Format
lazy from asknown._text import iso, iso_times, table_of, write_csv, write_json

_SHOWN_ROWS = 40
_ESCAPES = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) != "\n"}


def write_any_character() -> None:
    """Pipes and files get UTF-8 whatever the locale. A terminal shows a character that it lacks as an escape."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")


def show(frame: pd.DataFrame, form: Format | None) -> None:
    if form == Format.table or (form is None and sys.stdout.isatty()):
        show_table(frame, None if form else _SHOWN_ROWS)
    else:
        (write_json if form == Format.json else write_csv)(table_of(frame), sys.stdout.write)


def say(text: object) -> None:
    print(harmless(str(text)))


def show_json(value: Any) -> None:

    def plain(other: Any) -> Any:
        return other.tolist() if hasattr(other, "tolist") else iso(other)

    print(json.dumps(value, default=plain, ensure_ascii=False))


def show_report(report: Any, as_json: bool, **facts: Any) -> None:
    """A dataclass that can describe itself. `facts` go before its fields in JSON."""
    if as_json:
        show_json(facts | asdict(report))
    else:
        say(report)


def show_table(frame: pd.DataFrame, most: int | None = None) -> None:
    """With its middle left out, if it has more than `most` rows."""

    def cell(value: Any) -> Text:
        if value is None:
            return Text("null", "dim")
        return Text(f"{value:.10g}" if isinstance(value, float) else harmless(iso(value)))

    total, half = len(frame), (most or 0) // 2
    is_cut = most is not None and total > most
    frame = pd.concat([frame.head(half), frame.tail(half)]) if is_cut else frame
    table, columns = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False), []
    for name, column in frame.items():
        justify: Any = "right" if pd.api.types.is_numeric_dtype(column) else "left"
        table.add_column(Text(harmless(str(name))), justify=justify, overflow="fold")
        shown = iso_times(column) if column.dtype.kind in "Mm" else column
        columns.append(shown.astype(object).where(column.notna(), None))
    for place, row in enumerate(zip(*columns, strict=True)):
        if is_cut and place == half:
            table.add_row("...")
        table.add_row(*map(cell, row))
    Console().print(table)
    if is_cut:
        print(f"{most} of {total:,} rows. For all, add --format csv or --format table.")


def harmless(text: str) -> str:
    """With control characters spelt out, so that data cannot drive the terminal."""
    return text.translate(_ESCAPES)


def complain(kind: str, message: str) -> None:
    print(f"{kind}: {harmless(message)}", file=sys.stderr)
