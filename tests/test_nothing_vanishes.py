"""The law that an ingest accounts for every row, against a replay of the rows in plain Python."""

import datetime as dt
import random
from collections import Counter

import pyarrow as pa
import pytest

import asknown as ak

KINDS = ("new", "revised", "withdrawn", "unchanged", "empty", "duplicate", "overruled")
LOG = {"event_id": "id", "since": "2024-01-01", "reported_within": "1y"}


def day(number):
    return dt.date(2024, 1, 1) + dt.timedelta(number)


class Replay:
    """What stands in each cell, as releases come in order."""

    def __init__(self, frequency):
        self.frequency, self.standing, self.had_value = frequency, {}, set()

    def meaning(self, cell, values):
        """The values, or None for a row that withdraws its cell."""
        is_null = values == (None, None)
        if self.frequency == "events":
            return None if is_null and cell in self.had_value else values
        return None if is_null and self.frequency != "records" else values

    def release(self, rows, is_snapshot):
        counts, stated = Counter(), [(cell, self.meaning(cell, values)) for cell, values in rows]
        last = dict(stated)
        losers = Counter(stated) - Counter(last.items())
        for (cell, values), copies in losers.items():
            counts["duplicate" if values == last[cell] else "overruled"] += copies
        for cell, values in last.items():
            old = self.standing.get(cell)
            if values is None:
                counts["withdrawn" if old else "empty"] += 1
            else:
                counts["unchanged" if old == values else "revised" if old else "new"] += 1
        if is_snapshot:
            omitted = [cell for cell in self.standing if cell not in last]
            counts.update(withdrawn=len(omitted), omitted=len(omitted))
            last |= dict.fromkeys(omitted)
        self.standing = {cell: values for cell, values in (self.standing | last).items() if values}
        self.had_value |= {cell for cell, values in last.items() if values and values != (None, None)}
        return counts


@pytest.mark.parametrize("frequency", ["D", "irregular", "records", "events"])
@pytest.mark.parametrize("seed", range(8))
def test_every_row_is_accounted_for(tmp_path, frequency, seed):
    rng, replay, today = random.Random(seed), Replay(frequency), 10
    store = ak.Store(tmp_path, memory_limit=rng.choice([None, "20KB"]))
    for _ in range(4):
        is_snapshot, expected, batch = rng.random() < 0.4, Counter(), []
        for _ in range(rng.randint(1, 3)):
            today += 1
            rows = [
                (
                    (rng.choice("ab"), rng.randrange(4)),
                    (rng.choice([None, 1, 1, 2]), rng.choice([None, None, 5])),
                )
                for _ in range(rng.randint(1, 10))
            ]
            expected += replay.release(rows, is_snapshot)
            batch += [(key, n, day(n), day(today), *values) for (key, n), values in rows]
        names = ["key", "id", "observed_at", "released_at", "x", "y"]
        report = store.ingest(
            "d",
            pa.table(list(map(list, zip(*batch, strict=True))), names),
            keys="key",
            frequency=frequency,
            **(LOG if frequency == "events" else {"drop": "id"}),
            snapshot="dataset" if is_snapshot else False,
            shrinks=True,
            on_conflict="last",
        )
        assert sum(getattr(report, kind) for kind in KINDS) - report.omitted == len(batch)
        assert +Counter({kind: getattr(report, kind) for kind in (*KINDS, "omitted")}) == expected
        read = pa.Table.from_pandas(store.as_of().read("d")).to_pylist()
        standing = {(row["key"], row["observed_at"].day - 1): (row["x"], row["y"]) for row in read}
        assert standing == replay.standing
