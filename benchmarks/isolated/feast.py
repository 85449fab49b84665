"""Feast's point-in-time join: the period is its event time, and the release its created time."""

from datetime import timedelta

import pandas as pd
from feast import Entity, FeatureStore, FeatureView, Field, FileSource, RepoConfig, ValueType
from feast.data_format import ParquetFormat
from feast.types import Float64, Int64


def contender(folder):
    folder = folder.resolve()
    config = RepoConfig(
        project="benchmark",
        provider="local",
        registry=str(folder / "feast-registry.db"),
        offline_store={"type": "duckdb"},
        online_store=None,
        entity_key_serialization_version=3,
        repo_path=folder,
    )
    source = FileSource(
        path=str(folder / "feast.parquet"),
        file_format=ParquetFormat(),
        timestamp_field="observed_at",
        created_timestamp_column="released_at",
    )
    entity = Entity(name="entity", value_type=ValueType.INT64)
    schema = [Field(name="entity", dtype=Int64), Field(name="sales", dtype=Float64)]
    view = FeatureView(
        name="panel", entities=[entity], schema=schema, source=source, ttl=timedelta(days=200), online=False
    )
    store = FeatureStore(config=config)
    store.apply([entity, view])
    decisions = pd.read_parquet(folder / "decisions.parquet")

    def run():
        asked = pd.DataFrame(
            {
                "row": decisions.index,
                "entity": decisions["entity"],
                "event_timestamp": decisions["decided_at"].dt.tz_localize("UTC"),
            }
        )
        job = store.get_historical_features(asked, ["panel:sales"], filter_by_created_timestamp=True)
        return decisions.assign(sales=job.to_df().set_index("row")["sales"])

    return run
