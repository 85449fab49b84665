"""Makes a source of some files and a layout."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from asknown._model.batch import Batch, Request, Source
from asknown.sources._files import open_sheets
from asknown.sources._frames import MaySplit, never
from asknown.sources._options import Options, checked
from asknown.sources._sheet import Sheet, plain

Layout = Callable[[Sheet], Batch]


def reader(source: Any, options: Options, layout: Layout, may_split: MaySplit = never) -> Source:
    checked(options)

    def read(request: Request) -> Iterator[Batch]:
        for sheet in open_sheets(source, Sheet(request, options), may_split):
            dropped = {name: column for name in request.drop if (column := sheet.find(plain(name)))}
            kept = sheet.table.drop_columns(list(set(dropped.values())))
            batch = replace(layout(replace(sheet, table=kept) if dropped else sheet), dropped=tuple(dropped))
            _require_renamed(sheet, batch)
            yield batch

    return Source(read)


def _require_renamed(sheet: Sheet, batch: Batch) -> None:
    """Several old names may lead to one of ours, so it is ours that must turn up."""
    for name, ours in sheet.request.rename.items():
        if ours not in batch.table.column_names and not sheet.find(plain(ours)) and not batch.snapshot:
            raise sheet.refuse(
                f"rename= maps {name!r}, which is not among its columns, {sheet.columns[:12]}. "
                "Check the spelling."
            )
