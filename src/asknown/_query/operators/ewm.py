"""An exponentially weighted statistic of everything so far."""

import math
from dataclasses import replace

from asknown._model.nodes import Call
from asknown._query.bind.binder import Binder, require_dates
from asknown._query.evaluate.events import EventWindow
from asknown._query.evaluate.series import Series
from asknown._query.evaluate.windows import Fading
from asknown._query.operators import expanding
from asknown._time.duration import Duration
from asknown.errors import InputError

_FASTEST = 2000  # So many halvings leave nothing of any float.


def bind(
    binder: Binder,
    node: Call,
    span: float | None,
    half_life: float | Duration | None,
    alpha: float | None,
    min_periods: int | None,
    closed: str | None,
) -> Series | EventWindow:
    unweighted = expanding.bind(binder, node, min_periods, closed)
    if isinstance(unweighted, EventWindow):
        if not isinstance(half_life, Duration):
            raise InputError(
                f"{node} counts periods, and an event log has none. Give a duration, as in .ewm(half_life='7d')."
            )
        return replace(unweighted, half_life=half_life)
    assert isinstance(unweighted, expanding.Expanding)
    if isinstance(half_life, Duration):
        require_dates(node, unweighted)
        return replace(unweighted, fading=Fading(1 / half_life.micros, by_time=True))
    share = 2 / (span + 1) if span else alpha or 1
    rate = 1 / half_life if half_life else -math.log1p(-share) / math.log(2) if share < 1 else _FASTEST
    return replace(unweighted, fading=Fading(min(rate, _FASTEST), by_time=False))
