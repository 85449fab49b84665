"""What FRED's long, wide and plain layouts have in common."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown.sources._sheet import Cells, Sheet

FRED_ZONE = "America/Chicago"
ALL_TIME = ("1776-07-04", "9999-12-31")


def series_columns(sheet: Sheet, series: str | None, values: Cells) -> dict[str, Any]:
    """The values under the name `value`, with the series as a key if the dataset has that key."""
    rename = sheet.request.rename
    columns = {rename.get(series or "value") or rename.get("value", "value"): values}
    if series is None:
        return columns
    if "series" in (sheet.request.keys or ()):
        return {"series": pa.repeat(series.upper(), len(values)), **columns}
    first, origin = sheet.shared.setdefault("series", (series, sheet.origin))
    if first.upper() != series.upper():
        raise sheet.refuse(
            f"it holds the series {series}, and {origin} holds {first}. "
            'Give each its own dataset, or keep them apart in one with keys=["series"].'
        )
    return columns


def fred_defaults(sheet: Sheet, periods: Cells) -> dict[str, str]:
    """FRED's zone and, for a new series of weekdays, a frequency that counts observations."""
    defaults = {"timezone": FRED_ZONE}
    if not sheet.request.types and pa.types.is_temporal(periods.type):
        days = np.unique(np.asarray(pc.unique(periods).drop_null().cast(pa.date32(), safe=False)))
        steps = np.diff(days).astype(int)
        if (steps == 1).any() and (steps > 1).any() and np.is_busday(days).all():
            defaults["frequency"] = "irregular"
    return defaults


def require_whole_reply(sheet: Sheet) -> None:
    envelope = sheet.envelope
    if "error_message" in envelope:
        raise sheet.refuse(
            f"it is an error reply from FRED (status {envelope.get('error_code')}). Fetch it again."
        )
    if "vintage_dates" in envelope:
        raise sheet.refuse("it lists vintage dates and holds no values. Fetch series/observations instead.")
    if envelope.get("count") not in (None, len(sheet.table), str(len(sheet.table))):
        raise sheet.refuse(
            f"it is one page of a reply, with {len(sheet.table)} of {envelope['count']} rows. "
            "Fetch the whole history with ak.sources.fred(series_id)."
        )
    if envelope and not len(sheet.table):
        raise sheet.refuse("the reply holds no observations. Check the window that was asked for.")
