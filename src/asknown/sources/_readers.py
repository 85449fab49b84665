"""The named readers. `ingest` recognises each layout unasked; a reader is for giving options."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Unpack

from asknown._model.batch import Batch, Request, Source
from asknown.errors import InputError
from asknown.sources import (
    _alfred,
    _dumps,
    _epidata,
    _fred_csv,
    _fred_md,
    _hubverse,
    _long,
    _matrix,
    _sec,
    _sec_quarters,
)
from asknown.sources._files import open_sheets
from asknown.sources._options import Options, checked, require_choice
from asknown.sources._recognise import reader
from asknown.sources._sheet import Sheet

if TYPE_CHECKING:
    from asknown._model.expr import Expr


def file(source: Any, **options: Unpack[Options]) -> Source:
    """Any layout that `ingest` recognises, with options for how its cells are spelt."""
    return reader(source, options)


def table(source: Any, **options: Unpack[Options]) -> Source:
    """A long table of your own, even if its columns look like a publisher's."""
    return reader(source, options, _long.read)


def dumps(source: Any, *, whole: bool = True, **options: Unpack[Options]) -> Source:
    """Copies of a table, each released on the date in its name or its folder's.

    What a copy lacks is withdrawn. With `whole=False` the files hold only new and changed rows.
    """
    return reader(source, options, partial(_dumps.read, whole=whole))


def alfred(
    source: Any,
    *,
    first_releases: bool | None = None,
    blanks: _matrix.Blanks | None = None,
    **options: Unpack[Options],
) -> Source:
    """Any of ALFRED's four downloads, `alfredgraph.csv`, or a saved reply of the FRED API.

    `first_releases` says that a long form holds first releases only, so that its ends withdraw nothing.
    `blanks` is as for `vintage_matrix`.
    """
    require_choice("blanks", blanks, (None, "absent", "unchanged"))

    def layout(sheet: Sheet) -> Batch:
        if _matrix.recognises(sheet):
            return _matrix.read(sheet, blanks=blanks)
        return _alfred.read(sheet, first_releases=first_releases)

    return reader(source, options, layout)


def fred_csv(source: Any, **options: Unpack[Options]) -> Source:
    """FRED's plain CSV or workbook. It has no release dates, so `ingest` needs `released_at=` or `delay=`."""
    return reader(source, options, _fred_csv.read)


def vintage_matrix(
    source: Any,
    *,
    blanks: _matrix.Blanks | None = None,
    vintages: _matrix.Axis | None = None,
    day: int | None = None,
    dates: Mapping[str, Any] | None = None,
    **options: Unpack[Options],
) -> Source:
    """A revision triangle whose headers are dates, months or quarters.

    `blanks` says whether an empty cell is `"absent"` from that vintage or `"unchanged"` in it, and `vintages`
    whether they are the `"columns"` or the `"rows"`. A vintage known only by its month is dated that month's
    last day, or its `day`; `dates` maps a header to its true release.
    """
    require_choice("blanks", blanks, (None, "absent", "unchanged"))
    require_choice("vintages", vintages, (None, "columns", "rows"))
    layout = partial(_matrix.read, blanks=blanks, vintages=vintages, day=day, dates=dates)
    return reader(source, options, layout)


def philadelphia_fed(
    source: Any, *, day: int | None = None, dates: Mapping[str, Any] | None = None, **options: Unpack[Options]
) -> Source:
    """A workbook of the Real-Time Data Set for Macroeconomists.

    A vintage is dated the last day of its month (the middle month, if quarterly), or that month's `day`.
    `dates` maps a header, or a name such as `2008-12` or `2008Q4`, to its true release.
    """
    return vintage_matrix(source, blanks="absent", vintages="columns", day=day, dates=dates, **options)


def fred_md(source: Any, **options: Unpack[Options]) -> Source:
    """FRED-MD or FRED-QD. A file is dated the last day of the month in its name, or by `released_at=`."""
    return reader(source, options, _fred_md.read)


def fred_md_transforms(path: Any, dataset: str, **options: Unpack[Options]) -> dict[str, Expr]:
    """Each series' transformation code in one FRED-MD or FRED-QD file, as an expression on `dataset`."""
    sheets = open_sheets(path, Sheet(Request(), checked(options)))
    sheet = next(sheets)
    if next(sheets, None) is not None:
        raise InputError(f"{path} is several files, and the codes change between vintages. Name one file.")
    return _fred_md.transforms(sheet, dataset)


def hubverse(source: Any, *, lag_days: int | None = None, **options: Unpack[Options]) -> Source:
    """A forecast hub's target time series, keyed by its task ids and dated by `as_of`.

    Where an `as_of` is just the newest period held, `lag_days` says how much later it was released.
    """
    if lag_days is not None and lag_days not in range(366):
        raise InputError(f"lag_days={lag_days!r} is not a whole number of days from 0 to 365. Give one.")
    return reader(source, options, partial(_hubverse.read, lag_days=lag_days))


def epidata(source: Any, **options: Unpack[Options]) -> Source:
    """A Delphi Epidata table with an `issue` column, by day or by MMWR week."""
    return reader(source, options, _epidata.read)


def sec_facts(source: Any, *, tags: Collection[str] | None = None, **options: Unpack[Options]) -> Source:
    """SEC companyfacts, keyed by `cik`, `taxonomy`, `tag`, `unit` and `span`. `tags` keeps only those."""
    return reader(source, options, partial(_sec.read, tags=tags))


def sec_quarters(source: Any, *, tags: Collection[str] | None = None, **options: Unpack[Options]) -> Source:
    """SEC companyfacts by quarter, keyed by `cik`, `taxonomy`, `tag` and `unit`, so that lags count quarters.

    A flow is as reported or, for money, the year to date less the year to the quarter before.
    """
    return reader(source, options, partial(_sec_quarters.read, tags=tags))
