"""Every row of the benchmark. Each file in `workloads` has its data, our query, the peers, and its rows.

The workers never import this list, since the release cannot import a workload that uses newer features.
"""

from benchmarks.workloads import (
    admissions,
    alpha158,
    card_fraud,
    churn,
    events,
    f1,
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
    stocks,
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
    stocks,
    retail,
    churn,
    card_fraud,
    f1,
    admissions,
    one_entity,
    sql,
    transform,
    vintages,
    own_code,
)
ROWS = {row.name: row for workload in _IN_ORDER for row in workload.ROWS}
