"""What a query reads stays in proportion to what it asks for."""

import numpy as np
import pandas as pd
import pytest

import asknown as ak
from asknown._query.plan import passes, wide
from asknown._storage import parquet
from tests.tables import monthly


@pytest.fixture
def reads(monkeypatch):
    """Each table that is read from a stored file."""
    tables, original = [], parquet.read_groups
    monkeypatch.setattr(parquet, "read_groups", lambda *given: tables.append(original(*given)) or tables[-1])
    return tables


@pytest.mark.parametrize(("entity", "cause"), [(123, "not published in time"), (999, "no key matched")])
def test_a_null_feature_of_one_row_lists_few_entities(tmp_path, monkeypatch, reads, entity, cause):
    monkeypatch.setattr(parquet, "GROUP_ROWS", 50)
    monkeypatch.setattr("asknown._storage.budget.cores", lambda: 2)
    rows = monthly(np.arange(10.0)).merge(pd.Series(range(400), name="id"), how="cross")
    ak.Store(tmp_path).ingest("x", rows, keys="id")
    reads.clear()
    view = ak.Store(tmp_path, memory_limit="100KB").as_of()
    with pytest.warns(ak.AsknownWarning, match=cause):
        view.scoring_set([entity], {"old": ak.col("x").lag(50)}).to_pandas()
    assert sum(map(len, reads)) < len(rows) / 5


def test_very_many_columns_are_read_a_few_at_a_time(tmp_path, monkeypatch, reads):
    monkeypatch.setattr(wide, "MOST_OUTPUTS", 8)
    monkeypatch.setattr(passes, "_MOST_ROWS", 1)
    monkeypatch.setattr(passes, "cores", lambda: 2)
    names, store = [f"c{number}" for number in range(40)], ak.Store(tmp_path)
    values = pd.DataFrame(np.arange(200.0).reshape(5, 40), columns=names)
    store.ingest("x", values.assign(id=range(5)), keys="id", frequency="records", released_at="2021-01-01")
    reads.clear()
    rows = store.as_of().scoring_set(range(5), {name: ak.col(f"x.{name}") for name in names})
    pd.testing.assert_frame_equal(rows.to_pandas()[names], values)
    assert [len(set(table.column_names) & set(names)) for table in reads] == [8] * 5


def test_long_text_is_queried_in_small_pieces(tmp_path, monkeypatch, reads):
    monkeypatch.setattr(parquet, "_GROUP_BYTES", 50_000)
    monkeypatch.setattr(parquet, "_GROUP_BYTES_A_COLUMN", 0)
    monkeypatch.setattr("asknown._storage.budget.cores", lambda: 2)
    texts = pd.DataFrame({"id": range(400), "body": [f"{number:5000}" for number in range(400)]})
    ak.Store(tmp_path).ingest("x", texts, keys="id", frequency="records", released_at="2021-01-01")
    reads.clear()
    view = ak.Store(tmp_path, memory_limit="4MB").as_of()
    for entities in ([7], range(400)):
        batches = view.scoring_set(entities, {"body": ak.col("x")}).batches()
        assert pd.concat(batches)["body"].tolist() == texts["body"][list(entities)].tolist()
    assert view.read("x")["body"].tolist() == texts["body"].tolist()
    assert max(table.nbytes for table in reads) < 300_000
