"""The UK outturns that ship with the package."""

from __future__ import annotations

from pathlib import Path

import pyarrow.parquet as pq

from asknown._ingest.ingest import IngestReport
from asknown._model.batch import Batch, Source
from asknown.store import Store

CREDIT = "Office for National Statistics series, as compiled by the Bank of England (MIT licence)"

_DATING = (
    "Each vintage is dated by the last day of the quarter in which it was current, not by its release day."
)


def load(store: Store, name: str = "uk") -> IngestReport:
    """Four quarterly series, keyed by `variable`."""
    package = Path(__file__).parent
    folder = (
        package / "sample_data" if (package / "sample_data").is_dir() else package.parents[1] / "sample_data"
    )
    table = pq.ParquetFile(folder / "fer_outturns.parquet").read(
        ["variable", "date", "vintage_date", "value"]
    )
    batch = Batch(
        table.rename_columns(["variable", "observed_at", "released_at", "value"]),
        defaults={"keys": ["variable"], "frequency": "Q", "timezone": "Europe/London"},
        snapshot="entity",
        assumptions=(_DATING,),
    )
    return store.ingest(name, Source(lambda _: [batch]))
