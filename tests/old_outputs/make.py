"""Wrote the store and the outputs beside it, when run by release d6797c4. Later code must not write them anew."""

import shutil
import tempfile
from pathlib import Path

import pandas as pd

import asknown as ak

HERE = Path(__file__).parent


def main():
    place = Path(tempfile.gettempdir()) / "pay.store"
    store = ak.Store(place)
    months = pd.period_range("2021-01", periods=12, freq="M")
    first = pd.DataFrame(
        {
            "id": "a",
            "observed_at": months.start_time,
            "released_at": (months + 1).start_time,
            "salary": [100.1 + 0.7 * month**2 for month in range(12)],
            "bonus": [50.0, *[None] * 11],
            "days": range(10, 22),
            "grade": list("xxxyyyyzzzzz"),
        }
    )
    revision = first[2:3].assign(released_at=pd.Timestamp("2021-08-01"), salary=90.3)
    store.ingest("pay", pd.concat([first, revision]), keys="id", frequency="M")
    view = store.as_of("2022-01-31")
    decisions = pd.DataFrame({"id": "a", "decided_at": months[3:].end_time.normalize()})
    salary, bonus, days, grade = (ak.col(f"pay.{name}") for name in ("salary", "bonus", "days", "grade"))
    features = {
        "mean": salary.rolling(3).mean(),
        "std": salary.rolling(4).std(),
        "growth": salary.log().diff(1),
        "days": days,
        "grade": grade,
        "long": days > 15,
        "age": salary.age(),
        "period": salary.observed_at(),
    }
    outputs = {
        "unchanged": (features, {"next": salary.exact(1)}),
        "filled": ({"total": salary + bonus.fill_null(0)}, None),
        "ratio": (None, {"raise": salary.exact(1) / salary - 1}),
    }
    for name, terms in outputs.items():
        view.training_set(decisions, *terms).to_parquet(HERE / f"{name}.parquet")
    shutil.move(place, HERE / "store")


if __name__ == "__main__":
    main()
