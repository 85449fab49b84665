"""Batches that can be told apart, so that a lost, doubled or partial one shows."""

import numpy as np
import pyarrow as pa

ROWS = 40
_DAYS = pa.array(np.arange(ROWS, dtype=np.int32), pa.date32())


def ingest(store, number, name="shared"):
    batch = pa.table(
        {"batch": np.full(ROWS, number), "observed_at": _DAYS, "value": number + np.arange(ROWS) / 64}
    )
    return store.ingest(name, batch, keys="batch", frequency="D", released_at="2020-01-01")


def held(store, name="shared"):
    """The numbers of the batches that a reader sees, each checked to be whole and there once."""
    view = store.as_of()
    if name not in view:
        return set()
    rows = view.read(name)
    numbers = np.unique(rows["batch"])
    np.testing.assert_array_equal(rows["value"], (numbers[:, None] + np.arange(ROWS) / 64).ravel())
    return set(numbers.tolist())


def audit(store, acknowledged, name="shared"):
    """Once the writers have stopped: nothing is lost or damaged, and no batch was stored twice."""
    found, log = held(store, name), store.log(name)
    assert acknowledged <= found, f"lost: {sorted(acknowledged - found)}"
    assert log["rows"].iloc[-1] == ROWS * len(found)
    assert (log["operation"] == "ingest").sum() == len(found)
    assert (report := store.verify()).ok, report
