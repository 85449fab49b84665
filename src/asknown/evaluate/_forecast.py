"""A forecast of several steps, in which each prediction becomes lag 1 of the next."""

from typing import Any

import numpy as np
import pandas as pd

from asknown._extras import require
from asknown._model.expr import Expr
from asknown._query.fetch.axis import Periods
from asknown._query.values import NUMERIC, time_type, to_pandas
from asknown._series import binder_of, expression_of, periods_of
from asknown.errors import InputError
from asknown.evaluate import _inputs
lazy from asknown.view import View


def recursive_forecast(
    view: View, expression: Expr | str, estimator: Any = None, *, lags: int, steps: int
) -> pd.Series:
    """Forecasts the periods after a series' newest, feeding each prediction back in as lag 1.

    Args:
        view: The vintage to fit on.
        expression: One series of numbers on a calendar.
        estimator: A regressor, of which a copy is fitted on `lag_1`, `lag_2` and so on. The default is least
            squares.
        lags: How many lags to use.
        steps: How many periods to forecast.

    Examples:
        >>> ak.evaluate.recursive_forecast(store.as_of("2008-12-31"), growth, lags=3, steps=2).round(2)
        observed_at
        2008-10-01    0.08
        2009-01-01    0.15
        Name: forecast, dtype: float64
    """
    series = expression_of(expression)
    names = [f"lag_{k}" for k in range(1, _inputs.count(lags, "lags", 1000) + 1)]
    known = view.read({"value": series} | {name: series.lag(k) for k, name in enumerate(names, 1)})
    bound = binder_of(view).series(series.node)
    has_keys = any(source.free_keys for source in bound.sources)
    if has_keys or bound.type not in NUMERIC or not isinstance(bound.axis, Periods):
        raise InputError(
            f"{series} is not one series of numbers on a calendar, so it has no next period. "
            "Fix its keys with .where(), and give its dataset a frequency such as 'M'."
        )
    known = known.set_index("observed_at").astype(float).dropna(subset="value")
    complete = known.dropna()
    if len(complete) <= lags or known.iloc[-1, :lags].isna().any():
        raise InputError(
            f"{series} has {len(complete):,} periods with all {lags} lags in this view. The fit needs more than "
            f"{lags}, and the forecast needs the newest {lags} without a gap. Use fewer lags or a later cutoff."
        )
    if estimator is None:
        estimator = require("sklearn.linear_model", extra="evaluate").LinearRegression()
    model = require("sklearn.base", extra="evaluate").clone(estimator).fit(complete[names], complete["value"])

    path = known.iloc[-1, :lags].tolist()[::-1]
    for _ in range(_inputs.count(steps, "steps", 100_000)):
        path.append(float(model.predict(pd.DataFrame([path[: -lags - 1 : -1]], columns=names))[0]))
    calendar = bound.axis.calendar
    last = periods_of(known.index[-1:], calendar)
    shown = calendar.shown(last + np.arange(1, steps + 1))
    index = pd.Index(
        to_pandas(shown, time_type("instant" if calendar.stamped else "day")), name="observed_at"
    )
    return pd.Series(path[lags:], index, name="forecast")
