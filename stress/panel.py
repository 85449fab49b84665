"""An hourly panel of any size, whose every answer can be worked out from its keys and times."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import asknown as ak

SHAPES = ("even", "one-large-entity", "few-first-keys")
_HOUR = 3_600_000_000
# Hours count from the fourth century, so that even the longest entity's releases lie in the past.
_FIRST_HOUR = -14_000_000
_PERIODS = 100
_STEP = 2_000_000


@dataclass(frozen=True)
class Panel:
    """Each hour is released when it ends, and revised an hour later."""

    rows: int
    shape: str = "even"

    @property
    def keys(self):
        return ["region", "entity"] if self.shape == "few-first-keys" else ["entity"]

    def write(self, path):
        """Every first release, then every revision, so that the file is not in the store's order."""
        cells = self.rows // 2
        parts = (
            self._releases(np.arange(low, min(low + _STEP, cells)), revision)
            for revision in (0, 1)
            for low in range(0, cells, _STEP)
        )
        first = next(parts)
        with pq.ParquetWriter(path, first.schema) as writer:
            writer.write_table(first)
            for part in parts:
                writer.write_table(part)

    def late_revisions(self):
        """Of one cell in a hundred, published after every decision."""
        return self._releases(np.arange(0, self.rows // 2, 100), 8_000_000)

    def training_set(self, store, count):
        entity, period = self._place(np.random.default_rng(0).integers(0, self.rows // 2, count))
        decisions = pa.table(
            {**self._named(entity), "decided_at": _times(period + 1), "row": np.arange(count)}
        )
        x = ak.col("panel")
        return store.as_of().training_set(
            decisions, {"latest": x, "before": x.lag(1), "mean": x.rolling(6).mean()}
        )

    def check(self, path, count):
        """That the output holds every decision, in order, with the values known then."""
        done = 0
        for batch in pq.ParquetFile(path).iter_batches(_STEP):
            got = {name: batch[name].to_numpy(zero_copy_only=False) for name in batch.schema.names}
            period = batch["decided_at"].cast(pa.int64()).to_numpy() // _HOUR - _FIRST_HOUR - 1
            first = _value(got["entity"], period, 0)
            np.testing.assert_array_equal(got["row"], np.arange(done, done + len(batch)))
            np.testing.assert_array_equal(got["latest"], first)
            np.testing.assert_array_equal(got["before"], np.where(period >= 1, first - 0.75, np.nan))
            np.testing.assert_allclose(got["mean"], np.where(period >= 5, first - 13.75 / 6, np.nan), 1e-9)
            done += len(batch)
        assert done == count, f"{done:,} rows came out of {count:,}"

    def _place(self, cell):
        large = self.rows // 20 if self.shape == "one-large-entity" else 0
        entity, period = np.divmod(cell - large, _PERIODS)
        return np.where(cell < large, 0, entity + 1), np.where(cell < large, cell, period)

    def _named(self, entity):
        columns = {"region": pa.array(["north", "south", "west"]).take(entity % 3), "entity": entity}
        return {key: columns[key] for key in self.keys}

    def _releases(self, cell, revision):
        entity, period = self._place(cell)
        times = {"observed_at": _times(period), "released_at": _times(period + 1 + revision)}
        return pa.table({**self._named(entity), **times, "value": _value(entity, period, revision)})


def _value(entity, period, revision):
    return entity * 1000.0 + period + revision / 4


def _times(hours):
    return pa.array((_FIRST_HOUR + hours) * _HOUR, pa.timestamp("us", "UTC"))
