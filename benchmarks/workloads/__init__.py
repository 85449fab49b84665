"""One file a workload: its data, our query, the peers, and its rows of the table."""

from benchmarks.workloads import (
    events,
    feature_store,
    folds,
    ingest,
    labels,
    macro,
    revised,
    rolling,
    warm,
    wide,
)

_IN_ORDER = (revised, wide, labels, rolling, feature_store, macro, warm, ingest, folds, events)
ROWS = {row.name: row for workload in _IN_ORDER for row in workload.ROWS}
