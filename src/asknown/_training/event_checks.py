"""Refuses a training set in which an event log's silence would be mistaken for nothing having happened."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from asknown._memo import Memo
from asknown._query.cutoff import newest_release
from asknown._query.deliver.merge import collect
from asknown._query.evaluate.events import EventWindow, Span, event_windows
from asknown._query.evaluate.statistics import Statistic
from asknown._query.evaluate.terms import with_inputs
from asknown._query.fetch.loading import Extension
from asknown._query.fetch.readings import Selection
from asknown._query.plan.job import Job, Output
from asknown._query.plan.rows import Rows
from asknown._query.stages.binder import Comparison
from asknown._query.stages.columns import needed_keys
from asknown._query.stopped_peers import require_gaps
from asknown._query.values import numbers
from asknown._storage.dataset import Dataset
from asknown._time.duration import DAY, Duration, duration
from asknown._time.times import Array
from asknown._training.mismatch import no_entity
from asknown.errors import InputError

_USUAL = 0.9
"""A log spends this share of its time in silences that are no longer than its usual one."""
_REAL_SHARE = 0.05
"""Of the events in a label, the least that is worth asking about."""
_MOST_SAMPLED = 2**17


@dataclass(frozen=True)
class EventChecks(Memo):
    """They are made once, on all the rows, before any part of any output."""

    job: Job
    rows: Rows
    features: Collection[str] = ()
    labels: Collection[str] = ()
    is_training: bool = True
    """Rows that are only scored may all be new to a log."""
    comparisons: tuple[Comparison, ...] = ()

    def make(self) -> None:
        """Raises an `InputError` that says what to do, or remembers that all is well."""
        if self.rows.length:
            self.remembered("passed", self._make)

    def refuse_stalled(self, rows: Rows) -> None:
        """The one check that depends on when the rows are decided, for these or any other rows."""
        for dataset in self._logs:
            _refuse_stalled(dataset, self.job.cutoff.last_visible(dataset), rows)

    @cached_property
    def _logs(self) -> list[Dataset]:
        terms = with_inputs(self.job.outputs[name].term for name in self.features)
        return list(
            dict.fromkeys(window.dataset.origins[0] for term in terms for window in event_windows(term))
        )

    def _make(self) -> None:
        require_gaps(self.comparisons, self.job)
        self.refuse_stalled(self.rows)
        if self.is_training:
            windows = self._windows([*self.features, *self.labels])
            for source in dict.fromkeys(window.sources[0] for _, window in windows):
                if isinstance(source.dataset, Extension):  # Its entities can be had without its lookups.
                    source = replace(source, dataset=source.dataset.base)
                self._refuse_unmatched(source)
        for name in self.labels:
            for term in with_inputs([self.job.outputs[name].term]):
                # A window inside `across` is judged by the rows' own entities, if they name any.
                for window in (
                    event_windows(term) if dict(needed_keys([term])).keys() <= {*self.rows.keys} else ()
                ):
                    if window.looks_ahead and window.span.closed is None:
                        self._refuse_unowned(name, window)

    def _windows(self, names: Collection[str]) -> Iterator[tuple[str, EventWindow]]:
        return ((name, window) for name in names for window in event_windows(self.job.outputs[name].term))

    def _refuse_unmatched(self, source: Selection) -> None:
        """Nearly always the first row matches, which spares a look at the others."""
        time, budget = self.job.cutoff.last_visible(source.dataset), self.job.budget
        if source.mapped or newest_release(source.dataset, time) is None or not source.dataset.spec.keys:
            return
        if no_entity(source, self.rows.take(slice(0, 1)), time, budget):
            if cause := no_entity(source, self.rows, time, budget):
                raise InputError(
                    f"Every window over {source.dataset.name!r} would be empty, because {cause}. Spell the keys as "
                    "the log does. To score entities that are all new, use view.scoring_set()."
                )

    def _refuse_unowned(self, name: str, window: EventWindow) -> None:
        """An event that is dated at its decision, and was not yet reported then, is in no feature and no label."""
        statistic, instant = Statistic("sum" if window.series.type == "boolean" else "count"), duration("0d")
        rows = self.rows.take(np.arange(0, self.rows.length, -(-self.rows.length // _MOST_SAMPLED)))

        def events(span: Span) -> float:
            term = EventWindow(
                "float", window.sources, window.series, span, statistic, needs_whole_window=False
            )
            found = collect(replace(self.job, outputs={name: Output(term)}, hindsight=False), rows)
            return float(np.nansum(numbers(found[name].values)))

        if (
            not (at := events(Span(instant, True, "both")))
            or (unseen := at - events(Span(instant, False, "both"))) <= 0
        ):
            return
        inside, length = events(window.span), window.span.length
        assert isinstance(length, Duration)
        # In a log that is dated by day, the decision's day has its ordinary share of events.
        ordinary = 0 if window.dataset.spec.calendar.stamped else (inside + 1) / max(_micros(length) / DAY, 1)
        if unseen >= _REAL_SHARE * (unseen + inside) and unseen > 3 * ordinary + 2 * ordinary**0.5:
            raise InputError(
                f"Label {name!r} would miss {unseen / (unseen + inside):.0%} of its events of {window.dataset.name!r}: "
                "they are dated at their decision but were reported after it, and a window starts just after its "
                "decision. Add closed='both' to the label's window to count them as outcomes, or closed='right' to "
                "leave them out."
            )


def _refuse_stalled(dataset: Dataset, time: int, rows: Rows) -> None:
    """Past its newest release a log says nothing, and its windows would count that as no events."""
    spec, newest = dataset.spec, newest_release(dataset, time)
    if newest is None or rows.decided is None:
        return
    decided, unit = spec.clock.visible(rows.decided), DAY if spec.clock.by_day else 1
    allowed = _micros(duration(spec.reported_within or "")) // unit
    if decided.max() - newest <= allowed:
        return
    allowed = max(allowed, _usual_silence(dataset.releases[dataset.releases <= newest]))
    if count := int(np.count_nonzero(decided > newest + allowed)):
        raise InputError(
            f"{count:,} of {rows.length:,} decisions, up to {rows.decided.text(int(decided.argmax()))}, lie too long "
            f"after the newest release of {dataset.name!r} that this view sees, {spec.clock.text(newest)}. Their "
            "windows would count that silence as no events. Decide earlier, use a later cutoff, or load the newer "
            f"events. If nothing has happened since, say so: store.ingest({dataset.name!r}, pd.DataFrame(), "
            "released_at=<the time up to which that is known>, snapshot=False)."
        )


def _usual_silence(releases: Array) -> int:
    """Each gap counts for as long as it lasted, so that a busy day's many short ones do not hide the nights."""
    gaps = np.sort(np.diff(releases, prepend=releases[0]))
    elapsed = np.cumsum(gaps)
    return int(gaps[np.searchsorted(elapsed, _USUAL * elapsed[-1])])


def _micros(length: Duration) -> int:
    return length.micros + length.months * 31 * DAY
