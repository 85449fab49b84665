"""Stages that make a column or a key of the rows from the rows themselves."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import reduce

import numpy as np
import pyarrow as pa

from asknown._query.deliver.merge import collect
from asknown._query.evaluate.terms import Combined, Supplied, Term, all_sources
from asknown._query.fetch.readings import Selection
from asknown._query.plan.job import Job, Output
from asknown._query.plan.rows import Rows
from asknown._query.values import ARROW_TYPES, NUMERIC, Typed, Values, numbers, to_arrow
from asknown._storage.columns import plain, whole
from asknown._storage.dataset import Dataset
from asknown._time.clock import Clock
from asknown._time.duration import DAY
from asknown._time.times import Array, Times
from asknown.errors import InputError


def evaluate(
    terms: Sequence[Term | Output], job: Job, rows: Rows, executor: Executor | None = None
) -> list[Values]:
    """The values of other terms for these rows, within a job's limits."""
    outputs = {
        str(number): term if isinstance(term, Output) else Output(term) for number, term in enumerate(terms)
    }
    return [column.values for column in collect(replace(job, outputs=outputs), rows, executor).values()]


def with_columns(rows: Rows, columns: Mapping[str, Values]) -> Rows:
    return replace(rows, supplied={**rows.supplied, **columns})


def needed_keys(terms: Iterable[Term]) -> Iterator[tuple[str, Selection]]:
    """Each key that rows must carry for these terms, with a source that has it."""
    for term in terms:
        yield from ((key, source) for source in term.sources for key in source.free_keys)
        yield from needed_keys(key for source in term.sources for key in source.mapped.values())
        for each in term.supplied:
            if each.stage is map_keys:
                yield from needed_keys(each.inputs)
            yield from each.keys.items()


def key_types(keys: Iterable[tuple[str, Selection]]) -> dict[str, str]:
    """The type of each of these keys, on which its sources must agree."""
    owners: dict[str, Dataset] = {}
    for key, source in keys:
        one, other = owners.setdefault(key, source.dataset), source.dataset
        if one.manifest.key_types[key] != other.manifest.key_types[key]:
            raise InputError(
                f"Key {key!r} is {one.manifest.key_types[key]} in {one.name!r} and "
                f"{other.manifest.key_types[key]} in {other.name!r}, so they would never match. "
                "Load both with one type."
            )
    return {key: dataset.manifest.key_types[key] for key, dataset in owners.items()}


def map_keys(terms: Sequence[Supplied], job: Job, rows: Rows, executor: Executor | None) -> Rows:
    """Each term's input becomes a key of the rows. A date is spelt as it is in a stored key."""
    keys = dict(rows.keys)
    found = evaluate([term.inputs[0] for term in terms], job, rows, executor)
    for term, values in zip(terms, found, strict=True):
        try:
            keys[term.name] = to_arrow(values, term.inputs[0].type).cast(ARROW_TYPES[term.type])
        except pa.ArrowInvalid as error:
            raise InputError(f"In where({term.name}): {error}. A key takes whole numbers.") from None
    return replace(rows, keys=keys)


def show_keys(terms: Sequence[Supplied], job: Job, rows: Rows, executor: Executor | None) -> Rows:
    """Each term is one of the rows' keys."""
    return with_columns(rows, {t.name: whole(plain(rows.keys[key])) for t in terms for key in t.keys})


def show_times(terms: Sequence[Supplied], job: Job, rows: Rows, executor: Executor | None) -> Rows:
    """Each term is the time of the decision."""
    assert rows.decided is not None
    times = as_term(rows.decided, job.columns).values
    return with_columns(rows, dict.fromkeys((term.name for term in terms), times))


def as_term(times: Times, datasets: Iterable[Dataset]) -> Typed:
    """Times as a column of dates or timestamps. These datasets have settled what they mean."""
    times = times if times.kind == "date" else _zoned(times, datasets, keeps_dates=True)
    return Typed(times.to_arrow(), "date" if times.kind == "date" else "timestamp")


def dated(term: Supplied, values: Values, known: Array, clocks: Iterable[Clock]) -> dict[str, Values]:
    """The columns of a label that has stood since these times. A day is out once it is on all the clocks."""
    instants, finite = known.copy(), np.isfinite(known)
    if not term.by_instant:
        days = known[finite].astype(np.int64)
        instants[finite] = reduce(np.maximum, (clock.instant(days) for clock in set(clocks)))
    return {term.name: values, term.known_column(term.by_instant): known, term.known_column(True): instants}


def date_given_labels(terms: Sequence[Supplied], job: Job, rows: Rows, executor: Executor | None) -> Rows:
    """Each term's inputs are two columns of the decisions: its values, and when they became known.

    Nothing says in which zone such a time was noted, so a day is out only once it is over everywhere.
    """
    for term in terms:
        clock, now = Clock(by_day=not term.by_instant), np.array([job.cutoff.made_at])
        cutoff = job.cutoff.time or (Times("zoned", now) if term.by_instant else Times.of_days(now // DAY))
        limits = (
            _zoned(limit, job.columns) if term.by_instant else limit for limit in (cutoff, *rows.cutoffs)
        )
        values, times = evaluate(term.inputs, job, rows)
        known = np.where(
            numbers(times) <= reduce(np.minimum, map(clock.visible, limits)), numbers(times), np.inf
        )
        rows = with_columns(rows, dated(term, values, known, [clock]))
    return rows


def given_already(label: Term) -> list[Term]:
    """For each given outcome in the label, a term for whether it was already known at the decision."""
    given = (each for each in label.supplied if each.stage is date_given_labels)
    return [
        Supplied("boolean", (), f"{each.name} already", _compare_with_decisions, each.inputs[1:])
        for each in given
    ]


def _compare_with_decisions(
    terms: Sequence[Supplied], job: Job, rows: Rows, executor: Executor | None
) -> Rows:
    assert rows.decided is not None
    for term in terms:
        by_day, (times,) = term.inputs[0].type == "date", evaluate(term.inputs, job, rows)
        seen = Clock(by_day).visible(rows.decided if by_day else _zoned(rows.decided, job.columns))
        rows = with_columns(rows, {term.name: (numbers(times) <= seen).astype(np.float64)})
    return rows


def _zoned(times: Times, datasets: Iterable[Dataset], *, keeps_dates: bool = False) -> Times:
    """A date ends when it first does in any of the datasets' zones, or in UTC if they have none."""
    zones = {dataset.spec.timezone for dataset in datasets} or {None}
    times = times.midnights_as_dates() if zones == {None} else times
    if times.kind == "date" and keeps_dates:
        return times
    return Times("zoned", reduce(np.minimum, (Clock(False, zone).visible(times) for zone in zones)))


def known_from_decision(label: Term, name: str) -> Term:
    """A label whose keys or peers are read at the decision cannot have stood for longer than those."""
    if not any(source.mapped for source in label.sources) and not any(all_sources(label.supplied)):
        return label
    by_instant = any(source.dataset.spec.dated_by == "instant" for source in all_sources([label]))
    dating = "instant" if by_instant or label.by_instant else "day"
    nothing = Supplied(label.type, (), f"the decision of {name}", _date_decisions, (label,), dating)
    # This choice skips the null, and waits for both of its operands.
    return Combined(label.type, label.sources, "min_horizontal", (label, nothing))


def _date_decisions(terms: Sequence[Supplied], job: Job, rows: Rows, executor: Executor | None) -> Rows:
    """Each term is null, and known from when the decision read its datasets."""
    assert rows.decided is not None
    for term in terms:
        known, datasets = np.full(rows.length, -np.inf), {s.dataset for s in all_sources(term.inputs)}
        for dataset in datasets:
            clock = dataset.spec.clock
            seen = reduce(np.minimum, map(clock.visible, (rows.decided, *rows.cutoffs)))
            seen = np.minimum(seen, job.cutoff.last_visible(dataset))
            known = np.maximum(known, clock.instant(seen) if term.by_instant else seen)
        nulls = (
            np.full(rows.length, np.nan)
            if term.type in NUMERIC
            else pa.nulls(rows.length, ARROW_TYPES[term.type])
        )
        rows = with_columns(rows, dated(term, nulls, known, (dataset.spec.clock for dataset in datasets)))
    return rows
