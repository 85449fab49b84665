"""Terms that reach beyond a decision's own entity, on cases small enough to work out by hand."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import pandas as pd
import pytest

import asknown as ak

SALES, SECTOR = ak.col("sales"), ak.col("sectors")
AMOUNT = ak.col("payments.amount")
DEPARTMENT = ak.col("products").where(product=ak.col("payments.product"))


def table(columns, *rows):
    return pd.DataFrame(rows, columns=columns.split())


def fill(store):
    sales = table(
        "shop observed_at released_at value",
        ("a", "2024-01", "2024-02-05", 10.0),
        ("b", "2024-01", "2024-02-05", 30.0),
        ("c", "2024-01", "2024-02-05", 20.0),
        ("a", "2024-02", "2024-03-05", 11.0),
        ("b", "2024-02", "2024-03-05", 11.0),
        ("c", "2024-02", "2024-03-12", 50.0),
        ("a", "2024-01", "2024-03-20", 12.0),
    )
    store.ingest("sales", sales, keys="shop", frequency="M")
    sectors = table(
        "shop released_at sector",
        ("a", "2024-01-01", "food"),
        ("b", "2024-01-01", "food"),
        ("c", "2024-01-01", "toys"),
        ("b", "2024-02-20", "toys"),
    )
    store.ingest("sectors", sectors, keys="shop", frequency="records")
    products = table(
        "product released_at department",
        (1, "2024-01-01", "food"),
        (1, "2024-03-04", "drink"),
        (2, "2024-03-08", "food"),
    )
    store.ingest("products", products, keys="product", frequency="records")
    payments = table(
        "card id observed_at released_at terminal product amount",
        ("x", 1, "2024-03-01", "2024-03-01", "a", 1, 1.0),
        ("y", 1, "2024-03-02", "2024-03-03", "a", 2, 10.0),
        ("x", 2, "2024-03-05", "2024-03-05", "b", 1, 100.0),
        ("y", 1, "2024-03-02", "2024-03-10", "b", 2, 10.0),
        ("x", 3, "2024-03-25", "2024-03-25", "b", 1, 1000.0),
    )
    log = {"frequency": "events", "event_id": "id", "since": "2024-01-01", "reported_within": "1d"}
    store.ingest("payments", payments, keys="card", **log)
    return store


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return fill(ak.Store(tmp_path_factory.mktemp("stages") / "store"))


def values(store, feature, **decisions):
    frame = store.as_of().training_set(pd.DataFrame(decisions), {"f": feature}).to_pandas()
    return [None if pd.isna(value) else value for value in frame["f"]]


def test_a_decisions_own_columns_are_terms(store):
    asked = {"decided_at": "2024-03-06", "card": "x", "price": [202.0, 101.0, None]}
    assert values(store, ak.given("price") / AMOUNT.rolling("30d").sum(), **asked) == [2, 1, None]
    assert values(store, ak.given("price").is_null(), **asked) == [False, False, True]
    assert values(store, ak.decided_at() > "2024-03-05", decided_at=["2024-03-05", "2024-03-06"]) == [
        False,
        True,
    ]


def test_a_key_is_read_at_the_decision(store):
    assert values(store, SALES.where(shop=ak.given("to")), decided_at="2024-03-06", to=["c", "a", None]) == [
        20,
        11,
        None,
    ]


def test_a_lookup_is_as_it_stood_when_the_event_was_released(store):
    food = (AMOUNT * (DEPARTMENT == "food")).rolling("30d").sum()
    assert values(store, food, decided_at="2024-03-09", card=["x", "y"]) == [1, 10]
    assert values(store, food, decided_at=["2024-03-07", "2024-03-08"], card="y") == [0, 10]


def test_a_corrected_key_moves_the_event_from_its_release_on(store):
    spent = AMOUNT.keyed_by("terminal").rolling("30d").sum()
    asked = {"decided_at": ["2024-03-09", "2024-03-10"] * 2, "terminal": ["a", "a", "b", "b"]}
    assert values(store, spent, **asked) == [11, 1, 100, 110]


def test_a_feature_is_compared_with_entities_that_were_not_asked_about(store):
    peers = SALES.latest().across("shop")
    assert values(store, peers.rank(), decided_at=["2024-02-06", "2024-03-06"], shop="b") == [3, 1.5]
    assert values(store, peers.sum(), decided_at=["2024-01-06", "2024-02-06"]) == [None, 60]
    in_sector = SALES.latest().across("shop", by=SECTOR).mean()
    assert values(store, in_sector, decided_at=["2024-02-06", "2024-02-21"], shop="b") == [20, 25]


def test_a_total_waits_for_every_entity_and_follows_revisions(store):
    total = SALES.across("shop").sum()
    times = ["2024-03-06", "2024-03-12", "2024-03-20"]
    assert values(store, total, decided_at=times) == [60, 72, 72]
    assert values(store, total.diff(1), decided_at=times) == [None, 12, 10]
    assert values(store, SALES.across("shop", allow_missing=True).sum(), decided_at=times) == [22, 72, 72]
    read = store.as_of().read({"share": SALES / total}, keys="a")
    assert read["share"].tolist() == [12 / 62, 11 / 72]


@pytest.mark.filterwarnings("ignore:Null in every row")
def test_a_label_is_pending_until_all_its_peers_are_out(store):
    decisions = pd.DataFrame({"decided_at": ["2024-02-06"], "shop": "a"})
    labels = {"y": SALES.exact(0).across("shop").rank()}
    early, late = (
        store.as_of(at).training_set(decisions, {}, labels).to_pandas() for at in ("2024-03-06", None)
    )
    assert early["y"].isna().all()
    assert late.loc[0, ["y", "y_known_at"]].tolist() == [1.5, pd.Timestamp("2024-03-12")]


def test_a_given_label_enters_folds_once_it_is_known(store):
    decisions = table(
        "decided_at card fraud confirmed_at",
        ("2024-03-02", "x", True, "2024-03-20"),
        ("2024-03-03", "y", False, "2024-03-05"),
        ("2024-03-04", "y", False, None),
        ("2024-03-11", "y", False, "2024-03-30"),
    )
    decisions["confirmed_at"] = pd.to_datetime(decisions["confirmed_at"])
    labels = {"y": ak.given("fraud", known_at="confirmed_at")}
    training = store.as_of("2024-03-25").training_set(decisions, {"n": AMOUNT.rolling("7d").count()}, labels)
    assert training.xy()[1].index.tolist() == [0, 1]
    assert [
        fold.train.index.tolist() for fold in training.walk_forward(refits=["2024-03-10", "2024-03-20"])
    ] == [[1], [0, 1]]


FEATURES = {
    "ratio": ak.given("price") / AMOUNT.rolling("30d").sum(),
    "late": ak.decided_at() > "2024-03-09",
    "there": AMOUNT.keyed_by("terminal").where(terminal=ak.given("shop")).rolling("30d").sum(),
    "food": (AMOUNT * (DEPARTMENT == "food")).rolling("30d").sum(),
    "z": SALES.latest().across("shop", where=ak.key("shop") != "d", max_age="2mo").zscore(),
    "share": SALES / SALES.across("shop", by=SECTOR, allow_missing=True).sum(),
}
LABELS = {"y": SALES.exact(-1).across("shop").rank()}
DECISIONS = table(
    "decided_at card shop price",
    ("2024-03-06", "x", "a", 5.0),
    ("2024-03-12", "y", "b", 6.0),
    ("2024-03-09", "y", "c", 7.0),
)


def test_each_prints_and_parses_back():
    for expression in (*FEATURES.values(), *LABELS.values(), ak.given("a b", known_at="c")):
        assert ak.parse(str(expression)).node == expression.node


def test_every_way_of_running_gives_the_same_table(store, tmp_path):
    training = store.as_of().training_set(DECISIONS, FEATURES, LABELS)
    expected = training.to_pandas()
    assert expected.notna().all(axis=None)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        pd.testing.assert_frame_equal(training.to_pandas(executor=pool), expected)
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(training)).to_pandas(), expected)
    tight = ak.Store(store.path, memory_limit=200).as_of().training_set(DECISIONS, FEATURES, LABELS)
    pd.testing.assert_frame_equal(pd.concat(tight.batches(2)), expected)
    training.to_parquet(tmp_path / "set.parquet")
    pd.testing.assert_frame_equal(
        ak.rebuild(tmp_path / "set.parquet").to_pandas()[list(FEATURES)], expected[list(FEATURES)]
    )
    scored = store.as_of().scoring_set(DECISIONS.iloc[[1], 1:], FEATURES, at="2024-03-12").to_pandas()
    pd.testing.assert_frame_equal(scored[list(FEATURES)], expected.loc[[1], list(FEATURES)])
    assert training.summary().loc["y", "published"] == 3


def test_the_audit_finds_todays_vintage_in_a_staged_feature(store):
    view = store.as_of()
    training = view.training_set(DECISIONS, FEATURES, LABELS)
    assert view.audit(training.to_pandas(), FEATURES, LABELS).differences == 0
    features = {"total": SALES.latest().across("shop").sum(), "series": SALES.across("shop").sum()}
    leaky = view.training_set(["2024-02-06"], features).with_hindsight().to_pandas()
    audit = view.audit(leaky, features)
    assert audit.verdicts.iloc[0].tolist() == ["revised", "revised"]
    assert audit.cells["known"].tolist() == [60, 60]
