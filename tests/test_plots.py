import io

import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn.linear_model import LogisticRegression

import asknown as ak
from asknown import evaluate, plots


@pytest.fixture
def ax():
    figure = Figure(dpi=20)
    yield figure.subplots()
    figure.savefig(io.BytesIO())


@pytest.fixture
def view(store):
    rows = [
        ("2020-01", "2020-02-10", 1.0),
        ("2020-01", "2020-03-10", 2.0),
        ("2020-02", "2020-03-10", 5.0),
        ("2020-02", "2020-04-10", 9.0),
    ]
    store.ingest("x", pd.DataFrame(rows, columns=["observed_at", "released_at", "value"]), frequency="M")
    return store.as_of("2020-03-31")


def test_vintages_stop_at_the_cutoff(view, ax):
    lines = plots.vintages(view, "x", ax=ax).lines
    assert [pd.Series(line.get_ydata()).dropna().tolist() for line in lines] == [[1], [2, 5]]


def test_the_triangle_shows_each_revision(view, ax):
    assert plots.triangle(view, "x", ax=ax).images[0].get_array().tolist() == [[0, 1], [None, 0]]


def test_published_labels_keep_names_as_text(view, ax):
    name = r"$\oops{ in $"
    training = view.training_set(["2020-01-31", "2020-02-29"], labels={name: ak.col("x").exact(1)})
    published, pending, _ = (patch.get_data() for patch in plots.published_labels(training, ax=ax).patches)
    assert published.values - published.baseline == pytest.approx([0.8, 0])
    assert pending.values - pending.baseline == pytest.approx([0, 0.8])


def test_roc_and_calibration(ax):
    score = evaluate.score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    assert plots.roc(score, ax=ax).lines[-1].get_xydata().tolist() == [
        [0, 0],
        [0, 0.5],
        [0.5, 0.5],
        [0.5, 1],
        [1, 1],
    ]
    assert [text.get_text() for text in plots.calibration(score, bins=2, ax=ax).texts] == ["3", "1"]
    with pytest.raises(ak.InputError, match="one class"):
        plots.roc(evaluate.score([0], [0.1]), ax=ax)


def test_a_nomograms_scales_are_as_long_as_their_points(ax):
    X = pd.DataFrame({"a": [0, 1, 2, 3, 4, 5], "b": [1, 0, 1, 1, 0, 0]})
    card = evaluate.scorecard(LogisticRegression().fit(X, [0, 1, 0, 0, 1, 1]), offset=200, pdo=20)
    rules = [
        line.get_xdata()[1] for line in plots.nomogram(card, X, ax=ax).lines if len(line.get_xdata()) == 2
    ]
    points = card.per_unit.abs() * [5, 1]
    assert rules[1:3] == pytest.approx((points / points.max()).tolist())


def test_the_newest_vintage_stops_at_a_cutoff_within_its_day(store, ax):
    rows = pd.DataFrame({"observed_at": "2020-01", "released_at": ["2020-02-10", "2020-03-10"]})
    for name, time, values in (("early", "08:30", [1.0, 2.0]), ("late", "16:00", [10.0, 20.0])):
        store.ingest(name, rows.assign(value=values), frequency="M", timezone="UTC", release_time=time)
    plots.vintages(store.as_of("2020-03-10T12:00Z"), ak.col("early") + ak.col("late"), ax=ax)
    assert [list(line.get_ydata()) for line in ax.lines] == [[11], [12]]
