"""Columns that show that a row of ranges tells more than was known at its start."""

import re
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._time.duration import DAY
from asknown._time.parse import read_times
from asknown._time.times import Array, BadTime
from asknown.sources._options import MOST_LAG_DAYS
from asknown.sources._sheet import Cells, Sheet, plain
from asknown.sources._validity import OPEN, Validity

BOOKKEEPING = re.compile(
    r"dbt_(scd_id|updated_at|is_deleted)|_dlt_(load_)?id|_fivetran_(active|synced)"
    r"|(is_?)?(current|latest)(_?(row|record|version))?(_?(flag|ind|indicator))?"
)
"""The usual names of such columns, and of others that a tool adds for itself."""

_LOAD_TIME = re.compile(
    r"_?((etl|dwh?|row)_?)?(load|ingest|insert|record|extract|create?)(ed)?_?(at|on|date|time|timestamp|ts|dts)"
)
_FLAGS = ({"true", "false"}, {"t", "f"}, {"yes", "no"}, {"y", "n"}, {"1", "0"}, {"current", "expired"})
_ENOUGH_TO_TELL = 3
_SAMPLE = 10_000


def refuse_hindsight(sheet: Sheet, values: Mapping[str, Cells], validity: Validity) -> None:
    """A column that is rewritten when a row ends would tell, from its start, that it is going to.

    It is found by its cells, unless the user has listed the value columns.
    """
    if sheet.request.columns is not None:
        return
    ended, current = (
        np.flatnonzero(side)[:_SAMPLE] for side in (validity.ends != OPEN, validity.ends == OPEN)
    )
    for name, cells in values.items():
        if _is_flag(cells, ended, current):
            sign = "has one value in every row that has ended and another in every row that has not"
        elif _follows_ends(cells, ended, validity):
            sign = "holds about the time at which each row ended"
        else:
            continue
        raise sheet.refuse(
            f"column {name} {sign}, so it would give the ends away. Leave it out with drop=[{name!r}] or, if it "
            "never changes once a row is written, list the value columns in columns=."
        )


def refuse_back_dating(sheet: Sheet, values: Mapping[str, Cells], validity: Validity, lag_days: int) -> None:
    """A row that was loaded after the day of its start was not known at its start.

    The table's first load is exempt, since it brings the history of the time before the table was kept.
    """
    if sheet.request.versioned:
        return
    for name in filter(lambda name: _LOAD_TIME.fullmatch(plain(name)), values):
        try:
            loaded = read_times(values[name].drop_null()).micros // DAY
        except BadTime:
            continue
        rows = np.flatnonzero(values[name].is_valid())
        late = (loaded - validity.starts[rows] // DAY) * (loaded > loaded.min(initial=OPEN))
        if (days := int(late.max(initial=0))) > lag_days:
            raise sheet.refuse(
                f"{sheet.where(int(rows[late.argmax()]))} has a {name} {days:,} days after its start, so it was "
                "not known when it began. "
                + (
                    f"To release every change that much later: ak.sources.scd2(source, lag_days={days}). "
                    * (days <= MOST_LAG_DAYS)
                )
                + f"If the rows were known at their starts all the same, pass drop=[{name!r}]."
            )


def _is_flag(cells: Cells, *sides: Array) -> bool:
    if min(map(len, sides)) < _ENOUGH_TO_TELL or pa.types.is_nested(cells.type):
        return False
    found = [pc.unique(cells.take(side)) for side in sides]
    return (
        all(len(each) == 1 for each in found) and {str(each[0].as_py()).lower() for each in found} in _FLAGS
    )


def _follows_ends(cells: Cells, ended: Array, validity: Validity) -> bool:
    """The job that closes a row stamps it within a day or so, whatever the zones of the two columns."""
    ended = ended[validity.ends[ended] - validity.starts[ended] > 4 * DAY]
    if len(ended) < _ENOUGH_TO_TELL or not pa.types.is_temporal(cells.type):
        return False
    try:
        stamps = read_times(cells.take(ended)).micros
    except BadTime:
        return False
    return bool((np.abs(stamps - validity.ends[ended]) < 2 * DAY).all())
