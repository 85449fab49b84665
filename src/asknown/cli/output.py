"""Tables on a terminal, CSV or JSON for pipes, and everything else on standard error."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from asknown.cli.arguments import Format

if TYPE_CHECKING:
    import pandas as pd

_SHOWN_ROWS = 40
_ESCAPES = {code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) != "\n"}


def show(frame: "pd.DataFrame", form: Format | None) -> None:
    if form == Format.table or (form is None and sys.stdout.isatty()):
        show_table(frame, None if form else _SHOWN_ROWS)
    else:
        import pyarrow as pa

        from asknown._text import write_csv, write_json

        columns = [pa.array(column, from_pandas=True) for _, column in _spelt(frame).items()]
        (write_json if form == Format.json else write_csv)(
            pa.table(columns, list(map(str, frame.columns))), sys.stdout
        )


def show_json(value: Any) -> None:
    print(json.dumps(value, default=_iso, ensure_ascii=False))


def show_table(frame: "pd.DataFrame", most: int | None = None) -> None:
    """With its middle left out, if it has more than `most` rows."""
    import pandas as pd
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    total, half = len(frame), (most or 0) // 2
    is_cut = most is not None and total > most
    frame = _spelt(pd.concat([frame.head(half), frame.tail(half)]) if is_cut else frame)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, column in frame.items():
        justify: Any = "right" if pd.api.types.is_numeric_dtype(column) else "left"
        table.add_column(Text(harmless(str(name))), justify=justify, overflow="fold")
    for place, row in enumerate(frame.astype(object).where(frame.notna(), None).itertuples(index=False)):
        if is_cut and place == half:
            table.add_row("...")
        table.add_row(*(Text("null", "dim") if cell is None else Text(_cell(cell)) for cell in row))
    Console().print(table)
    if is_cut:
        print(f"{most} of {total:,} rows. For all, add --format csv or --format table.")


def harmless(text: str) -> str:
    """With control characters spelt out, so that data cannot drive the terminal."""
    return text.translate(_ESCAPES)


def complain(kind: str, message: str) -> None:
    print(f"{kind}: {harmless(message)}", file=sys.stderr)


@contextmanager
def progress(doing: str) -> Iterator[None]:
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        bar.add_task(harmless(doing), total=None)
        yield


def _cell(value: Any) -> str:
    return f"{value:.10g}" if isinstance(value, float) else harmless(str(value))


def _iso(value: Any) -> Any:
    if hasattr(value, "isoformat"):
        return value.isoformat().removesuffix("T00:00:00")
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _spelt(frame: "pd.DataFrame") -> "pd.DataFrame":
    """With times as ISO text, and whatever else a file cannot hold as text."""
    import pandas as pd

    spelt = frame.copy(deep=False)
    for place, (_, column) in enumerate(frame.items()):
        if column.dtype.kind in "Mm" or (
            column.dtype == object and pd.api.types.infer_dtype(column) != "string"
        ):
            codes, distinct = pd.factorize(column if column.dtype != object else column.map(str, "ignore"))
            has_time = isinstance(distinct, pd.DatetimeIndex) and not distinct.is_normalized
            texts = [value.isoformat() if has_time else _iso(value) for value in distinct]
            spelt.isetitem(place, pd.array(texts, "string").take(codes, allow_fill=True))
    return spelt
