"""Companyfacts as one figure for each fiscal quarter, from only what had been filed by each day."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple, Unpack

import numpy as np
import pyarrow as pa

from asknown._model.batch import Batch, Source
from asknown.sources import _sec
from asknown.sources._cells import text
from asknown.sources._dates import days
from asknown.sources._options import Options
from asknown.sources._reader import reader
from asknown.sources._sheet import Sheet

_QUARTER = 365.25 / 4
_WEEKS = (12, 13, 14, 16, 17, 24, 25, 26, 27, 28, 29, 36, 37, 39, 40, 41, 52, 53)
_SLACK = 3  # days: months differ in length, and filers miss a start by a day
_ASSUMPTIONS = (
    "A quarter's amount of money, where it was not reported, is the year to date less the year to the quarter "
    "before, each as last filed.",
    "A fiscal quarter is filed under the last calendar quarter to end no later than about two weeks after it.",
)


class _Fact(NamedTuple):
    """Dates are days since 1970. `opens` is the day before a flow starts, and None for a balance."""

    cik: str | None
    filed: int
    opens: int | None
    end: int
    entity: tuple[str, ...]
    value: float | None
    adds_up: bool
    is_wanted: bool


class _FiscalCalendar:
    """One company's quarters, numbered as calendar quarters. A later filing never moves one."""

    def __init__(self) -> None:
        self._numbers: dict[int, int] = {}
        self._ends: dict[int, int] = {}
        self._opens: dict[tuple[int, int], int] = {}

    def learn(self, facts: list[_Fact]) -> None:
        """The spans of a day's statements come first, since a note may cover any span."""
        uses = Counter((f.opens, f.end) for f in facts if f.opens is not None and _quarters(f.opens, f.end))
        most = max(uses.values(), default=0)
        main = {span for span, count in uses.items() if 2 * count >= most}
        newest = max((end for _, end in main), default=0)
        for opens, end in sorted(uses, key=lambda span: (span not in main, span)):
            if end > newest:
                continue
            length = _quarters(opens, end)
            first = self._numbers[end] - length if end in self._numbers else _last_ended_by(opens + 14)
            self._numbers.setdefault(end, self._numbers.setdefault(opens, first) + length)
            self._opens.setdefault((end, length), opens)
            for day in (end, opens):
                self._ends.setdefault(self._numbers[day], day)

    def place(self, fact: _Fact) -> tuple[int, int | None] | None:
        """Its quarter and, if it covers several, the day on which they open. None if it is off the calendar."""
        quarter = self._numbers.get(fact.end)
        if quarter is None or self._ends[quarter] != fact.end:
            return None
        if fact.opens is None:
            return quarter, None
        length = _quarters(fact.opens, fact.end)
        opens = self._opens.get((fact.end, length))
        if opens is None or abs(opens - fact.opens) > _SLACK:
            return None
        return quarter, None if length == 1 else opens

    def opening(self, quarter: int) -> int | None:
        return self._opens.get((self._ends[quarter], 1))


def sec_quarters(source: Any, *, tags: Collection[str] | None = None, **options: Unpack[Options]) -> Source:
    """SEC companyfacts by quarter, keyed by `cik`, `taxonomy`, `tag` and `unit`, so that lags count quarters.

    A flow is as reported or, for money, the year to date less the year to the quarter before.
    """
    return reader(source, options, partial(read, tags=tags))


def read(sheet: Sheet, *, tags: Collection[str] | None = None) -> Batch:
    sheet, filed = _sec.figures(sheet)
    *keys, _, _, _, value = filed.column_names
    facts = sorted(_facts(sheet, filed, keys, tags), key=lambda fact: (fact.cik or "", fact.filed))
    rows = [row for _, company in groupby(facts, lambda fact: fact.cik) for row in _quarterly(company)]
    if not rows:
        raise sheet.refuse("no figure in it is of a fiscal quarter. Load it with sec_facts, as it was filed.")
    entities, quarters, releases, values = zip(*rows, strict=True)
    periods = [f"{1970 + quarter // 4}Q{quarter % 4 + 1}" for quarter in quarters]
    return sheet.batch(
        {
            **dict(zip(keys, map(pa.array, zip(*entities, strict=True)), strict=True)),
            "observed_at": periods,
            "released_at": pa.array(releases, pa.date32()),
            value: pa.array(values, pa.float64()),
        },
        locate=lambda at: f"{' '.join(map(str, entities[at]))} {periods[at]}".strip(),
        defaults={"keys": tuple(keys), "frequency": "Q", "timezone": _sec.ZONE},
        assumptions=_ASSUMPTIONS,
    )


def _facts(sheet: Sheet, filed: pa.Table, keys: list[str], tags: Collection[str] | None) -> Iterator[_Fact]:
    """All of them, so that the calendar does not depend on `tags`."""
    cik, tag, unit = (
        text(sheet, column).to_pylist() if (column := sheet.find(name)) else [None] * len(filed)
        for name in ("cik", "tag", "unit")
    )
    lasts = np.asarray(sheet.table[sheet.require("start")].is_valid())
    opens = np.full(len(filed), None, object)
    opens[lasts] = days(sheet.keep(lasts), sheet.require("start")).astype(int) - 1
    release, end = (filed[name].to_numpy().astype(int).tolist() for name in ("released_at", "observed_at"))
    entity = zip(*(filed[key].to_pylist() for key in keys), strict=True) if keys else [()] * len(filed)
    wanted = [True] * len(filed) if tags is None else _sec.has_tag(sheet, tags).to_pylist()
    values = filed.columns[-1].to_pylist()
    return map(_Fact, cik, release, opens, end, entity, values, map(_adds_up, tag, unit), wanted)


def _quarterly(facts: Iterator[_Fact]) -> Iterator[tuple[tuple[str, ...], int, int, float | None]]:
    """One company's rows. Values that differ on one day all go through, for `ingest` to refuse."""
    calendar, stated = _FiscalCalendar(), dict[tuple[Any, int], dict[int | None, list[Any]]]()
    for day, group in groupby(facts, lambda fact: fact.filed):
        calendar.learn(filing := list(group))
        today = defaultdict(list)
        for fact in filing:
            place = calendar.place(fact) if fact.is_wanted else None
            if place and (place[1] is None or fact.adds_up):
                today[fact.entity, *place].append(fact.value)
        for (entity, quarter, opens), values in today.items():
            stated.setdefault((entity, quarter), {})[opens] = values
        touched = dict.fromkeys((entity, quarter + step) for entity, quarter, _ in today for step in (0, 1))
        for entity, quarter in touched:
            own, before = stated.get((entity, quarter), {}), stated.get((entity, quarter - 1), {})
            if None in own:
                values = today.get((entity, quarter, None), [])
            else:
                first = {calendar.opening(quarter - 1): before[None]} if None in before else {}
                values = _differences(own, first | before)
            yield from ((entity, quarter, day, value) for value in values)


def _differences(to_date: dict[Any, list[Any]], before: dict[Any, list[Any]]) -> list[float | None]:
    opens = max(to_date.keys() & before.keys(), default=None)
    pairs = [] if opens is None else [(a, b) for a in to_date[opens] for b in before[opens]]
    return [None if None in pair else pair[0] - pair[1] for pair in pairs]


def _quarters(opens: int, end: int) -> int:
    """How many a span covers, up to a year's; 0 if it is no whole number of them."""
    count = round((length := end - opens) / _QUARTER)
    is_whole = abs(length - count * _QUARTER) < _SLACK or length / 7 in _WEEKS
    return count if is_whole and 0 < count <= 4 else 0


def _last_ended_by(day: int) -> int:
    return int(np.datetime64(day + 1, "D").astype("M8[M]").astype(int)) // 3 - 1


def _adds_up(tag: str | None, unit: str | None) -> bool:
    is_money = re.fullmatch("[A-Z]{3}", unit or "")
    return bool(is_money) and not re.search("Average|Maximum|Minimum|PerShare|PerUnit", tag or "")
