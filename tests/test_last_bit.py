"""Laws 6 and 8 hold to the last bit, on values whose sums are rounded."""

import statistics
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

import asknown as ak
from tests.oracle.bridge import Exam, decision_table, load, new_store
from tests.oracle.worlds import FREQUENCIES, World, seeded

pytestmark = pytest.mark.filterwarnings("ignore::asknown.AsknownWarning")


def with_rounding(world):
    """The oracle's quarters add up exactly in any order, so they would hide a change of order."""

    def rounded(row):
        return {name: value * 1.1 + 0.3 if type(value) is float else value for name, value in row.items()}

    return {
        name: dataset.with_releases(
            replace(release, rows={cell: rounded(row) for cell, row in release.rows.items()})
            for release in dataset.releases
        )
        for name, dataset in world.datasets.items()
    }


def assert_same(frame, other):
    pd.testing.assert_frame_equal(frame, other, check_exact=True)


@pytest.mark.parametrize("frequency", FREQUENCIES)
@seeded(1)
def test_a_row_does_not_depend_on_which_others_were_asked(frequency, rng):
    world = World(rng, frequency)
    exam = Exam(world, world.cutoff(), decisions=8, features=8, labels=4)
    decisions = decision_table(world.decisions(200))
    with new_store() as store:
        load(store, with_rounding(world))
        view = store.as_of(exam.cutoff)
        together = exam.training_set(view, decisions).to_pandas()
        in_order = decisions.sort_values([*world.main.keys, "decided_at"]).drop_duplicates().index
        for rows in (in_order, *(rng.sample(range(200), count) for count in (1, 1, 1, 5, 60))):
            assert_same(exam.training_set(view, decisions.loc[rows]).to_pandas(), together.loc[rows])


@pytest.mark.parametrize("frequency", [frequency for frequency in FREQUENCIES if frequency != "events"])
@seeded(1)
def test_holding_a_vintage_changes_nothing(frequency, rng):
    world = World(rng, frequency)
    exam = Exam(world, world.cutoff(), decisions=8, labels=4)
    decisions = decision_table(world.decisions(200))

    def answers(holds, block):
        with (
            patch("asknown._query.evaluate.series.is_worth_holding", lambda *_: holds),
            patch("asknown._query.fetch.stretches.BLOCK", block),
        ):
            return exam.training_set(store.as_of(exam.cutoff), decisions).to_pandas()

    with new_store() as store:
        load(store, with_rounding(world))
        fetched = answers(False, 2**16)
        assert_same(answers(True, 2**16), fetched)
        assert_same(answers(True, 32), fetched)


def test_features_that_share_a_series_each_keep_their_own_values(store):
    days = pd.date_range("2021-01-01", periods=60)
    store.ingest(
        "x", pd.DataFrame({"observed_at": days[:50], "released_at": days[:50], "v": 1.0}), frequency="D"
    )
    total = ak.col("x").rolling(30).sum()
    features = {
        "fresh": total.latest(max_age="2d"),
        "any": total,
        "again": total,
        "first": total.latest(max_age="1d"),
    }
    for times in (days[:55], days[54::-1]):
        together = store.as_of().training_set(times, features).to_pandas()
        for name, feature in features.items():
            alone = store.as_of().training_set(times, {name: feature}).to_pandas()
            assert_same(together[[name]], alone[[name]])


@pytest.mark.parametrize("min_periods", [3, 20])
def test_a_std_keeps_eleven_digits_however_large_the_level(min_periods):
    """The noise fades from the size of the level to nothing, so windows lie on both sides of any threshold."""
    noise = np.random.default_rng(0).normal(size=600) * np.logspace(0, -20, 600)
    values, days = (1e6 * (1 + noise)).tolist(), pd.date_range("2020-01-01", periods=600)
    std = {"std": ak.col("x").rolling(20, min_periods=min_periods).std()}
    with new_store() as store:
        store.ingest(
            "x", pd.DataFrame({"observed_at": days, "released_at": days, "x": values}), frequency="D"
        )
        decisions = pd.DataFrame({"decided_at": days[19:]})
        together = store.as_of().training_set(decisions, std).to_pandas()
        for row in (0, 50, 100, 580):
            assert_same(
                store.as_of().training_set(decisions[row : row + 1], std).to_pandas(), together[row : row + 1]
            )
    exact = [statistics.stdev(values[start : start + 20]) for start in range(581)]
    np.testing.assert_allclose(together["std"], exact, rtol=1e-11)
