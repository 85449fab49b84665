"""An expression as the reports, pictures and forecasts take it: checked against a view, outside any query."""

import pandas as pd
import pyarrow as pa

from asknown._model.expr import Expr, col, node_of
from asknown._query.bind.binder import Binder
from asknown._query.operators import binder_for
from asknown._readable import Readable
from asknown._storage.columns import integers
from asknown._time.calendar import Calendar
from asknown._time.times import Array


def expression_of(given: Expr | str) -> Expr:
    """Text names a dataset or its column."""
    return col(given) if isinstance(given, str) else Expr(node_of(given, "The expression"))


def binder_of(view: Readable) -> Binder:
    return binder_for(view._state)


def periods_of(observed_at: pd.Series | pd.Index, calendar: Calendar) -> Array:
    return calendar.period_of(integers(pa.array(observed_at).cast(calendar.arrow_type)))
