"""Splits in time, made from when labels were published."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property, partial
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from asknown._query.cutoff import interpret
from asknown._query.deliver.merge import collect
from asknown._query.evaluate.labels import Outcome
from asknown._query.evaluate.terms import all_sources, leaves
from asknown._query.values import Columns, Typed, concatenate, frame_of, is_null, numbers, to_pandas
from asknown._storage.arrays import slices
from asknown._time.calendar import Calendar
from asknown._time.duration import DAY, Duration, duration
from asknown._time.times import Array, Times
from asknown._time.zones import to_utc, to_wall
from asknown._training.decisions import decision_times, shown_times
from asknown._training.outputs import beside
from asknown._training.plan import Plan, known_at
from asknown._training.refit import Refitter
from asknown.errors import InputError

MAX_FOLDS = 10_000
# No two ways of reading a time differ by as much, so a label known this long before a refit stood then.
_MARGIN = 3 * DAY
_REREAD_AT_ONCE = 2**21
_FAR = 10_000 * 365 * DAY


@dataclass(frozen=True, eq=False)
class Fold:
    """One refit's training and test rows, from `walk_forward`.

    Examples:
        >>> (fold,) = training.walk_forward("next", refits=["2010-01-01"])
        >>> len(fold.train), len(fold.test), fold.train["next_known_at"].max()
        (18, 12, Timestamp('2009-12-31 00:00:00'))
    """

    cutoff: pd.Timestamp
    """The time of the refit."""
    train: pd.DataFrame
    """The earlier decisions whose label was published by the cutoff, with labels as they stood then."""
    test: pd.DataFrame
    """The decisions from the cutoff up to the next, with labels as of the view's cutoff."""

    def __repr__(self) -> str:
        return f"<Fold {self.cutoff}: {len(self.train):,} to train on, {len(self.test):,} to test>"


class Versions:
    """Labels as of the view's cutoff, a row each, and then as they stood at some refits."""

    def __init__(self, columns: Columns) -> None:
        self.columns = columns

    @cached_property
    def arrays(self) -> dict[str, Any]:
        return {name: to_pandas(*column) for name, column in self.columns.items()}


class Split(NamedTuple):
    cutoff: pd.Timestamp
    train: Array
    test: Array
    versions: Versions
    version: Array
    """For each training row, which of `versions` stood at the cutoff."""
    refitted: Callable[[], Columns] | None = None
    """Gives the training rows' features, if they are read from the refit's vintage."""

    @property
    def labels(self) -> Columns:
        return {
            name: Typed(values.take(self.version), kind)
            for name, (values, kind) in self.versions.columns.items()
        }

    def fold(self, unlabelled: pd.DataFrame, whole: pd.DataFrame) -> Fold:
        train = unlabelled.take(self.train)
        if self.refitted is not None:
            train = train.assign(**{name: to_pandas(*column) for name, column in self.refitted().items()})
        stood = frame_of(
            {name: array.take(self.version) for name, array in self.versions.arrays.items()}, train.index
        )
        return Fold(self.cutoff, beside(train, stood), whole.take(self.test))


class Splitter:
    """`columns` hold the labels as of the view's cutoff. Only those that may have differed are read again."""

    def __init__(
        self, plan: Plan, label: str, columns: Columns, refits: Any, window: Any, refitter: Refitter | None
    ) -> None:
        assert plan.rows.decided is not None
        self.refitter = refitter
        self.plan, self.label, self.decided = plan, label, plan.rows.decided
        self.labels = {
            name: columns[name] for each in plan.labels if each in columns for name in (each, known_at(each))
        }
        read = [source.dataset for source in all_sources([plan.job.outputs[label].term])] or plan.datasets
        zone = read[0].spec.timezone if read else None
        self.zone = self.decided.zone or zone
        self.window = None if window is None else duration(window, "window")
        self.refits = interpret(_refit_times(refits, self.decided, self.zone), plan.datasets, "refits")
        shown = self.refits
        if shown.kind == "date" and (self.decided.kind == "zoned" or plan.job.outputs[label].term.by_instant):
            shown = Times(
                "zoned", Calendar("instant", zone).position(shown)
            )  # so that it compares with the rows
        self.cutoffs = list(shown_times(shown, []))

        self.line = Calendar("instant" if "zoned" in (self.decided.kind, self.refits.kind) else "D", zone)
        self.position = self.line.position(self.decided)
        self.next_fold = np.searchsorted(self.line.position(self.refits), self.position, "right").astype(
            np.int16
        )
        self.final_from = np.searchsorted(self.refits.micros - _MARGIN, self._last_change()).astype(np.int16)

    def __len__(self) -> int:
        return len(self.refits)

    def fold_at(self, cutoff: Any) -> int | None:
        """The fold that was cut at this time, given as a fold shows it or as the refit was given."""
        time = pd.to_datetime(cutoff, errors="coerce")
        folds = zip(self.cutoffs, shown_times(self.refits, []), strict=True)
        return next((fold for fold, names in enumerate(folds) if time in names), None)

    def splits(self, folds: Sequence[int] | None = None, *, whole_past: bool = False) -> Iterator[Split]:
        folds = range(len(self)) if folds is None else folds
        in_doubt = self.next_fold < self.final_from
        sizes = np.cumsum(
            np.bincount(self.next_fold[in_doubt], minlength=len(self) + 1)
            - np.bincount(self.final_from[in_doubt], minlength=len(self) + 1)
        )
        for part in slices(sizes[folds], _REREAD_AT_ONCE):
            yield from self._splits(folds[part], whole_past)

    def _last_change(self) -> Array:
        """Infinite where a label is null now, since it may have stood earlier."""
        last = np.full(len(self.decided), -np.inf)
        for label in self.plan.labels.keys() & self.labels.keys():
            parts = leaves(self.plan.job.outputs[label].term)
            if any(isinstance(part, Outcome) and part.counts_shared_dates for part in parts):
                return np.full(len(self.decided), np.inf)
            times, kind = self.labels[known_at(label)]
            last = np.maximum(last, numbers(times) * (DAY if kind == "date" else 1))
        return np.nan_to_num(last, nan=np.inf)

    def _earlier(self, fold: int, window: Duration | None) -> Array:
        earlier = self.next_fold <= fold
        if window is not None:
            earlier &= self.position >= self.line.position(
                _moved(self.refits.take([fold]), window, -1, self.zone)
            )
        return earlier

    def _splits(self, folds: Sequence[int], whole_past: bool) -> Iterator[Split]:
        window = None if whole_past else self.window
        doubtful = [np.flatnonzero(self._earlier(fold, window) & (self.final_from > fold)) for fold in folds]
        tests = [np.flatnonzero(self.next_fold == fold + 1) for fold in folds]
        sizes = [len(rows) for rows in doubtful]
        # A date and an instant can see different releases, so the first test decision is a limit too.
        firsts = [
            self.decided.micros[test].min(initial=self.decided.micros.max(initial=0) + _FAR) for test in tests
        ]
        limits = [self.refits.take(np.repeat(folds, sizes))]
        if self.refits.kind != self.decided.kind:
            limits.append(replace(self.decided, micros=np.repeat(firsts, sizes)))
        rows = replace(self.plan.rows.take(np.concatenate(doubtful)), cutoffs=tuple(limits))
        then = collect(self.plan.only(self.labels), rows)
        versions = {
            name: Typed(concatenate([values, then[name].values], kind), kind)
            for name, (values, kind) in self.labels.items()
        }
        published, count = ~is_null(versions[self.label].values), len(self.decided)
        shared = Versions(versions)
        starts = np.cumsum(sizes) - sizes
        for fold, again, test, first, start in zip(folds, doubtful, tests, firsts, starts, strict=True):
            reread = count + start + np.arange(len(again))
            trains = self._earlier(fold, window) & published[:count]
            trains[again] = published[reread]
            train = np.flatnonzero(trains)
            version = train.copy()
            version[np.searchsorted(train, again[published[reread]])] = reread[published[reread]]
            split = Split(self.cutoffs[fold], train, test, shared, version)
            yield split if whole_past else self._refitted(split, fold, first)

    def _refitted(self, split: Split, fold: int, first_test: int) -> Split:
        """The fold with its training rows read from the refit's vintage, if that was asked for."""
        if self.refitter is None:
            return split
        refit = self.refitter.at(
            [self.refits.take([fold]), replace(self.decided, micros=np.array([first_test]))]
        )
        earlier = np.flatnonzero(self._earlier(fold, self.window))
        if refit.restates(labels := [name for name in self.plan.labels if name in self.labels]):
            stood = refit.labels(self.label, earlier, labels)
            version = np.flatnonzero(~is_null(stood[self.label].values))
            split = split._replace(train=earlier[version], versions=Versions(stood), version=version)
        train = split.train[unseen := refit.unseen(self.label, split.train)]
        features = partial(self.refitter.features, refit, earlier, train)
        return split._replace(train=train, version=split.version[unseen], refitted=features)


def _refit_times(refits: Any, decided: Times, zone: str | None) -> Times:
    every = duration(refits, "refits") if isinstance(refits, timedelta) else None
    if isinstance(refits, str) and re.fullmatch(r"[\d. ]+[A-Za-z]+ *", refits):
        every = duration(refits, "refits")
    times = (
        decision_times(refits, "Refit", ", or a duration such as '1y'")
        if every is None
        else _every(every, decided, zone)
    )
    if not 0 < len(times) <= MAX_FOLDS:
        raise InputError(
            f"refits={refits!r:.80} makes {'no fold' if not len(times) else f'over {MAX_FOLDS:,} folds'} for these "
            "decisions. Give a list of times, or a duration shorter than the time that they span."
        )
    return replace(times, micros=np.unique(times.micros))


def _every(step: Duration, decided: Times, zone: str | None) -> Times:
    """From one step after the first decision, through the last."""
    if not (step.months or step.micros) or (decided.kind == "date" and step.micros % DAY):
        raise InputError(
            f"refits={step.text!r} does not step from one decision's time to another's. Give whole days."
        )
    if not len(decided):
        return decided
    first, last = decided.take([int(decided.micros.argmin())]), decided.micros.max()
    times = (int(_moved(first, step, count, zone).micros[0]) for count in range(1, MAX_FOLDS + 2))
    return replace(decided, micros=np.array(list(takewhile(lambda time: time <= last, times)), np.int64))


def _moved(times: Times, step: Duration, count: int, zone: str | None) -> Times:
    """To the same time of day, and from a month's last day to another's."""
    if not step.by_wall_clock:
        return replace(times, micros=times.micros + count * step.micros)
    zone = zone if times.kind == "zoned" else None
    wall = to_wall(times.micros, zone)
    day_end = (wall // DAY + 1) * DAY
    return replace(times, micros=to_utc(wall + Calendar("D").add(day_end, step, count) - day_end, zone))
