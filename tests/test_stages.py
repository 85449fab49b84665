"""Terms that reach beyond a decision's own entity, on cases small enough to work out by hand."""

import multiprocessing
import pickle
from concurrent.futures import ProcessPoolExecutor

import pandas as pd
import pytest

import asknown as ak
from asknown._query.fetch import loading
from asknown._query.stages import cross_sections
from asknown._query.stages.datasets import StagedDataset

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


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_a_given_label_that_was_known_at_its_decision_is_refused(store, zone):
    known = pd.to_datetime(["2024-03-01", "2024-03-09"]).tz_localize(zone)
    decisions = pd.DataFrame({"decided_at": "2024-03-06", "shop": "a", "late": True, "seen_at": known})
    late = ak.given("late", known_at="seen_at")
    for label in (late, late & (SALES.exact(-1) > 0)):
        training = store.as_of().training_set(decisions, {"sales": SALES}, {"y": label})
        with pytest.raises(ak.InputError, match=r"In 1 of 2 rows.*published='drop'"):
            training.xy()
        assert training.xy(published="drop")[1].to_dict() == {1: True}
        assert len(training.xy(published="keep")[1]) == 2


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
    prepared = store.as_of().prepare(FEATURES)
    assert (
        prepared.get("2024-03-12", card="y", shop="b", price=6.0) == expected.loc[1, list(FEATURES)].to_dict()
    )


def test_the_audit_finds_todays_vintage_in_a_staged_feature(store):
    view = store.as_of()
    training = view.training_set(DECISIONS, FEATURES, LABELS)
    assert view.audit(training.to_pandas(), FEATURES, LABELS).differences == 0
    features = {"total": SALES.latest().across("shop").sum(), "series": SALES.across("shop").sum()}
    leaky = view.training_set(["2024-02-06"], features).with_hindsight().to_pandas()
    audit = view.audit(leaky, features)
    assert audit.verdicts.iloc[0].tolist() == ["revised", "revised"]
    assert audit.cells["known"].tolist() == [60, 60]


def test_explain_says_what_is_read_and_when(store):
    text = store.as_of().training_set(DECISIONS, FEATURES, LABELS).explain()
    for phrase in (
        'ak.given("price") is your word',
        "payments.amount is keyed by terminal",
        'takes terminal from ak.given("shop"): read at the decision',
        "as it stood when each event's version was released",
        "period by period, inside each vintage",
        "once all their labels are out",
    ):
        assert phrase in text
    assert text.count("payments, version") == 1


def test_an_events_decision_has_its_first_version_and_outlasts_a_cancellation(store):
    log = table(
        "card id observed_at released_at amount",
        ("x", 1, "2024-03-01", "2024-03-03", 1.0),
        ("x", 1, "2024-03-01", "2024-03-04", 2.0),
        ("x", 2, "2024-03-09", "2024-03-02", 3.0),
        ("x", 2, None, "2024-03-05", None),
        ("y", 1, "2024-03-06", "2024-03-07", 4.0),
    )
    store.ingest(
        "orders",
        log,
        keys="card",
        frequency="events",
        event_id="id",
        since="2024-01-01",
        reported_within="5d",
    )
    decisions = store.as_of("2024-03-06").decisions("orders", "events")
    assert decisions.columns.tolist() == ["decided_at", "card", "id", "observed_at", "amount"]
    assert decisions["decided_at"].dt.day.tolist() == [3, 9] and decisions["amount"].tolist() == [1, 3]
    assert store.as_of().decisions("orders", "events", keys={"card": "y"})["amount"].tolist() == [4]


def test_decisions_at_releases_and_where_a_feature_holds(store):
    view = store.as_of("2024-03-15")
    in_toys = view.decisions("sales", "releases", where=SECTOR == "toys")
    assert list(zip(in_toys["decided_at"].dt.day, in_toys["shop"], strict=True)) == [
        (5, "c"),
        (5, "b"),
        (12, "c"),
    ]
    assert view.decisions("sales", "releases", keys=[])["decided_at"].dt.day.tolist() == [5, 5, 12]
    assert view.decisions("sales", ["2024-03-06"], where=ak.key("shop") != "b")["shop"].tolist() == ["a", "c"]


def test_a_recipe_takes_all_of_it(store, tmp_path):
    (tmp_path / "orders.csv").write_text(
        "decided_at,to,late,seen_at\n2024-03-06,c,true,2024-03-09\n2024-03-07,a,false,\n"
    )
    head = f"store = '{store.path}'\n[decisions]\n"
    (tmp_path / "file.toml").write_text(
        head
        + """file = "orders.csv"
        [features]
        there = 'ak.col("sales").where(shop=ak.given("to"))'
        [labels]
        y = 'ak.given("late", known_at="seen_at")'"""
    )
    X, y = ak.build(tmp_path / "file.toml").xy()
    assert X["there"].tolist() == [20] and y.tolist() == [True]
    (tmp_path / "events.toml").write_text(
        head + """times = "events"\nentities = "payments"\nwhere = 'ak.given("amount") > 50'"""
    )
    assert ak.build(tmp_path / "events.toml").to_pandas()["amount"].tolist() == [100, 1000]


def test_a_label_across_entities_that_was_already_public_is_refused(store):
    training = store.as_of().training_set(
        ["2024-03-06", "2024-03-13"],
        {"n": SALES.latest().across("shop").count()},
        {"y": SALES.exact(-1).across("shop").sum()},
    )
    with pytest.raises(ak.InputError, match=r"In 1 of 2 rows.*published='drop'"):
        training.xy()
    assert training.xy(published="drop")[1].to_dict() == {0: 72}


MEAN_AHEAD, TOTAL = SALES.exact(0).across("shop").mean(), SALES.across("shop").sum()


@pytest.mark.parametrize(
    ("base", "label", "restated", "as_known"),
    [
        (SALES, lambda base: (SALES.exact(0) / base).across("shop").min(), 11 / 30, 11 / 30),
        (SALES, lambda base: MEAN_AHEAD / base, 24 / 12, 24 / 10),
        (SALES, lambda base: SALES.exact(0) / base.across("shop").mean(), 11 * 3 / 62, 11 / 20),
        (SALES.latest(), lambda base: MEAN_AHEAD / base.across("shop").mean(), 72 / 62, 72 / 60),
        (TOTAL, lambda base: TOTAL.exact(0, wait="10d") / base, 72 / 62, 72 / 60),
        (TOTAL, lambda base: SALES.exact(0) / base, 11 / 62, 11 / 60),
    ],
)
def test_a_label_with_peers_must_say_which_vintage_it_means(store, base, label, restated, as_known):
    def value(base):
        decisions = pd.DataFrame({"decided_at": ["2024-02-06"], "shop": "a"})
        return store.as_of().training_set(decisions, {}, {"y": label(base)}).to_pandas()["y"].item()

    with pytest.raises(ak.InputError, match="mix two vintages"):
        value(base)
    assert [value(base.restated()), value(base.as_known())] == pytest.approx([restated, as_known])


def test_an_event_that_no_window_owns_is_refused_among_peers_too(tmp_path):
    days = pd.date_range("2024-01-01 09:00", periods=30, tz="UTC")
    log = pd.DataFrame({"card": "x", "id": range(30), "observed_at": days, "n": 1})
    store, options = ak.Store(tmp_path), {"event_id": "id", "since": "2024-01-01", "reported_within": "2h"}
    store.ingest("taps", log, keys="card", frequency="events", delay="1h", **options)

    def labels(**closed):
        label = ak.col("taps").within("1h", **closed).count().across("card").sum()
        label *= ak.col("taps").rolling("1h").count() + 1
        return (
            store.as_of()
            .training_set(log[:20].assign(decided_at=days[:20]), {}, {"y": label})
            .to_pandas()["y"]
        )

    with pytest.raises(ak.InputError, match="closed='both'"):
        labels()
    assert labels(closed="both")[1:].eq(1).all()


@pytest.fixture(scope="module")
def closures(tmp_path_factory):
    """Shop `b` sells 10 a month until it closes after March, and `a` sells 1 all year."""
    store, months = (
        ak.Store(tmp_path_factory.mktemp("closures")),
        pd.period_range("2023-01", "2023-12", freq="M"),
    )
    rows = [("a", month, 1.0) for month in months] + [("b", month, 10.0) for month in months[:3]]
    store.ingest("sales", table("shop observed_at value", *rows), keys="shop", delay="5d")
    return store.as_of()


def test_entities_that_stopped_need_max_age(closures):
    with pytest.raises(ak.InputError, match=r"stopped reporting.*across.*max_age="):
        closures.read({"total": SALES.across("shop").sum()})
    with pytest.raises(ak.InputError, match="max_age="):
        closures.training_set(["2023-10-10"], {"total": SALES.latest().across("shop").sum()})
    with pytest.raises(ak.InputError, match="max_age="):
        closures.prepare({"total": SALES.latest().across("shop").sum()}).get("2023-02-10")
    totals = closures.read({"total": SALES.across("shop", max_age="2mo").sum()}, end="2023-07")
    assert dict(zip(totals["observed_at"].dt.month, totals["total"], strict=True)) == {
        1: 11,
        2: 11,
        3: 11,
        6: 1,
        7: 1,
    }
    features = {age: SALES.latest().across("shop", max_age=age).sum() for age in ("2mo", "forever")}
    assert closures.training_set(["2023-10-10"], features).x().to_numpy().tolist() == [[1, 11]]


def test_a_label_that_fills_missing_entities_still_skips_the_nulls_that_it_allows(closures):
    ratio = SALES / (SALES - 1)  # null for shop a, which is not missing
    label = ratio.across("shop", max_age="2mo", allow_missing=True).sum().exact(0, wait="1mo", gaps=0)
    assert closures.training_set(["2023-02-10"], {}, {"y": label}).to_pandas()["y"].tolist() == [10 / 9]


def test_a_filled_entity_counts_once_its_value_is_overdue(closures):
    filled = SALES.fill_null(0)
    totals = closures.read({"total": filled.across("shop", max_age="forever").sum()}, end="2023-06")
    assert totals["total"].tolist() == [11, 11, 11, 1, 1, 1]
    counts = closures.read({"shops": filled.across("shop", max_age="2mo").count()}, end="2023-07")
    assert counts["shops"].tolist() == [2, 2, 2, 2, 2, 1, 1]
    hours = pd.date_range("2023-04-20", "2023-05-20", freq="h", tz="UTC")
    features = {"total": filled.latest().across("shop", max_age="forever").sum()}
    features |= {shop: SALES.where(shop=shop).fill_null(0).latest() for shop in "ab"}
    frame = closures.training_set(hours, features).to_pandas()
    assert frame["total"].equals(frame["a"] + frame["b"]) and {*frame["total"]} == {11, 1}


def test_entities_that_stopped_drop_out_of_no_label_unless_the_user_says_so(closures):
    def labels(label):
        decisions = pd.DataFrame({"decided_at": ["2023-02-10", "2023-03-10"], "shop": "a"})
        frame = closures.training_set(decisions, {}, {"y": label}).to_pandas()
        return frame["y"].fillna(-1).tolist(), frame["y_known_at"].dt.month.fillna(-1).tolist()

    total = SALES.across("shop", max_age="2mo").sum()
    with pytest.raises(ak.InputError, match="Add wait="):
        labels(total.exact(1))
    with pytest.raises(ak.InputError, match='gaps="last"'):
        labels(total.exact(1, wait="1mo"))
    assert labels(total.exact(1, wait="1mo", gaps="last")) == ([11, 11], [5, 6])
    assert labels(total.exact(1, wait="1mo", gaps=0)) == ([11, 1], [5, 6])
    assert labels(total.exact(1, wait="1mo", gaps="drop")) == ([11, -1], [5, -1])

    with pytest.raises(ak.InputError, match="survivors"):
        labels(SALES.exact(1).across("shop", max_age="2mo").rank())
    ranks = {"y": SALES.exact(1).across("shop", max_age="2mo").rank()}
    rows = pd.DataFrame({"decided_at": ["2023-02-10", "2023-03-10"], "shop": "a"})
    assert closures.training_set(rows, {}, ranks).summary().loc["y", ["published", "stopped"]].tolist() == [
        1,
        1,
    ]
    assert labels(SALES.exact(1, wait="1mo", gaps=0).across("shop", max_age="2mo").rank()) == ([1, 2], [5, 6])


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        (lambda: SALES.where(shop=SECTOR.exact(1)), "looks ahead"),
        (lambda: SALES.latest().across("shop", by=SALES.exact(1)).rank(), "looks ahead"),
        (lambda: SALES.latest().across("shop", where=SALES.restated() > 0).rank(), "looks ahead"),
        (lambda: ak.given("price", known_at="decided_at"), "looks ahead"),
        (lambda: (SALES * ak.given("price")).across("shop").rank(), "never over your rows"),
        (lambda: SALES.across("shop"), "lacks a statistic"),
        (lambda: SALES.across("shops").sum(), "not a key"),
        (lambda: SALES.across("shop", where=SALES).sum(), "takes a boolean"),
        (lambda: SALES.across("shop", by="sector").sum(), "not an expression"),
        (lambda: SALES.latest().across("shop", by=AMOUNT.latest()).sum(), "no key 'card'"),
        (lambda: SALES.latest().across("shop", allow_missing=True).sum(), "only a series"),
        (lambda: SALES.settled("1mo").across("shop").sum(), "Put it after"),
        (lambda: SALES.where(shop=SECTOR).across("shop").sum(), r"Put \.latest\(\)"),
        (lambda: SECTOR.across("shop").count(), r"Put \.latest\(\)"),
        (lambda: SECTOR.latest().across("shop").mean(), "needs numbers"),
        (lambda: SECTOR.latest().across("shop", max_age="1y").count(), "counts from observed_at"),
        (lambda: AMOUNT.across("card").sum(), "a window"),
        (lambda: SALES.where(shop=ak.given("price")), "would never match"),
        (lambda: SALES.where(shop=ak.given("prize")), "price"),
        (lambda: SALES.keyed_by("value"), "for event logs"),
        (lambda: AMOUNT.keyed_by("amount").rolling("1d").sum(), "text or a whole number"),
        (lambda: AMOUNT.keyed_by("terminl").rolling("1d").sum(), "terminal"),
        (lambda: (AMOUNT * 2).keyed_by("terminal"), "straight after"),
        (lambda: (AMOUNT * AMOUNT.keyed_by("terminal")).rolling("1d").sum(), "different sources"),
        (lambda: AMOUNT.where(card=ak.col("payments.terminal")).rolling("1d").sum(), r"\.latest\(\)"),
        (lambda: SALES.where(shop=ak.col("payments.product")).rolling("1d").sum(), "would never match"),
    ],
)
def test_what_has_no_meaning_or_could_leak_is_refused(store, feature, message):
    with pytest.raises(ak.InputError, match=message):
        store.as_of().training_set(DECISIONS, {"f": feature()})


def test_an_outcome_among_the_decisions_needs_its_time_and_is_no_feature(store):
    decisions = DECISIONS.assign(seen_at=pd.Timestamp("2024-04-01"))
    with pytest.raises(ak.InputError, match="known_at="):
        store.as_of().training_set(decisions, {}, {"y": ak.given("price") > 5})
    with pytest.raises(ak.InputError, match="not known at the decision"):
        store.as_of().training_set(decisions, FEATURES, {"y": ak.given("price", known_at="seen_at")})
    with pytest.raises(ak.InputError, match="read at a decision"):
        store.as_of().read({"f": SALES.where(shop=SECTOR)})


def test_a_log_too_large_to_hold_is_keyed_anew_only_once(store, monkeypatch):
    builds, build = [], StagedDataset._build
    monkeypatch.setattr(StagedDataset, "_build", lambda dataset: builds.append(dataset) or build(dataset))
    spent, tight = AMOUNT.keyed_by("terminal").rolling("30d").sum(), ak.Store(store.path, memory_limit=200)
    assert values(tight, spent, decided_at="2024-03-10", terminal=["a", "b"]) == [1, 110]
    assert len(builds) == 1


def test_a_large_log_is_read_once_for_its_own_windows_and_its_lookups(store, monkeypatch):
    reads, load = [], loading.load
    monkeypatch.setattr(
        loading, "load", lambda dataset, *rest: reads.append(dataset.name) or load(dataset, *rest)
    )
    features = {
        "all": AMOUNT.rolling("30d").sum(),
        "food": AMOUNT.filter(DEPARTMENT == "food").rolling("30d").sum(),
    }
    view = ak.Store(store.path, memory_limit=200).as_of("2024-03-05")
    assert view.scoring_set(["x"], features).to_pandas()[["all", "food"]].to_numpy().tolist() == [[101, 1]]
    assert reads.count("payments") == 1

    # A source with a fixed key may have read the same range first, without the column to look up by.
    features = {"all": ak.col("payments.amount").where(card="x").rolling("30d").sum() + features["food"]}
    assert view.scoring_set(["x"], features).to_pandas()["all"].tolist() == [102]


def test_across_reads_an_entity_only_when_it_changes(tmp_path, monkeypatch):
    """Each of 2,000 payments has a time of its own, and 200 cards would make 400,000 readings."""
    times = pd.date_range("2024-01-10", periods=2000, freq="h", tz="UTC")
    log = pd.DataFrame(
        {"card": range(2000), "id": 0, "observed_at": times, "released_at": times, "amount": 1.0}
    )
    log["card"], log["id"] = log["card"] % 200, log["card"]
    store, options = ak.Store(tmp_path), {"event_id": "id", "since": "2024-01-01", "reported_within": "1h"}
    store.ingest("payments", log, keys="card", frequency="events", **options)
    readings, evaluate = [], cross_sections.evaluate
    monkeypatch.setattr(
        cross_sections, "evaluate", lambda *given: readings.append(given[2].length) or evaluate(*given)
    )
    total = AMOUNT.rolling("24h").sum().across("card").sum()
    assert values(store, total, decided_at=times) == [*range(1, 24), *[24] * 1977]
    assert sum(readings) < 10_000


def test_an_entity_that_where_leaves_out_has_no_rank_in_a_series(store):
    rank = SALES.across("shop", where=ak.key("shop") != "a").rank()
    decisions = {"decided_at": "2024-03-25", "shop": ["a", "b", "c"]}
    assert values(store, rank, **decisions) == [None, 1, 2]
    assert values(store, rank.lag(1), **decisions) == [None, 2, 1]
