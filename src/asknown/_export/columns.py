"""What the two layouts share."""

import pandas as pd
import pyarrow as pa

from asknown._storage.log import unknown
from asknown.description import Description


def value_columns(described: Description, column: str | None) -> list[str]:
    if column is None:
        return list(described.columns)
    if column not in described.columns:
        raise unknown("value column", str(column), described.columns, f"dataset {described.name!r}")
    return [column]


def clock(times: pd.Series | pd.DatetimeIndex, dating: str | None) -> pa.Array:
    return pa.array(times).cast(pa.date32() if dating == "day" else pa.timestamp("us", "UTC"))
