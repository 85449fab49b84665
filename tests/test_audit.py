import io

import numpy as np
import pandas as pd
import polars as pl
import pytest

import asknown as ak
from asknown.builds import audit_file
from benchmarks import audit as benchmark

MONTHS = pd.period_range("2019-01", "2021-12", freq="M")
DAYS = pd.date_range("2020-06-20", periods=8, freq="30D")
a, b = ak.col("a"), ak.col("b")


def releases(seed, day):
    """Every month of two firms, out on `day` of the next, and revised 1, 5 and 14 months after that."""
    rows = [
        (firm, month.start_time, (month + 1 + late).start_time + pd.Timedelta(days=day - 1))
        for firm in ("01", "02")
        for month in MONTHS
        for late in (0, 1, 5, 14)
    ]
    frame = pd.DataFrame(rows, columns=["firm", "observed_at", "released_at"])
    return frame.assign(value=np.random.default_rng(seed).uniform(1, 2, len(frame)))


RAW = {"a": releases(1, 10), "b": releases(2, 25)}


def vintage(name, firm, time):
    """The series as it stood, by pandas alone."""
    rows = RAW[name][(RAW[name]["firm"] == firm) & (RAW[name]["released_at"] <= time)]
    return rows.groupby("observed_at")["value"].last()


@pytest.fixture(scope="module")
def firms(tmp_path_factory):
    store = ak.Store(tmp_path_factory.mktemp("audit"))
    for name, frame in RAW.items():
        store.ingest(name, frame, keys="firm", frequency="M")
    return store


@pytest.fixture
def decisions():
    rows = pd.DataFrame([(f, d) for d in DAYS for f in ("02", "01")], columns=["firm", "decided_at"])
    return rows.set_axis(range(100, 100 + len(rows)))


FEATURES = {
    "level": (a, lambda a, b: a),
    "change": (a.diff(3), lambda a, b: a.diff(3)),
    "mean": (a.rolling(4).mean(), lambda a, b: a.rolling(4).mean()),
    "long": (a.rolling(17, 3).sum(), lambda a, b: a.rolling(17, 3).sum()),
    "ratio": (a / b, lambda a, b: (a / b).dropna()),
}
EXPRESSIONS = {name: expression for name, (expression, _) in FEATURES.items()}


def computed(name, firm, time):
    return FEATURES[name][1](vintage("a", firm, time), vintage("b", firm, time))


def test_an_honest_table_has_no_leak(firms, decisions):
    for name in FEATURES:
        decisions[name] = [computed(name, *row).iloc[-1] for row in decisions[["firm", "decided_at"]].values]
    audit = firms.as_of().audit(decisions, EXPRESSIONS)
    assert (audit.leaks, audit.differences, len(audit.cells)) == (0, 0, 0)
    assert audit.counts["correct"].tolist() == [16] * 5


@pytest.mark.parametrize("name", FEATURES)
def test_every_planted_cell_is_found_and_named(firms, decisions, name):
    # How many months later the vintage is, and how many periods later the value.
    plants = {
        (0, 0): "correct",
        (1, 0): "revised",
        (6, 0): "revised",
        (40, 0): "revised",
        (1, 1): "unpublished",
        (4, 2): "unpublished",
        (40, 1): "unpublished",
        (40, 7): "unpublished",
        (40, -2): "revised",
        (0, -1): "stale",
        (-3, -3): "stale",
    }
    table, expected = decisions.head(len(plants) + 1).copy(), [*plants.values(), "unexplained"]
    values = []
    for (months, periods), (firm, day) in zip(plants, table[["firm", "decided_at"]].values, strict=False):
        period = computed(name, firm, day).index[-1] + pd.DateOffset(months=periods)
        values.append(computed(name, firm, day + pd.DateOffset(months=months))[period])
    table[name] = [*values, 123.0]
    audit = firms.as_of().audit(table, {name: EXPRESSIONS[name]})
    assert audit.verdicts[name].tolist() == expected
    assert audit.leaks == 8

    for _, cell in audit.cells.query("verdict != 'unexplained'").iterrows():
        then, before = (
            computed(name, cell["firm"], cell["knowable_at"] - pd.Timedelta(days=d)) for d in (0, 1)
        )
        assert then[cell["observed_at"]] == pytest.approx(cell["value"])
        assert before.get(cell["observed_at"], 0) != pytest.approx(cell["value"])
        assert cell["known"] == pytest.approx(computed(name, cell["firm"], cell["decided_at"]).iloc[-1])


def test_one_dataset_may_leak_while_another_is_honest(firms, decisions):
    def plant(firm, day):
        known_a, known_b = vintage("a", firm, day), vintage("b", firm, day)
        final, shared = vintage("b", firm, "2030"), min(known_a.index[-1], known_b.index[-1])
        own = day.replace(day=1)
        return {
            "series": known_a[shared] / final[shared],
            "terms": known_a.iloc[-1] - final[known_b.index[-1]],
            "joined": vintage("a", firm, "2030")[own] - final[own],
            "late": vintage("a", firm, day + pd.Timedelta(days=45)).iloc[-1]
            - vintage("b", firm, day + pd.Timedelta(days=45)).iloc[-1],
        }

    table = decisions.join(pd.DataFrame([plant(*row) for row in decisions.values], decisions.index))
    gap = a.latest() - b.latest()
    counts = firms.as_of().audit(table, {"series": a / b, "terms": gap, "joined": gap, "late": gap}).counts
    assert counts["revised"].tolist() == [16, 16, 0, 0]
    assert counts["unpublished"].tolist() == [0, 0, 16, 16]


def test_hindsight_is_all_revised_even_from_past_the_cutoff(firms, decisions):
    features = {**EXPRESSIONS, "first": a.nth_release(1), "quarter": a.resample("Q").mean(), "at": a.at(-2)}
    table = firms.as_of().training_set(decisions, features).with_hindsight().to_pandas()
    for cutoff in (None, DAYS[-1]):
        audit = firms.as_of(cutoff).audit(table, features)
        assert audit.counts["revised"].tolist() == [16] * 8
    assert (audit.cells["knowable_at"] > audit.cells["decided_at"]).all()


def test_a_label_not_published_by_the_cutoff_is_a_leak(firms, decisions):
    labels = {"next": a.exact(1), "mean": a.within(3).mean(), "gain": a.exact(2) - a.as_known()}
    view = firms.as_of("2020-11-30")
    honest = view.training_set(decisions, labels=labels).to_pandas()
    assert view.audit(honest, labels=labels).differences == 0

    today = firms.as_of().training_set(decisions, labels=labels).to_pandas()
    audit = view.audit(today, labels=labels)
    for name in labels:
        assert (
            audit.verdicts[name].tolist() == np.where(honest[name].isna(), "unpublished", "revised").tolist()
        )
        dates = audit.cells.query("column == @name")["knowable_at"]
        assert dates.tolist() == today[f"{name}_known_at"].tolist()
    assert firms.as_of().audit(honest, labels=labels).counts["stale"].tolist() == [16] * 3


def test_many_rows_get_the_verdicts_that_few_do(firms, decisions):
    terms = {
        "features": {"mean": EXPRESSIONS["mean"]},
        "labels": {"next": a.exact(1), "max": a.within(4).max()},
    }
    table = firms.as_of("2021-05-31").training_set(decisions, **terms).with_hindsight().to_pandas()
    few, many = (firms.as_of("2021-01-31").audit(pd.concat([table] * n), **terms) for n in (1, 300))
    assert few.leaks == few.differences > 40
    pd.testing.assert_frame_equal(many.counts, few.counts * 300)
    pd.testing.assert_frame_equal(many.cells.drop_duplicates(), few.cells)


def test_a_table_that_went_through_csv_is_still_honest(firms, decisions):
    features = {**EXPRESSIONS, "high": a.at(-1) > 1.5, "age": a.age(), "month": a.observed_at()}
    view = firms.as_of()
    honest = view.training_set(decisions, features).to_pandas()
    text = pd.read_csv(io.StringIO(honest.to_csv(index=False)), dtype={"firm": str})
    single = honest.astype(dict.fromkeys(EXPRESSIONS, "float32"))
    for table in (text, single, pl.from_pandas(honest), honest.set_index(["firm", "decided_at"])):
        assert view.audit(table, features).differences == 0


def test_a_rounded_table_needs_a_tolerance_and_still_shows_its_leaks(firms, decisions):
    view = firms.as_of()
    training = view.training_set(decisions, {"level": a})
    honest, leaky = (t.to_pandas().round({"level": 5}) for t in (training, training.with_hindsight()))
    strict = view.audit(honest, {"level": a})
    assert (strict.leaks, strict.differences) == (0, 16)
    assert "tolerance" in strict.summary()
    assert view.audit(honest, {"level": a}, tolerance=5e-6).differences == 0
    assert view.audit(leaky, {"level": a}, tolerance={"level": 5e-6}).leaks == 16


def test_a_value_that_was_public_is_no_leak(firms, decisions):
    view = firms.as_of()
    table = view.training_set(decisions, {"x": a.lag(1), "y": a.lag(3)}).to_pandas().assign(z=np.nan)
    audit = view.audit(table, {"x": a.lag(1).nth_release(1), "y": a.settled("12mo"), "z": a})
    assert audit.leaks == 0
    assert audit.counts.loc[["y", "z"], "stale"].tolist() == [16, 16]


def test_coarse_values_that_are_merely_old_are_not_leaks(store):
    months = pd.date_range("2000-01", periods=120, freq="MS")
    values = np.round(5 + np.random.default_rng(0).normal(0, 0.15, 120).cumsum(), 1)
    store.ingest("rate", pd.DataFrame({"observed_at": months, "value": values}), delay="5d")
    view, features = store.as_of(), {"rate": ak.col("rate")}
    table = pd.DataFrame({"decided_at": months[3:] + pd.Timedelta(days=10)})
    assert view.audit(table.assign(rate=values[2:-1]), features).differences == 0
    old = view.audit(table.assign(rate=values[1:-2]), features)
    assert (old.leaks, old.counts.loc["rate", "stale"]) == (0, (values[1:-2] != values[2:-1]).sum())
    assert set(old.cells["verdict"]) == {"stale"}
    assert (old.cells["knowable_at"] < old.cells["decided_at"]).all()
    assert view.audit(table.assign(rate=values[3:]), features).leaks == (values[3:] != values[2:-1]).sum()


def test_a_value_that_comes_back_is_a_leak_dated_by_its_return(store):
    days = ["2020-02-01", "2020-03-01", "2020-04-01", "2020-05-01"]
    rows = pd.DataFrame({"observed_at": "2020-01", "released_at": days, "value": [1.0, 2.0, 1.0, None]})
    store.ingest("x", rows, frequency="M")
    table = pd.DataFrame({"decided_at": "2020-03-15", "x": [1.0, None]})
    cells = store.as_of().audit(table, {"x": ak.col("x")}).cells
    assert cells["verdict"].tolist() == ["revised", "revised"]
    assert cells["knowable_at"].tolist() == list(pd.to_datetime(days[2:]))


def test_text_records_dated_by_instant(store):
    times = pd.to_datetime(["2020-01-01T09:00Z", "2020-01-02T09:00Z", "2020-01-02T15:00Z"])
    rows = pd.DataFrame({"id": 7, "released_at": times, "grade": ["C", "B", "A"]})
    store.ingest("rating", rows, keys="id", frequency="records")
    table = pd.DataFrame({"id": 7, "decided_at": "2020-01-02T12:00Z", "grade": ["B", "A", "C", "Z"]})
    audit = store.as_of().audit(table, {"grade": ak.col("rating")})
    assert audit.verdicts["grade"].tolist() == ["correct", "revised", "stale", "unexplained"]
    assert audit.cells["knowable_at"].tolist()[:2] == [times[2], times[0]]


def test_a_close_that_was_not_out_yet(store):
    days = pd.bdate_range("2021-01-04", periods=30)
    prices = pd.Series(np.random.default_rng(3).uniform(90, 110, 30))
    store.ingest(
        "px", pd.DataFrame({"observed_at": days, "value": prices}), frequency="irregular", delay="1d"
    )
    table = pd.DataFrame({"decided_at": days, "return": prices.pct_change()}).iloc[3:]
    cells = store.as_of().audit(table, {"return": ak.col("px").pct_change(1)}).cells
    assert cells["verdict"].tolist() == ["unpublished"] * 27
    assert (cells["knowable_at"] == cells["decided_at"] + pd.Timedelta(days=1)).all()


def test_events_that_were_reported_late(store):
    claims = pd.DataFrame(
        {
            "id": [1, 2, 3, 4],
            "observed_at": pd.to_datetime(["2021-03-01", "2021-03-02", "2021-03-03", "2021-06-01"]),
            "released_at": pd.to_datetime(["2021-03-01", "2021-03-20", "2021-03-25", "2021-06-01"]),
            "amount": [1.0, 10.0, 100.0, 1000.0],
        }
    )
    store.ingest(
        "claims", claims, frequency="events", event_id="id", since="2021-01-01", reported_within="30d"
    )
    table = pd.DataFrame({"decided_at": "2021-03-10", "sum": [1.0, 11.0, 111.0, 5.0], "any": True})
    amount = ak.col("claims")
    audit = store.as_of().audit(
        table, {"sum": amount.rolling("30d").sum()}, {"any": (amount > 0).any_within("90d")}
    )
    assert audit.verdicts["sum"].tolist() == ["correct", "revised", "revised", "unexplained"]
    assert audit.cells["knowable_at"].tolist()[:2] == claims["released_at"].tolist()[1:3]
    assert audit.counts.loc["any", "unpublished"] == 4


def test_real_unemployment_from_todays_download(store, real_data):
    store.ingest("unrate", real_data / "alfred" / "UNRATE.parquet")
    view, features = store.as_of(), {"u": ak.col("unrate")}
    today = view.read("unrate").set_index("observed_at")["value"]["1990":"2020"]
    table = pd.DataFrame({"decided_at": today.index + pd.offsets.MonthEnd(), "u": today.to_numpy()})
    audit = view.audit(table, features)
    assert audit.leaks == audit.differences > 250
    april = audit.cells.set_index("decided_at").loc["2020-04-30"]
    assert (april["verdict"], april["known"]) == ("unpublished", 4.4)


def test_an_empty_table_has_no_leaks(firms, decisions):
    assert firms.as_of().audit(decisions.assign(x=1.0).head(0), {"x": a}).leaks == 0


@pytest.mark.parametrize(
    ("features", "options", "message"),
    [
        ({}, {}, "nothing to audit"),
        ({"absent": a}, {}, "absent"),
        ({"word": a}, {}, "cannot be read as float"),
        ({"x": a.exact(1)}, {}, "looks ahead"),
        ({"x": a}, {"tolerance": -1}, "not a distance"),
        ({"x": a}, {"tolerance": {"y": 1}}, "'y'"),
    ],
)
def test_refusals(firms, decisions, features, options, message):
    with pytest.raises(ak.InputError, match=message):
        firms.as_of().audit(decisions.assign(x=1.0, word="high"), features, **options)


def test_the_benchmark_explains_every_cell(capsys):
    benchmark.main(["--scale", "0.001", "--repeats", "1"])
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()[4:]]
    assert [row[4] != "0" for row in rows] == [False, True, True, True, True]
    assert {row[6] for row in rows} == {"0 |"}


def revised_once(store, first, then, **keys):
    days = ["2020-02-01", "2020-03-01"]
    rows = pd.DataFrame({**keys, "observed_at": "2020-01", "released_at": days, "value": [first, then]})
    store.ingest("x", rows, keys=list(keys), frequency="M")


@pytest.mark.parametrize(
    ("first", "then"), [(np.inf, 2.0), (2.0, np.inf), (2**60 + 1, 2**60 + 2), (1, 2**60)]
)
def test_extreme_numbers_equal_only_themselves(store, first, then):
    revised_once(store, first, then)
    table = pd.DataFrame({"decided_at": "2020-02-15", "x": [first, then, 7]})
    audit = store.as_of().audit(table, {"x": ak.col("x")})
    assert audit.verdicts["x"].tolist() == ["correct", "revised", "unexplained"]


def test_large_entities_do_not_hide_a_small_ones_leak(store):
    revised_once(store, 4e10, 5e10, fact="revenue")
    revised_once(store, 0.25, 0.26, fact="per share")
    table = pd.DataFrame(
        {
            "decided_at": "2020-02-15",
            "fact": ["revenue", "revenue", "per share"],
            "x": [4e10, 4e10 + 1e-3, 0.26],
        }
    )
    audit = store.as_of().audit(table, {"x": ak.col("x")})
    assert audit.verdicts["x"].tolist() == ["correct", "correct", "revised"]


def test_a_files_text_is_compared_as_it_is_written(store, tmp_path):
    revised_once(store, "1.50", "1.60")
    (recipe := tmp_path / "t.toml").write_text(f"store = '{store.path}'\nfeatures.x = 'ak.col(\"x\")'")
    (table := tmp_path / "t.csv").write_text("decided_at,x\n2020-02-15,1.50\n2020-02-15,1.60\n2020-01-15,\n")
    assert audit_file(recipe, table).verdicts["x"].tolist() == ["correct", "revised", "correct"]


def test_candidates_tried_one_by_one_find_what_they_find_together(firms, decisions, monkeypatch):
    view = firms.as_of()
    later = decisions.assign(
        decided_at=decisions["decided_at"] + pd.to_timedelta(np.arange(16) * 20 - 90, "D")
    )
    table = decisions.join(view.training_set(later, EXPRESSIONS).x())
    together = view.audit(table, EXPRESSIONS).cells
    assert set(together["verdict"]) >= {"unpublished", "stale"}
    monkeypatch.setattr("asknown.audit._search._WORTH_A_WALK", 1)
    pd.testing.assert_frame_equal(view.audit(table, EXPRESSIONS).cells, together)
