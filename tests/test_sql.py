"""`view.sql` shows what `read` and `history` do, and reads only what a query needs."""

import tempfile
import threading
from itertools import product
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

import asknown as ak
from asknown._storage import parquet
from tests.oracle.bridge import load, new_store, python
from tests.oracle.worlds import FREQUENCIES, World, seeded
from tests.tables import monthly

pytestmark = pytest.mark.filterwarnings("ignore::asknown.AsknownWarning")


def rows(frame):
    return [list(frame), *([python(value) for value in row] for row in frame.astype(object).to_numpy())]


@pytest.mark.parametrize("frequency", FREQUENCIES)
@seeded(2)
def test_the_tables_are_those_of_read_and_history(frequency, rng):
    world = World(rng, frequency)
    with pytest.MonkeyPatch.context() as patch, new_store() as store:
        patch.setattr(parquet, "GROUP_ROWS", 16)
        load(store, {"main": world.main}, rng, pieces=3)
        view = ak.Store(store.path, memory_limit=rng.choice([50_000, None])).as_of(world.cutoff())
        for table, whole in {"main": view.read("main"), "main_history": view.history("main")}.items():
            assert rows(view.sql(f"FROM {table}")) == rows(whole)
            assert view.sql(f"SELECT count(*) FROM {table}").iloc[0, 0] == len(whole)
            shown, tested = rng.choice(list(whole)), rng.choice([*world.main.keys] * 3 + list(whole))
            if values := whole[tested].dropna().tolist():
                value = rng.choice(values)
                found = view.sql(f'SELECT "{shown}" FROM {table} WHERE "{tested}" = ?', [value])
                assert rows(found) == rows(whole.loc[whole[tested] == value, [shown]])


@pytest.fixture
def shops(store, monkeypatch):
    """Two regions of 500 shops, in row groups of 100, and a later file that revises every tenth shop."""
    monkeypatch.setattr(parquet, "GROUP_ROWS", 100)
    first = pd.DataFrame(
        {
            "region": np.repeat(["north", "south"], 500),
            "shop": range(1000),
            "observed_at": "2021-01",
            "a": 1.0,
        }
    ).assign(b=np.arange(1000.0))
    for release, batch in {"2021-02-05": first, "2021-03-05": first[::10].assign(a=2.0)}.items():
        store.ingest("sales", batch, keys=["region", "shop"], frequency="M", released_at=release)
    return store


@pytest.fixture
def reads(monkeypatch):
    """The row groups and columns of each read from a file."""
    seen, original = [], parquet.read_groups

    def noting(folder, file, footer, groups, layout, names):
        seen.append((groups, names))
        return original(folder, file, footer, groups, layout, names)

    monkeypatch.setattr(parquet, "read_groups", noting)
    return seen


@pytest.mark.parametrize(
    ("condition", "total", "most_groups"),
    [
        ("region = 'south' AND shop = 750", 2, 4),
        ("region = 'south' AND shop BETWEEN 599 AND 600", 3, 4),
        ("region > 'north'", 550, 7),
        ("region IN ('east', 'north')", 550, 7),
        ("region = 'north' AND shop = 750", None, 3),
        ("shop % 2 = 0 OR region IS NULL", 600, 11),
    ],
)
def test_a_filter_on_keys_reads_only_their_row_groups(shops, reads, condition, total, most_groups):
    assert python(shops.as_of().sql(f"SELECT sum(a) FROM sales WHERE {condition}").iloc[0, 0]) == total
    assert sum(len(groups) for groups, _ in reads) <= most_groups
    assert not any("b" in names for _, names in reads)


@seeded(1)
def test_no_filter_on_keys_skips_a_row_that_meets_it(rng):
    values = {"a": ["", "B", "a", "ab", "é", "😀"], "b": [-(2**62), -1, 0, 7, 2**62], "c": ["x", "y", "z"]}
    whole = pd.DataFrame(rng.sample(list(product(*values.values())), 70), columns=list(values)).assign(v=1)

    def condition():
        key = rng.choice(list(values))
        one, other = map(repr, rng.sample(values[key], 2))
        compared = [f"{operator} {one}" for operator in ("=", "<>", "<", "<=", ">", ">=")]
        return (
            f"{key} {rng.choice([*compared, f'IN ({one}, {other})', f'NOT IN ({one}, {other})', 'NOTNULL'])}"
        )

    with pytest.MonkeyPatch.context() as patch, new_store() as store, duckdb.connect() as plain:
        patch.setattr(parquet, "GROUP_ROWS", 4)
        for part in (whole[:50], whole[50:]):
            store.ingest("x", part, keys=list(values), frequency="records", released_at="2020-01-01")
        plain.execute("CREATE TABLE x AS FROM whole")
        for _ in range(25):
            where = f"{condition()} {rng.choice(['AND', 'AND', 'OR'])} {condition()}"
            query = f"SELECT a, b, c FROM x WHERE {where} ORDER BY ALL"
            assert rows(store.as_of().sql(query)) == rows(plain.sql(query).df()), where


@pytest.mark.parametrize("name", ['a "b"', "it's", "x.y", "(a)", "a\\b\n", "Łódź", "0"])
def test_a_filter_finds_a_column_of_any_name(store, name):
    store.ingest("x", monthly([1.0, 2.0], **{name: [5, 6]}))
    quoted = name.replace('"', '""')
    assert store.as_of().sql(f'SELECT value FROM x WHERE "{quoted}" > 5')["value"].tolist() == [2]


def test_a_filter_on_a_value_does_not_bring_back_one_that_was_revised(shops):
    assert len(shops.as_of().sql("SELECT shop FROM sales WHERE a = 1")) == 900
    assert len(shops.as_of("2021-03-04").sql("SELECT shop FROM sales WHERE a = 1")) == 1000


def test_the_history_shows_no_later_release(shops):
    query = "SELECT count(*), count(superseded_at), max(a) FROM sales_history"
    assert shops.as_of("2021-03-04").sql(query).iloc[0].tolist() == [1000, 0, 1]
    assert shops.as_of("2021-03-05").sql(query).iloc[0].tolist() == [1100, 100, 2]


def test_a_table_can_be_scanned_twice_and_left_unfinished(shops):
    view, threads = ak.Store(shops.path, memory_limit=50_000).as_of(), threading.active_count()
    joined = view.sql("SELECT count(*) FROM sales x JOIN sales y ON x.shop = y.shop + 1")
    assert joined.iloc[0, 0] == 999
    assert view.sql("SELECT shop FROM sales LIMIT 2")["shop"].tolist() == [0, 1]
    assert threading.active_count() <= threads


def test_a_dataset_keeps_its_own_name_though_that_ends_in_history(store):
    store.ingest("x", monthly([1.0]))
    store.ingest("X_History", monthly([2.0]))
    assert_frame_equal(store.as_of().sql("FROM x_history"), store.as_of().read("x_history"))


def test_a_damaged_block_is_refused_only_by_the_queries_that_need_it(store, monkeypatch):
    monkeypatch.setattr(parquet, "GROUP_ROWS", 6000)
    table = pa.table({"k": np.arange(60_000), "v": np.random.default_rng(0).random(60_000)})
    store.ingest("x", table, keys="k", frequency="records", released_at="2020-01-01")
    path = next(Path(store.path).rglob("*.parquet"))
    content = bytearray(path.read_bytes())
    content[len(content) * 3 // 4] ^= 1
    path.write_bytes(content)
    assert store.as_of().sql("SELECT v FROM x WHERE k = 5")["v"].tolist() == [table["v"][5].as_py()]
    with pytest.raises(ak.StoreError, match=path.name):
        store.as_of().sql("SELECT sum(v) FROM x")


def test_a_query_past_the_memory_limit_spills_or_says_to_raise_it(shops, tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    small, large = (ak.Store(shops.path, memory_limit=limit).as_of() for limit in ("100MB", "2GB"))
    texts = "SELECT repeat('x', 1000) || range AS text FROM range(200_000)"
    assert small.sql(f"CREATE TABLE t AS {texts}; SELECT count(text) FROM t").iloc[0, 0] == 200_000
    assert not list(scratch.iterdir())
    held_whole = f"SELECT len(list(text)) FROM ({texts})"
    with pytest.raises(ak.InputError, match="larger memory_limit="):
        small.sql(held_whole)
    assert large.sql(held_whole).iloc[0, 0] == 200_000
