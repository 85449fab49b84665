"""Makes a source of some files and a layout."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from asknown._model.batch import Batch, Request, Source
from asknown._wording import listing
from asknown.errors import InputError
from asknown.sources._estimates import refuse_estimates_side_by_side
from asknown.sources._files import open_sheets
from asknown.sources._frames import MaySplit, never
from asknown.sources._joining import MustJoin, joined
from asknown.sources._options import Options, checked
from asknown.sources._sheet import Sheet, plain

Layout = Callable[[Sheet], Batch]


def reader(
    source: Any, options: Options, layout: Layout, may_split: MaySplit = never, must_join: MustJoin = never
) -> Source:
    checked(options)

    def read(request: Request) -> Iterator[Batch]:
        sheets = map(_spelt_as_before, open_sheets(source, Sheet(request, options), may_split))
        for sheet in joined(sheets, must_join):
            dropped = {name: column for name in request.drop if (column := sheet.find(plain(name)))}
            kept = sheet.table.drop_columns(list(set(dropped.values())))
            batch = replace(layout(replace(sheet, table=kept) if dropped else sheet), dropped=tuple(dropped))
            _require_renamed(sheet, batch)
            refuse_estimates_side_by_side(sheet, batch)
            yield batch

    def read_or_refuse(request: Request) -> Iterator[Batch]:
        try:
            yield from read(request)
        except (
            UnicodeEncodeError
        ) as error:  # from JSON's escapes, an option, or a name on disk that is not UTF-8
            raise InputError(
                f"The source has the text {error.object!r:.80}, with a lone surrogate, which is no character. "
                "Correct it."
            ) from None

    return Source(read_or_refuse)


def _spelt_as_before(sheet: Sheet) -> Sheet:
    """A column whose letter case changes between a source's files keeps its first spelling."""
    spellings = sheet.shared.setdefault("spellings", {})
    names = [
        name if name in sheet.request.rename else spellings.setdefault(name.casefold(), name)
        for name in sheet.columns
    ]
    if names == sheet.columns or len(set(names)) < len(names):
        return sheet
    return replace(sheet, table=sheet.table.rename_columns(names))


def _require_renamed(sheet: Sheet, batch: Batch) -> None:
    """Several old names may lead to one of ours, so it is ours that must turn up."""
    for name, ours in sheet.request.rename.items():
        if ours not in batch.table.column_names and not sheet.find(plain(ours)) and not batch.snapshot:
            raise sheet.refuse(
                f"rename= maps {name!r}, which is not among its columns, {listing(sheet.columns)}. "
                "Check the spelling."
            )
