"""Delphi Epidata's tables with an `issue` column: covidcast, fluview and their kin."""

from functools import partial
from typing import Any, Unpack

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._model.batch import Batch, Source
from asknown.sources import _epidata_v5
from asknown.sources._cells import text
from asknown.sources._dates import days
from asknown.sources._long import keys_and_values
from asknown.sources._numbers import floats, without_missing
from asknown.sources._options import Options, check_lag
from asknown.sources._reader import reader
from asknown.sources._sheet import Sheet, first_true, plain

_PERIODS = ("time_value", "epiweek", "date")
_KEYS = ("source", "data_source", "signal", "geo_type", "geo_value", "region", "location", "state")
_BOOKKEEPING = ("issue", "release_date", "lag", "time_type", "direction")
_DELETED = 4
_WEEK = np.timedelta64(7, "D")


def epidata(source: Any, *, lag_days: int | None = None, **options: Unpack[Options]) -> Source:
    r"""Reads a table of Delphi Epidata: from the V5 API, an older endpoint, or an epiprocess archive.

    Args:
        source: A path, a glob, a folder, a list of those, or a table.
        lag_days: Where a fluview issue has no `release_date`, how many days after its week it came out.
        **options: How the cells are spelt, as for `file`.

    Examples:
        >>> from pathlib import Path
        >>> import asknown as ak
        >>> _ = Path("flu.csv").write_text("region,epiweek,issue,wili\nnat,202001,202001,5.9\n")
        >>> store = ak.Store("example.store")
        >>> _ = store.ingest("flu", ak.sources.epidata("flu.csv", lag_days=6))
        >>> store.as_of().history("flu")[["observed_at", "released_at"]].astype(str).values.tolist()
        [['2020-01-04', '2020-01-10']]
    """
    check_lag(lag_days)
    return reader(source, options, partial(read, lag_days=lag_days), must_join=must_join)


def recognises(sheet: Sheet) -> bool:
    if "result" in sheet.envelope or _epidata_v5.recognises(sheet):
        return True
    dated = sheet.find("time_value", "epiweek") or (sheet.find("date") and sheet.find("state"))
    return bool(dated and sheet.find("issue") and not sheet.find("released_at"))


def must_join(sheet: Sheet) -> bool:
    """An issue that came out late must give way to a newer one, in whichever file."""
    return bool(sheet.find("release_date")) and sheet.envelope.get("result", 1) in (1, "1")


def read(sheet: Sheet, *, lag_days: int | None = None) -> Batch:
    if (result := sheet.envelope.get("result", 1)) not in (1, "1"):
        problem = {2: "was truncated", -2: "holds no rows"}.get(result, "is an error")
        raise sheet.refuse(f"the reply {problem} (result {result}). Ask Epidata again, for another range.")
    if _epidata_v5.recognises(sheet):
        return _epidata_v5.read(sheet)
    sheet = sheet.with_plain_names()
    period = sheet.require(*_PERIODS)
    weekly = _is_weekly(sheet, period)
    issued = _last_days(sheet, sheet.require("issue"), weekly)
    released, assumptions = _releases(sheet, issued, weekly, lag_days)

    keys = sheet.request.keys
    if keys is None:
        keys = tuple(sheet.our_name(column) for column in sheet.columns if plain(column) in _KEYS)
    skip = [c for c in sheet.columns if plain(c) in _BOOKKEEPING or plain(c).startswith("missing_")]
    columns = keys_and_values(sheet, skip=(period, *skip), keys=keys)
    if missing := sheet.find("missing_value"):
        deleted = pc.equal(floats(sheet, missing), _DELETED).fill_null(False)
        columns |= {n: pc.if_else(deleted, None, cells) for n, cells in columns.items() if n not in keys}
    columns |= {"observed_at": pa.array(_last_days(sheet, period, weekly)), "released_at": pa.array(released)}

    if sheet.find("release_date"):
        cell = [name for name in (*keys, "observed_at") if name in columns]
        newest = _newest_at_release(pa.table(columns).select(cell), issued, released)
        sheet, columns = sheet.keep(newest), {name: cells.filter(newest) for name, cells in columns.items()}
    defaults = {"keys": keys, "frequency": "W-SAT" if weekly else "D", "timezone": _epidata_v5.ZONE}
    return sheet.batch(columns, defaults=defaults, assumptions=assumptions)


def _week_ends(epiweeks: np.ndarray) -> np.ndarray:
    """The Saturdays of MMWR weeks given as YYYYWW, or NaT. Week 1 is the one that holds January 4."""
    years, weeks = np.divmod(epiweeks, 100)
    first, next_first = (
        _saturday((year - 1970).astype("M8[Y]") + np.timedelta64(3, "D")) for year in (years, years + 1)
    )
    ends = first + (weeks - 1) * _WEEK
    return np.where((first <= ends) & (ends < next_first), ends, np.datetime64("NaT", "D"))


def _saturday(dates: np.ndarray) -> np.ndarray:
    return np.busday_offset(dates, 0, roll="forward", weekmask="Sat")


def _is_weekly(sheet: Sheet, period: str) -> bool:
    if (column := sheet.find("time_type")) is None:
        return plain(period) == "epiweek" or _are_epiweeks(sheet, period)
    kinds = pc.unique(pc.utf8_lower(text(sheet, column))).drop_null().to_pylist()
    if kinds not in (["day"], ["week"], []):
        raise sheet.refuse(
            f"its time_type is {kinds}. A dataset holds either days or weeks; split the table."
        )
    return kinds == ["week"]


def _are_epiweeks(sheet: Sheet, column: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(text(sheet, column), r"^\d{6}(\.0)?$")).as_py())


def _last_days(sheet: Sheet, column: str, weekly: bool) -> np.ndarray:
    """Delphi's clients write a week as its Sunday, which as an issue would be six days early."""
    cells = text(sheet, column)
    if not (weekly and _are_epiweeks(sheet, column)):
        dates = days(sheet.with_cells(column, cells), column)
        return _saturday(dates) if weekly else dates
    ends = _week_ends(cells.cast(pa.float64()).fill_null(200000).to_numpy().astype(int))
    if (position := first_true(pa.array(np.isnat(ends)))) is not None:
        raise sheet.bad_cell(column, position, "is no MMWR week. They run from YYYY01 to YYYY52 or YYYY53.")
    return ends


def _releases(
    sheet: Sheet, issued: np.ndarray, weekly: bool, lag_days: int | None
) -> tuple[np.ndarray, tuple[str, ...]]:
    if not sheet.find("epiweek"):
        return issued, ("An issue is known only by its week, so it is dated that week's Saturday.",) * weekly
    # Here an issue is named after the newest week that it covers, and comes out some time after.
    released = np.full(len(issued), np.datetime64("NaT", "D"))
    if column := sheet.find("release_date"):
        sheet = sheet.with_cells(column, without_missing(sheet, column))
        given = np.asarray(pc.is_valid(sheet.table[column]))
        released[given] = days(sheet.keep(given), column)
    if (usable := released > issued).all():
        return released, ()
    if lag_days is None:
        raise sheet.bad_cell(
            sheet.require("issue"),
            int(usable.argmin()),
            "has no release_date after its own week. A report is due six days later, but holidays and shutdowns "
            "delay it. Say how many days to assume: ak.sources.epidata(path, lag_days=10).",
        )
    assumption = f"An issue with no release_date after its own week is dated {lag_days} days after that week."
    return np.where(usable, released, issued + np.timedelta64(lag_days, "D")), (assumption,)


def _newest_at_release(cells: pa.Table, issued: np.ndarray, released: np.ndarray) -> np.ndarray:
    """An issue that was loaded late must not replace a newer one that was out by then."""
    frame = cells.to_pandas().assign(_issue=issued, _release=released)
    frame = frame.sort_values(["_release", "_issue"], ascending=[True, False])
    groups = frame.groupby(cells.column_names, dropna=False, observed=True)
    return groups["_issue"].cummax().sort_index().to_numpy() == issued
