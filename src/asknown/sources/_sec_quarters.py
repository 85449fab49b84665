"""Companyfacts as one figure for each fiscal quarter, from only what had been filed by each day."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from functools import lru_cache
from itertools import groupby, product
from typing import Any, NamedTuple, Unpack

import numpy as np
import pyarrow as pa

from asknown._model.batch import Batch, Source
from asknown.sources import _sec
from asknown.sources._cells import text
from asknown.sources._dates import days
from asknown.sources._options import Options
from asknown.sources._sheet import Sheet

_QUARTER = 365.25 / 4
_WEEKS = (12, 13, 14, 16, 17, 24, 25, 26, 27, 28, 29, 36, 37, 39, 40, 41, 52, 53)
_SLACK = 3  # days: months differ in length, and filers miss a start by a day
_ASSUMPTIONS = (
    "A quarter's amount of money, where it was not reported, is the year to date less the year to the quarter "
    "before. After a restatement of one of those, it is derived again once the other has been filed again.",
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


class _Figure(NamedTuple):
    """What has last been filed for one span. It has several values only if a filing contradicts itself."""

    values: list[float | None]
    filed: int
    changed: int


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

    def misfit(self, fact: _Fact) -> int:
        """By how many days a fact that has a place misses the start of its span."""
        if fact.opens is None:
            return 0
        return abs(self._opens[fact.end, _quarters(fact.opens, fact.end)] - fact.opens)

    def opening(self, quarter: int) -> int | None:
        return self._opens.get((self._ends[quarter], 1))


def sec_quarters(source: Any, *, tags: Collection[str] | None = None, **options: Unpack[Options]) -> Source:
    r"""Reads SEC companyfacts as one figure a quarter, keyed by `cik`, `taxonomy`, `tag` and `unit`.

    An amount of money that was not reported for a quarter is the year to date less the year to the quarter
    before. A plain path is read this way too.

    Args:
        source: The companyfacts files of one company or several, or a flat table of their facts.
        tags: The tags to load, if not all. A company need not have every one.
        **options: How the cells are spelt, as for `file`.

    Examples:
        >>> from pathlib import Path
        >>> import asknown as ak
        >>> _ = Path("facts.csv").write_text(
        ...     "cik,tag,unit,start,end,val,filed\n"
        ...     "12,Revenues,USD,2023-01-01,2023-03-31,10,2023-05-01\n"
        ...     "12,Revenues,USD,2023-01-01,2023-06-30,25,2023-08-01\n"
        ... )
        >>> store = ak.Store("example.store")
        >>> _ = store.ingest("quarters", ak.sources.sec_quarters("facts.csv", tags=["Revenues"]))
        >>> store.as_of().read("quarters")["value"].tolist()
        [10.0, 15.0]
    """
    return _sec.companies(source, options, read, tags)


def recognises(sheet: Sheet) -> bool:
    """Companyfacts are read by quarter, but for a dataset that keeps facts as they were filed."""
    request = sheet.request
    keeps_facts = "span" in (request.keys or ()) or request.frequency not in (None, "Q")
    return _sec.recognises(sheet) and not keeps_facts and bool(sheet.envelope or sheet.find("start"))


def read(sheet: Sheet, *, tags: Collection[str] | None = None) -> Batch:
    sheet = _sec.flattened(sheet)
    sheet, filed = _sec.figures(sheet.keep(_sec.is_statement(sheet)))
    *keys, _, _, _, value = filed.column_names
    facts = sorted(_facts(sheet, filed, keys, tags), key=lambda fact: (fact.cik or "", fact.filed))
    rows = [row for _, company in groupby(facts, lambda fact: fact.cik) for row in _quarterly(company)]
    if not rows and tags is None and any(fact.opens is not None for fact in facts):
        raise sheet.refuse(
            "no figure in it is of a fiscal quarter. Load it as it was filed: ak.sources.sec_facts(path)."
        )
    entities, quarters, releases, values = zip(*rows, strict=True) if rows else [()] * 4
    periods = [f"{1970 + quarter // 4}Q{quarter % 4 + 1}" for quarter in quarters]
    return sheet.batch(
        {
            **{
                key: pa.array([entity[at] for entity in entities], pa.string()) for at, key in enumerate(keys)
            },
            "observed_at": pa.array(periods, pa.string()),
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
    return map(
        _Fact,
        cik,
        release,
        opens,
        end,
        entity,
        values,
        map(_adds_up, tag, unit, strict=False),
        wanted,
        strict=False,
    )


def _quarterly(facts: Iterator[_Fact]) -> Iterator[tuple[tuple[str, ...], int, int, float | None]]:
    """One company's rows. Values that differ on one day all go through, for `ingest` to refuse."""
    calendar = _FiscalCalendar()
    stated: dict[tuple[Any, int], dict[int | None, _Figure]] = {}
    derived_on: dict[tuple[Any, int], int] = {}
    for day, group in groupby(facts, lambda fact: fact.filed):
        calendar.learn(filing := list(group))
        today = _placed(filing, calendar)
        for (entity, quarter, opens), values in today.items():
            figures = stated.setdefault((entity, quarter), {})
            is_repeat = opens in figures and figures[opens].values == values
            figures[opens] = _Figure(values, day, figures[opens].changed if is_repeat else day)
        for cell in dict.fromkeys(
            (entity, quarter + step) for entity, quarter, _ in today for step in (0, 1)
        ):
            (entity, quarter), own = cell, stated.get(cell, {})
            if None in own:
                yield from ((entity, quarter, day, value) for value in today.get((*cell, None), ()))
            elif own and (before := stated.get((entity, quarter - 1))):
                first = {calendar.opening(quarter - 1): before[None]} if None in before else {}
                if (parts := _parts(own, first | before)) and _on_one_basis(*parts, derived_on.get(cell)):
                    derived_on[cell] = day
                    for a, b in product(parts[0].values, parts[1].values):
                        yield entity, quarter, day, None if a is None or b is None else a - b


def _placed(filing: list[_Fact], calendar: _FiscalCalendar) -> dict[tuple[Any, int, int | None], list[Any]]:
    """The values for each entity, quarter and span. A fact with the usual start outranks one that is a day off."""
    rivals = defaultdict(list)
    for fact in filing:
        place = calendar.place(fact) if fact.is_wanted else None
        if place and (place[1] is None or fact.adds_up):
            rivals[fact.entity, *place].append(fact)
    for span, facts in rivals.items():
        if len(facts) > 1:
            best = min(map(calendar.misfit, facts))
            rivals[span] = [fact for fact in facts if calendar.misfit(fact) == best]
    return {place: [fact.value for fact in facts] for place, facts in rivals.items()}


def _parts(to_date: dict[Any, _Figure], before: dict[Any, _Figure]) -> tuple[_Figure, _Figure] | None:
    """The figures to a quarter and to the one before it that start on the same day."""
    opens = max(to_date.keys() & before.keys(), default=None)
    return None if opens is None else (to_date[opens], before[opens])


def _on_one_basis(one: _Figure, other: _Figure, derived_on: int | None) -> bool:
    """A restated year less nine months that are not yet restated would put the whole change in one quarter."""
    if derived_on is None or min(one.changed, other.changed) > derived_on:
        return True
    return (
        min(one.filed, other.filed) >= max(one.changed, other.changed)
        or max(one.changed, other.changed) <= derived_on
    )


@lru_cache(4096)
def _quarters(opens: int, end: int) -> int:
    """How many a span covers, up to a year's; 0 if it is no whole number of them."""
    count = round((length := end - opens) / _QUARTER)
    is_whole = abs(length - count * _QUARTER) < _SLACK or length / 7 in _WEEKS
    return count if is_whole and 0 < count <= 4 else 0


def _last_ended_by(day: int) -> int:
    return int(np.datetime64(day + 1, "D").astype("M8[M]").astype(int)) // 3 - 1


@lru_cache(4096)
def _adds_up(tag: str | None, unit: str | None) -> bool:
    is_money = re.fullmatch("[A-Z]{3}", unit or "")
    return bool(is_money) and not re.search("Average|Maximum|Minimum|PerShare|PerUnit", tag or "")
