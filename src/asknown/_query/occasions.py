"""The decisions that a dataset's own releases and events give rise to."""

import numpy as np

from asknown._model.nodes import Column, Elementwise, Node
from asknown._query.fetch import tables
from asknown._query.fetch.cells import Cells
from asknown._query.fetch.scan import Scan
from asknown._query.values import Columns, Typed, to_arrow
from asknown._storage.arrays import starts
from asknown._storage.columns import integers
from asknown._storage.dataset import Dataset
from asknown._storage.sorting import sort_order
from asknown._time.times import Times
from asknown.errors import InputError

OCCASIONS = ("releases", "events")
_TIME = "released_at"


def listed(scan: Scan, occasion: str, time: int) -> tuple[Times, Columns]:
    """The time and the columns of each decision that this release time can see, in order of time and keys."""
    spec = scan.dataset.spec
    if occasion == "releases":
        found = tables.releases(scan, time)
        times = spec.clock.times(integers(to_arrow(*found.pop(_TIME))))
    else:
        times, found = _events(scan, time)
    order = sort_order([times.micros], len(times))
    return times.take(order), {
        name: Typed(values.take(order), kind) for name, (values, kind) in found.items()
    }


def _events(scan: Scan, time: int) -> tuple[Times, Columns]:
    """Each event's first version, at the later of its own time and its release."""
    spec = scan.dataset.spec
    if not spec.is_events:
        raise InputError(
            f"times='events' is for an event log, and {scan.dataset.name!r} is not one. Use times='releases'."
        )
    by_day = spec.clock.by_day and not spec.calendar.stamped

    def read(cells: Cells) -> Columns:
        rows = scan.selects(cells, np.flatnonzero(cells.has_value(None)[:-1] & (cells.release <= time)))
        rows = rows[starts([cells.cell_of_row[rows]], len(rows))]
        released, happened = cells.release[rows], cells.observed_of_row[rows]
        if not by_day:
            released = spec.clock.instant(released)
            happened = spec.calendar.utc(spec.calendar.start(spec.calendar.period_of(happened)))
        return (
            tables.names(cells, rows)
            | tables.values(cells, rows, tables.shown(scan))
            | {_TIME: Typed(np.maximum(released, happened), "key")}
        )

    found = tables.stack(scan.map(read))
    decided = found.pop(_TIME).values
    return Times.of_days(decided) if by_day else Times("zoned", decided), found


def check_condition(condition: Node, log: Dataset) -> None:
    """Refuses a bare column of the log. That is the entity's newest event, which a late one is not."""
    if isinstance(condition, Column):
        name, _, column = condition.name.partition(".")
        if name.lower() == log.name.lower() and (column := column or log.manifest.sole_column or ""):
            raise InputError(
                f"In where=, {condition} would be each entity's newest event, which need not be the one that is "
                f"decided on. Write ak.given({column!r}) for that event's own value, or add .latest()."
            )
    elif isinstance(condition, Elementwise):
        for operand in condition.operands:
            check_condition(operand, log)
