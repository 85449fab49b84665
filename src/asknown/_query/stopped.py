"""The entities of a dataset that have stopped, and the refusal to treat them as if they had not."""

from collections.abc import Sequence
from datetime import timedelta

import numpy as np
import pyarrow as pa

from asknown._query.fetch import tables
from asknown._query.fetch.cells import UNOBSERVED, Cells
from asknown._query.fetch.cursor import Cursor
from asknown._query.fetch.scan import Scan
from asknown._query.fetch.silences import in_silence, usual_silence, widest_extent
from asknown._query.fetch.survey import Extent, Survey
from asknown._query.values import Columns, Typed, to_table
from asknown._time.duration import Duration, duration
from asknown._time.times import Array, Times
from asknown.errors import InputError

FOREVER = "forever"
_LAST = "observed_at"


def age_limit(max_age: str | timedelta | None) -> Duration | None:
    """What the user gave as `max_age=`, which sets no limit if it is "forever"."""
    return None if max_age is None or max_age == FOREVER else duration(max_age, "max_age")


def refuse_stopped(scan: Scan, time: int, keys: Sequence[str], until: Times | None, what: str) -> None:
    """Refuses if, as of this release time, some value of these keys stands only for entities that stopped.

    With `until`, only those that had stopped by then matter. `what` names the call that needs `max_age=`.
    """
    if len(found := find(scan, time, keys, until)):
        dataset, survey, example = scan.dataset, Survey(scan.dataset), found[:1].to_pylist()[0]
        raise InputError(
            f"{len(found):,} entities of {dataset.name!r} have stopped reporting, such as {example}, and {what} "
            f"would count them as if they went on. Add max_age={usual_silence(survey, None, time, periods=1)!r} to "
            f"keep only those whose newest period ended at most that long before, or max_age={FOREVER!r} to keep "
            "them all."
        )


def last_periods(stated: Cells, entity: Array, time: int, extent: Extent) -> tuple[Array, Array]:
    """Each of these entities' newest period at this release time, and whether the entity has stopped."""
    cells = stated.outcomes
    cursor = Cursor(cells, lambda: entity, lambda: np.full(len(entity), time))
    last = cells.period_of(cursor.newest(None, np.full(len(entity), UNOBSERVED // 2)))
    newest = extent.periods[-1:] if cells.dataset.spec.is_calendar and len(extent.periods) else UNOBSERVED
    period = np.broadcast_to(newest, len(entity))
    return last, (last < period) & in_silence(cursor, None, period, time, extent)


def find(scan: Scan, time: int, keys: Sequence[str], until: Times | None) -> pa.Table:
    """The values of these keys that stand only for entities that stopped. Clean data is cleared in one scan."""
    dataset = scan.dataset
    if not keys or dataset.spec.frequency in ("records", "events"):
        return pa.table({})
    if not len(_stopped(scan, time, keys, until, widest_extent(dataset, time))):
        return pa.table({})
    return _stopped(scan, time, keys, until, Survey(dataset).extent(None, time)).select(list(keys))


def _stopped(scan: Scan, time: int, keys: Sequence[str], until: Times | None, extent: Extent) -> pa.Table:
    spec = scan.dataset.spec

    def read(stated: Cells) -> Columns:
        entity = scan.selects_entities(stated, np.flatnonzero(tables.first_valued(stated) <= time))
        last, silent = last_periods(stated, entity, time, extent)
        return tables.keys_of(stated, entity) | {_LAST: Typed(np.where(silent, last, UNOBSERVED), "key")}

    groups = to_table(tables.stack(scan.map(read))).group_by(list(keys), use_threads=False)
    found = groups.aggregate([(_LAST, "max")])
    limit = UNOBSERVED if until is None else spec.calendar.period_holding(until).max(initial=-UNOBSERVED)
    return found.filter(found[f"{_LAST}_max"].to_numpy() < limit)
