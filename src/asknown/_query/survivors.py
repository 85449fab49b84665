"""Decisions from before a dataset's archive begins. Only the entities that lived to be archived can be listed."""

from dataclasses import replace

import numpy as np

from asknown._query import universe
from asknown._query.bind.binder import Binder
from asknown._query.cutoff import Cutoff
from asknown._query.fetch.scan import Scan
from asknown._query.replay import Replay, has_periods
from asknown._query.values import Columns, Typed, concatenate
from asknown._time.duration import Duration
from asknown._time.times import Array, Times
from asknown.errors import InputError

SURVIVOR = "survivor"


def pairs(
    binder: Binder, scan: Scan, times: Times, max_age: Duration | None, cutoff: Cutoff
) -> tuple[Array, Columns]:
    """What `universe.pairs` gives, and each earlier time with the entities that have a period which had ended."""
    dataset = scan.dataset
    if not has_periods(dataset):
        raise InputError(
            f"before_archive= goes by periods, and {dataset.name!r} holds {dataset.spec.frequency}, which are "
            "read as at the decision. Leave it out."
        )
    if SURVIVOR in dataset.spec.keys:
        raise InputError(
            f"before_archive= adds the column {SURVIVOR!r}, which is a key of {dataset.name!r} too."
        )
    index, found = universe.pairs(binder, scan, times, max_age, cutoff)
    opens = dataset.release_range[0] if dataset.release_range else -np.inf
    early = np.flatnonzero(dataset.spec.clock.visible(times) < opens)
    replay = Replay(dataset, list(dataset.manifest.columns), cutoff.last_visible(dataset), None, scan.budget)
    with replay.written() as replayed:
        place, more = universe.pairs(
            binder, replace(scan, dataset=replayed), times.take(early), max_age, cutoff
        )
    is_survivor = np.repeat([0.0, 1.0], [len(index), len(place)])
    index = np.concatenate([index, early[place]])
    order = np.argsort(index, kind="stable")
    keys = {
        key: Typed(concatenate([values, more[key].values], kind).take(order), kind)
        for key, (values, kind) in found.items()
    }
    return index[order], keys | {SURVIVOR: Typed(is_survivor[order], "boolean")}
