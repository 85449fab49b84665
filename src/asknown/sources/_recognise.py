"""Which layout a sheet has, and the source that reads it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from asknown._model.batch import Batch, Request, Source
from asknown.sources import _alfred, _epidata, _fred_csv, _fred_md, _hubverse, _long, _matrix, _sec
from asknown.sources._files import open_sheets
from asknown.sources._options import Options, checked
from asknown.sources._sheet import Sheet, plain

Layout = Callable[[Sheet], Batch]


def as_source(source: Any) -> Source:
    return source if isinstance(source, Source) else reader(source, {})


def reader(source: Any, options: Options, layout: Layout | None = None) -> Source:
    """Reads every file of `source` in one layout or, with none given, each in the one that it shows."""
    checked(options)

    def read(request: Request) -> Iterator[Batch]:
        for sheet in open_sheets(source, Sheet(request, options), may_split=_rows_stand_alone):
            batch = (layout or recognise(sheet))(sheet)
            _require_renamed(sheet, batch)
            yield batch

    return Source(read)


def recognise(sheet: Sheet) -> Layout:
    if sheet.find(*_alfred.START, *_alfred.END) or "error_message" in sheet.envelope:
        return _alfred.read
    if sheet.find("sasdate"):
        return _fred_md.read
    for layout in (_sec, _epidata, _hubverse, _matrix, _fred_csv):
        if layout.recognises(sheet):
            return layout.read
    return _alfred.read if "realtime_start" in sheet.envelope else _long.read


def _require_renamed(sheet: Sheet, batch: Batch) -> None:
    """Several old names may lead to one of ours, so it is ours that must turn up."""
    for name, ours in sheet.request.rename.items():
        if ours not in batch.table.column_names and not sheet.find(plain(ours)) and not batch.snapshot:
            raise sheet.refuse(
                f"rename= maps {name!r}, which is not among its columns, {sheet.columns[:12]}. "
                "Check the spelling."
            )


def _rows_stand_alone(sheet: Sheet) -> bool:
    return recognise(sheet) in (_long.read, _alfred.read) and not sheet.find(*_alfred.END)
