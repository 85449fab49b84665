"""The paths that only large inputs take, forced on small ones and held to the oracle."""

from contextlib import ExitStack
from unittest.mock import patch

import pytest

from tests.oracle.bridge import Exam, load, new_store
from tests.oracle.worlds import FREQUENCIES, World, seeded

pytestmark = pytest.mark.filterwarnings("ignore::asknown.AsknownWarning")

ALWAYS = {
    "_query.fetch.states._FEWEST_READINGS": 1,
    "_query.fetch.search._FEWEST_SEARCHES": 1,
    "_query.fetch.search._MOST_VALUES_EACH": 10**6,
    "_query.fetch.search._MOST_BITS_EACH": 10**4,
    "_query.fetch.sweep._MOST_ROWS_EACH": 10**6,
    "_query.fetch.sweep._MOST_ROWS_SOUGHT": 10**6,
    "_query.fetch.states._MOST_KEPT": 1,
}
# Taking each of these hides another path, so each is taken half the time.
SOMETIMES = {
    "_query.fetch.cells._SPARSEST": 0,
    "_query.fetch.cursor._FEW_RELEASES": 1,
    "_query.fetch.cursor._FEW_PERIODS": 0,
    "_query.fetch.cursor._BLOCK": 2,
    "_query.evaluate.event_windows._BLOCK": 3,
    "_query.fetch.search._MOST_BITS_EACH": 0,
    "_storage.budget._MANY_ROWS": 1,
    "_query.plan.passes._MOST_ROWS": 16,
    "_query.plan.wide.MOST_OUTPUTS": 5,
    "_storage.factorise._MOST_DISTINCT": 1,
    "_storage.factorise._MOST_POSSIBLE": 50,
    "_storage.factorise._SAMPLE": 4,
    "_storage.budget._CHUNK": 16,
    "_storage.sorting._THREADED_SORT": 2,
    "_query.fetch.stretches._FEW_OFFSETS": 1,
    "_query.fetch.stretches._MANY_OFFSETS": 1,
    "_query.fetch.stretches.BLOCK": 16,
    "_query.fetch.axis.MOST_EXPANDED": 64,
    "_storage.arrays._MANY_RUNS": 0,
    "_storage.parquet.GROUP_ROWS": 16,
    "_time.tabulating._MANY_VALUES": 0,
}


@pytest.mark.parametrize("frequency", FREQUENCIES)
@seeded(2)
def test_every_path_gives_the_oracles_answers(frequency, rng):
    world = World(rng, frequency)
    settings = ALWAYS | {name: value for name, value in SOMETIMES.items() if rng.random() < 0.5}
    with ExitStack() as patches, new_store() as store:
        for name, value in settings.items():
            patches.enter_context(patch(f"asknown.{name}", value))
        load(store, world.datasets, rng)
        Exam(world, world.cutoff(), decisions=40).sit(store)
