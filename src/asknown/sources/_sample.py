"""The UK outturns that ship with the package."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow.parquet as pq

from asknown._model.batch import Batch, Request, Source

_DATING = (
    "Each vintage is dated by the last day of the quarter in which it was current, not by its release day."
)


def uk_outturns() -> Source:
    """Gives sample data: UK GDP, prices, unemployment and earnings in 90 quarterly vintages.

    The key is `variable`. The series are the Office for National Statistics', as compiled by the Bank of
    England (MIT licence).

    Examples:
        >>> import asknown as ak
        >>> store = ak.Store("example.store")
        >>> _ = store.ingest("uk", ak.sources.uk_outturns())
        >>> len(store.as_of().releases("uk")["released_at"].unique())
        90
    """

    def read(_: Request) -> Iterator[Batch]:
        package = Path(__file__).parents[1]
        home = package if (package / "sample_data").is_dir() else package.parents[1]  # a wheel, or a checkout
        with pq.ParquetFile(home / "sample_data" / "fer_outturns.parquet") as file:
            table = file.read(["variable", "date", "vintage_date", "value"])
        yield Batch(
            table.rename_columns(["variable", "observed_at", "released_at", "value"]),
            defaults={"keys": ["variable"], "frequency": "Q", "timezone": "Europe/London"},
            snapshot="entity",
            archive=True,
            assumptions=(_DATING,),
        )

    return Source(read)
