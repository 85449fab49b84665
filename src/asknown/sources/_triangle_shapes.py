"""A triangle's four shapes, long or wide and by delay or by report date, as a row for each report."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from asknown._model.batch import Batch
from asknown._storage.columns import has_value, is_text
from asknown._time.duration import DAY, duration
from asknown._time.times import Array
from asknown.sources import _cells
from asknown.sources._dates import clock, times
from asknown.sources._delays import Counting
from asknown.sources._groups import encoded, greatest
from asknown.sources._numbers import floats, numbers
from asknown.sources._sheet import PERIOD_HEADERS, Cells, Sheet, plain
from asknown.sources._vintages import looks_dated


def _spellings(*names: str) -> tuple[str, ...]:
    return (*names, *(name.replace("_", "") for name in names))


_ORIGINS = _spellings("reference_date", "accident_year", "underwriting_year", "origin_year", "origin_period")
_PERIODS = ("observed_at", *_ORIGINS, "origin", *PERIOD_HEADERS)
_REPORTS = _spellings("report_date", "valuation_date", "evaluation_date", "development_year", "calendar_year")
_DELAYS = _spellings("delay", "development_lag", "development_period", "development")
_STEPS = ("released_at", *_REPORTS, "valuation", *_DELAYS, "lag", "dev")
_DELAY_HEADER = re.compile(
    r"(?P<word>delay|dev|lag|value|d|x)?_?(?P<delay>[0-9]{1,3})(\.0)?_?(?P<unit>d|days?|w|weeks?|m|mo|months?|y|years?)?"
)
_UNITS = {"d": "1d", "w": "1w", "m": "1mo", "y": "1y"}


@dataclass(frozen=True)
class Reports:
    sheet: Sheet
    batch: Batch
    periods: Array
    released: Array
    """Like `periods`, in microseconds."""


def is_triangle(sheet: Sheet) -> bool:
    """Only by names that little else has."""
    if (
        sheet.find(*_ORIGINS, "origin")
        and sheet.find(*_DELAYS)
        and (sheet.find(*_ORIGINS) or not sheet.find("delay"))
    ):
        return True
    if sheet.find("released_at"):
        return False
    if sheet.find(*_ORIGINS) and sheet.find(*_REPORTS):
        return True
    headers = _delay_headers(sheet)
    is_named = any(
        match["word"] == "delay" or (match["word"] and match["unit"]) for match in headers.values()
    )
    return len(headers) > 2 and bool(sheet.find(*_ORIGINS, "origin") or (is_named and sheet.find(*_PERIODS)))


def reports_of(sheet: Sheet, counting: Counting) -> Reports:
    step = sheet.find(*_STEPS)
    if step is None:
        return _wide(sheet, counting)
    period = sheet.require(*_PERIODS)
    others = [
        column for column in sheet.columns if column not in (period, step) and plain(column) not in _STEPS
    ]
    keys, figures = _keys_and_figures(sheet, others)
    if not figures:
        raise sheet.refuse(
            "a triangle needs a column of numbers beside its periods and its delays or reports."
        )
    reported = has_value(figures.values(), len(sheet.table))
    if not reported.all():
        # A blank before a later report stays, as it means something else than one that is still to come.
        steps = times(sheet, step).micros if (delays := _delays(sheet, step)) is None else delays
        kept = steps <= greatest(
            np.where(reported, steps, steps.min() - 1), sheet.table.select([*keys, period])
        )
        sheet, figures = sheet.keep(kept), {name: cells.filter(kept) for name, cells in figures.items()}
    columns = {sheet.our_name(key): encoded(_cells.key(sheet, key)) for key in keys} | figures
    return _dated(sheet, period, step, columns, len(keys), counting, sheet.where)


def _wide(sheet: Sheet, counting: Counting) -> Reports:
    delays = _delay_headers(sheet)
    steps = {header: match["delay"] for header, match in delays.items()}
    steps = steps or {header: header for header in sheet.columns if looks_dated(header) or header.isdecimal()}
    others = [column for column in sheet.columns if column not in steps]
    period = sheet.find(*_PERIODS) or next(
        (c for c in others if sheet.our_name(c) not in (sheet.request.keys or ())), None
    )
    if period is None or not steps:
        raise sheet.refuse(
            "a triangle needs a column of periods and either a column named delay or report_date, or a column "
            "for each delay or report. Check the file, or name them with rename=."
        )
    if counting.unit is None and len(units := {match["unit"] for match in delays.values()} - {None}) == 1:
        counting = replace(counting, unit=duration(_UNITS[units.pop()[0]]))
    keys, undated = _keys_and_figures(sheet, [column for column in others if column != period])
    if undated:
        raise sheet.refuse(
            f"column {next(iter(undated))} holds numbers, but names no delay or report. Correct its header, "
            f"name it in keys=, or leave it out with drop={list(undated)}."
        )

    figures = [numbers(sheet, header) for header in steps]
    kind = (
        pa.int64()
        if all(pa.types.is_integer(c.type) or c.null_count == len(c) for c in figures)
        else pa.float64()
    )
    cells = pa.chunked_array(
        [chunk for each in figures for chunk in each.cast(kind, safe=False).chunks], kind
    )
    filled = np.asarray(pc.invert(pc.is_null(cells, nan_is_null=True))).reshape(len(steps), -1)
    later = np.logical_or.accumulate(filled[::-1])[::-1]
    kept = later & np.logical_or.accumulate(filled) if not delays else later
    step, row = np.nonzero(kept)

    columns = {sheet.our_name(key): encoded(_cells.key(sheet, key)).take(row) for key in keys}
    columns[sheet.request.rename.get("value", "value")] = cells.filter(kept.ravel())
    labels = pa.array(list(steps.values()))
    headers, where = list(steps), sheet.where
    if not delays:
        labels = clock(replace(sheet, table=pa.table({"header": labels}), typed=False, rows=None), "header")
    long = replace(
        sheet,
        table=pa.table(
            {
                period: clock(sheet, period).take(row),
                "header": (labels.cast(pa.int64()) if delays else labels).take(step),
            }
        ),
        rows=np.asarray(np.arange(len(sheet.table)) + 1 if sheet.rows is None else sheet.rows)[row],
        typed=True,
    )
    return _dated(
        long,
        period,
        "header",
        columns,
        len(keys),
        counting,
        lambda at: f"{where(int(row[at]))}, column {headers[step[at]]}",
    )


def _delay_headers(sheet: Sheet) -> dict[str, re.Match[str]]:
    matches = {header: _DELAY_HEADER.fullmatch(plain(header)) for header in sheet.columns}
    return dict(sorted(((h, m) for h, m in matches.items() if m), key=lambda pair: int(pair[1]["delay"])))


def _keys_and_figures(sheet: Sheet, columns: list[str]) -> tuple[list[str], dict[str, Cells]]:
    """Unless the user names the keys, they are the columns of words. A figure is a number."""
    request, keys, figures = sheet.request, [], {}
    for column in columns:
        name = sheet.our_name(column)
        if name in (request.keys or ()):
            keys.append(column)
        elif request.keys is None or request.columns is None or name in request.columns:
            cells = _cells.values(sheet, column)
            if cells.null_count == len(cells) > 0:
                continue
            if is_text(cells) and request.keys is None:
                keys.append(column)
            elif is_text(cells):
                raise sheet.refuse(f"column {column} holds words. Name it in keys=, or in drop=.")
            elif request.columns is None or name in request.columns:
                cells = numbers(sheet.with_cells(column, cells), column)
                figures[name] = pc.if_else(pc.is_null(cells, nan_is_null=True), None, cells)
    return keys, figures


def _dated(
    sheet: Sheet,
    period: str,
    step: str,
    columns: dict[str, Cells],
    keys: int,
    counting: Counting,
    locate: Callable[[int], str],
) -> Reports:
    """`columns` begin with the keys."""
    observed = clock(sheet, period)
    periods, assumptions = times(sheet, period, observed), tuple[str, ...]()
    if (delays := _delays(sheet, step)) is None:
        released = times(sheet, step)
    else:
        released, said = counting.reports(sheet, periods, delays)
        assumptions = (said,)
    if len(released) and released.micros.max() > time.time_ns() // 1000 + DAY:
        at = int(released.micros.argmax())
        raise sheet.refuse(
            f"{locate(at)} would be reported on {released.text(at)}, which lies in the future. Leave the cells "
            "that are still to come empty, or say how delays are counted with unit= and counted_from=."
        )
    if counting.lag_days:
        released = replace(released, micros=released.micros + counting.lag_days * DAY)
        assumptions += (f"A report is taken as published {counting.lag_days} days after its own date.",)
    batch = sheet.batch(
        {"observed_at": observed, "released_at": released.to_arrow(), **columns},
        defaults={"keys": tuple(columns)[:keys]},
        assumptions=assumptions,
        locate=locate,
        snapshot=False,
    )
    return Reports(sheet, batch, periods.micros, released.micros)


def _delays(sheet: Sheet, column: str) -> Array | None:
    """None if the column holds dates. A `development_year` is a year in some files, and a delay in others."""
    cells = sheet.table[column]
    if not len(cells) or pa.types.is_temporal(cells.type) or plain(sheet.our_name(column)) == "released_at":
        return None
    if not re.fullmatch(r"-?\d{1,3}([.,]0+)?", str(cells[0].as_py())):
        return None
    delays = np.asarray(floats(sheet, column))
    if not (is_whole := (delays >= 0) & (delays < 10**5) & (delays == np.floor(delays))).all():
        raise sheet.bad_cell(
            column, int(is_whole.argmin()), "is not a delay, which is a whole number from 0 up."
        )
    return delays.astype(np.int64)
