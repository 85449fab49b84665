"""A long column is converted through tables, and gets what each value would get alone."""

import numpy as np
import pandas as pd
import pytest

from asknown._storage.factorise import factorise
from asknown._time.duration import DAY, HOUR
from asknown._time.tabulating import tabulated
from asknown._time.zones import to_utc, to_wall

FAR = 2**62


@pytest.mark.parametrize("ends", [[], [-FAR], [FAR], [-FAR, FAR], [-FAR, 1 - FAR]])
@pytest.mark.parametrize("distinct", [1, 2, 50])
def test_stand_ins_keep_their_own_answers(ends, distinct):
    values = np.array([*(np.arange(3000) % distinct - 7), *ends])
    np.testing.assert_array_equal(tabulated(np.negative, values), -values)


@pytest.mark.parametrize(
    ("zone", "year"),
    [
        ("America/New_York", 2020),
        ("America/Havana", 2020),
        ("Australia/Lord_Howe", 2020),
        ("Pacific/Apia", 2011),
    ],
)
def test_clocks_change_at_the_same_microsecond(zone, year):
    start = pd.Timestamp(year, 1, 5).value // 1000
    edges = np.arange(start, start + 365 * DAY, HOUR // 2)
    times = np.concatenate([edges, edges - 1, [-FAR]])
    for convert in (to_wall, to_utc, lambda wall, zone: to_utc(wall, zone, late=True)):
        in_parts = np.concatenate([convert(part, zone) for part in np.array_split(times, 40)])
        np.testing.assert_array_equal(convert(times, zone), in_parts)


@pytest.mark.parametrize("ids", [[0, 1, 2], [-9, 5, 700], [2**63 - 2, 2**63 - 1], [-(2**63), 0, 2**63 - 1]])
@pytest.mark.parametrize("periods", [1, 128, 9000])
def test_every_row_finds_itself_in_the_list(ids, periods):
    rng = np.random.default_rng(periods)
    columns = [rng.choice(np.array(ids), 5000), 3 * rng.integers(-periods, periods, 5000, np.int32)]
    listed, places = factorise(columns, 5000)
    rows = list(zip(*(column.tolist() for column in listed), strict=True))
    assert rows == sorted(rows)
    assert len(np.unique(places)) == len(rows)
    for column, given in zip(listed, columns, strict=True):
        np.testing.assert_array_equal(column[places], given, strict=True)
