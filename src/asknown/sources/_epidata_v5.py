"""Files of Delphi's V5 API, and the archives of its R package epiprocess. Both hold changes only."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._model.batch import Batch
from asknown._storage.columns import is_text
from asknown._time.duration import DAY
from asknown._time.times import Times
from asknown._time.zones import to_utc
from asknown.sources._cells import measurements
from asknown.sources._dates import clock, times
from asknown.sources._long import keys_and_values
from asknown.sources._sheet import Sheet, plain

ZONE = "America/New_York"
_VALUES = ("value", "ci_lower", "ci_upper")


def recognises(sheet: Sheet) -> bool:
    return _is_v5(sheet) or _is_epiprocess(sheet)


def read(sheet: Sheet) -> Batch:
    sheet = sheet.with_plain_names()
    is_v5 = _is_v5(sheet)
    period, release = map(
        sheet.require, ("reference_time", "report_time") if is_v5 else ("time_value", "version")
    )
    others = [column for column in sheet.columns if column not in (period, release)]
    values = [column for column in others if is_v5 and plain(column) in _VALUES]
    if (keys := sheet.request.keys) is None:
        # In V5 each source may add keys of its own, such as age_group. An archive may add any values.
        named = (c for c in others if (c not in values if is_v5 else plain(c) in ("geo_type", "geo_value")))
        keys = tuple(map(sheet.our_name, named))
    columns = {
        "observed_at": clock(sheet, period, is_period=True),
        "released_at": _report_times(sheet, release) if is_v5 else clock(sheet, release),
        **{sheet.our_name(column): measurements(sheet, column) for column in values},
        **keys_and_values(sheet, skip=(period, release, *values), keys=keys),
    }
    return sheet.batch(columns, defaults={"keys": keys} | ({"timezone": ZONE} if is_v5 else {}))


def _is_v5(sheet: Sheet) -> bool:
    return _has(sheet, "reference_time", "report_time", "value") and bool(sheet.find("geo_value", "signal"))


def _is_epiprocess(sheet: Sheet) -> bool:
    return _has(sheet, "time_value", "version", "geo_value") and not sheet.find("issue", "released_at")


def _has(sheet: Sheet, *names: str) -> bool:
    return all(map(sheet.find, names))


def _report_times(sheet: Sheet, column: str) -> pa.Array:
    """The API writes a bare day as its midnight in UTC. As an instant, that is the evening before in America."""
    if is_text(cells := sheet.table[column]):
        cells = pc.replace_substring_regex(cells.cast(pa.string()), r"^(\d{4}-\d\d-\d\d)$", r"\1T00:00:00Z")
    micros = times(sheet.with_cells(column, cells), column).micros
    is_day = micros % DAY == 0
    if is_day.all():
        return Times("date", micros).to_arrow()
    return Times("zoned", np.where(is_day, to_utc(micros + DAY, ZONE) - 1, micros)).to_arrow()
