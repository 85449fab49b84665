"""One file a workload: its data, our query, the peers, and its rows of the table."""

from benchmarks.workloads import (
    alpha158,
    events,
    feature_store,
    folds,
    ingest,
    labels,
    macro,
    one_entity,
    own_code,
    retail,
    revised,
    rolling,
    sql,
    transform,
    vintages,
    warm,
    wide,
)

_IN_ORDER = (
    revised,
    wide,
    labels,
    rolling,
    feature_store,
    macro,
    warm,
    ingest,
    folds,
    events,
    alpha158,
    retail,
    one_entity,
    sql,
    transform,
    vintages,
    own_code,
)
ROWS = {row.name: row for workload in _IN_ORDER for row in workload.ROWS}
