"""Long text under a small limit: 800 MB is ingested, looked up once, and written out as a training set."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import asknown as ak
from stress.memory import measure_apart

DOCUMENTS, LENGTH, LIMIT = 20_000, 40_000, 256_000_000


def run(folder):
    """Whether every step stayed within the limit, beyond what Python and the libraries take when idle."""
    peaks = {
        step.__name__[1:]: measure_apart(step, Path(folder), LIMIT)[1]
        for step in (_generate, _idle, _ingest, _lookup, _train)
    }
    grown = {name: peaks[name] - peaks["idle"] for name in ("ingest", "lookup", "train")}
    print(f"800 MB of text: {', '.join(f'{name} +{size / 1e6:.0f} MB' for name, size in grown.items())}")
    return max(grown.values()) <= LIMIT


def _document(number):
    return np.random.default_rng(number).bytes(LENGTH // 2).hex()


def _generate(store, folder):
    with pq.ParquetWriter(
        folder / "source.parquet", pa.schema({"id": pa.int64(), "body": pa.string()})
    ) as writer:
        for numbers in np.arange(DOCUMENTS).reshape(-1, 200):
            writer.write_table(pa.table({"id": numbers, "body": list(map(_document, numbers))}))


def _idle(store, folder):
    pass


def _ingest(store, folder):
    store.ingest("texts", folder / "source.parquet", keys="id", frequency="records", released_at="2020-01-01")


def _lookup(store, folder):
    found = store.as_of().scoring_set([12_345], {"body": ak.col("texts")}).to_pandas()
    assert found["body"].tolist() == [_document(12_345)]


def _train(store, folder):
    decisions = pd.DataFrame(
        {"id": np.random.default_rng(0).permutation(DOCUMENTS), "decided_at": "2021-01-01"}
    )
    store.as_of().training_set(decisions, {"body": ak.col("texts")}).to_parquet(folder / "training.parquet")
    first = next(pq.ParquetFile(folder / "training.parquet", pre_buffer=False).iter_batches(10))
    assert first["body"].to_pylist() == list(map(_document, decisions["id"][:10]))
