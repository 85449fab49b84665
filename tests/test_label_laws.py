"""No survivors: on random stores, a label loses no entity in silence, and its wait is the same for all."""

import pandas as pd
import pytest

import asknown as ak
from tests.oracle.bridge import agrees, decision_table, expressions, load, new_store, python
from tests.oracle.decisions import Decision
from tests.oracle.labels import Outcome
from tests.oracle.questions import Questions
from tests.oracle.trees import code
from tests.oracle.worlds import World, seeded

pytestmark = pytest.mark.filterwarnings("ignore::asknown.AsknownWarning")

CALENDARS = ["Q", "M", "W", "D", "h"]


def keyed_world(rng, frequencies):
    while not (world := World(rng, rng.choice(frequencies))).main.keys:
        pass
    return world


def some_label(rng, wait, gaps):
    x, horizon = ("col", "main", "x", ()), rng.choice([1, 2, 4])
    return rng.choice(
        [
            ("exact", x, horizon, wait, gaps),
            ("within", x, horizon, "sum", wait, gaps),
            ("any_within", (">", x, ("constant", 8)), horizon, wait, gaps),
        ]
    )


@seeded(12)
def test_a_label_is_refused_just_where_an_entity_that_stopped_leaves_it_null(rng):
    world = keyed_world(rng, CALENDARS)
    cutoff, decisions = world.cutoff(), world.decisions(25)
    rows = [Decision(world.datasets, keys, at, cutoff) for at, keys in decisions]
    with new_store() as store:
        load(store, {"main": world.main}, rng)
        for tree in (some_label(rng, None, None) for _ in range(4)):
            lost = [
                row.label(tree)[0] is None and Outcome(row.in_the_end, tree, row.at).is_lost() for row in rows
            ]
            table, labels = decision_table(decisions), expressions({"y": tree})
            view = store.as_of(cutoff)
            assert view.training_set(table, labels=labels).summary().loc["y", "stopped"] == sum(lost), code(
                tree
            )
            view.training_set(table[~pd.Series(lost)], labels=labels).to_pandas()
            if any(lost):
                with pytest.raises(ak.InputError, match="would be survivors"):
                    view.training_set(table, labels=labels).to_pandas()


@seeded(12)
def test_with_a_wait_whether_a_label_is_out_does_not_depend_on_its_entity(rng):
    world = keyed_world(rng, [*CALENDARS, "irregular"])
    times = sorted({at for at, _ in world.decisions(10)})
    entities = [dict(zip(world.main.keys, entity, strict=True)) for entity in world.main.entities()]
    table = decision_table([(at, keys) for at in times for keys in entities])
    trees = {f"y{n}": Questions(world).outcome()[0] for n in range(12)}
    labels = {name: label.is_null() for name, label in expressions(trees).items() if "wait=" in str(label)}
    with new_store() as store:
        load(store, world.datasets, rng)
        found = store.as_of(world.cutoff()).training_set(table, labels=labels).to_pandas()
    for name in labels:  # is_null() is itself null only while its label is pending
        assert found[name].isna().groupby(found["decided_at"]).nunique().eq(1).all(), code(trees[name])


@seeded(8)
def test_a_horizon_in_observations_waits_from_the_dates_that_entities_share(rng):
    world = keyed_world(rng, ["irregular"])
    cutoff, decisions = world.cutoff(), world.decisions(20)
    tree = some_label(rng, Questions(world).duration(), rng.choice(["drop", "last", 0]))
    rows = [Decision(world.datasets, keys, at, cutoff) for at, keys in decisions]
    with new_store() as store:
        load(store, {"main": world.main}, rng)
        training = store.as_of(cutoff).training_set(
            decision_table(decisions), labels=expressions({"y": tree})
        )
        if Outcome(rows[0].in_the_end, tree, rows[0].at).shared_dates(world.main)[1] <= 0.5:
            with pytest.raises(ak.InputError, match="as a duration"):
                training.to_pandas()
            return
        for got, row in zip(training.to_pandas()["y"], rows, strict=True):
            assert agrees(python(got), row.label(tree)[0]), (code(tree), row.at, row.keys)
