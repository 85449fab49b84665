"""What the layouts that hold one named series have in common."""

from __future__ import annotations

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown.sources._sheet import Cells, Sheet

FRED_ZONE = "America/Chicago"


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
