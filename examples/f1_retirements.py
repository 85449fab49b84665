"""Predicts which drivers will fail to finish a Grand Prix: python examples/f1_retirements.py FOLDER

The folder holds races.csv, results.csv and constructor_standings.csv from the Ergast database (CC0), which
https://github.com/TracingInsights/RaceData keeps up to date. They have no release times. We take the grid to be
known on the eve of a race and the result on its day, and ignore later appeals.
"""

import sys
import tempfile
from pathlib import Path

import duckdb
import pyarrow as pa

import asknown as ak

TABLES = {
    "entries": """SELECT driver, race, day - 1 AS observed_at, day - 1 AS released_at, constructor, grid
        FROM starters""",
    "results": "SELECT driver, race, day AS observed_at, day AS released_at, retired, points FROM starters",
    "standings": """SELECT constructorId AS constructor, day AS observed_at, day AS released_at, position
        FROM constructor_standings JOIN days USING (raceId)""",
}
VIEWS = """
    CREATE VIEW days AS SELECT raceId, date AS day FROM races WHERE year >= 1980;
    CREATE VIEW starters AS SELECT driverId AS driver, raceId AS race, day, constructorId AS constructor, grid,
        positionText = 'R' AS retired, points
    FROM results JOIN days USING (raceId) WHERE positionText != 'F';  -- F failed to qualify
"""

RETIRED, TEAM = ak.col("results.retired"), ak.col("entries.constructor").latest()
FORM = ak.col("results.points").rolling(5, min_periods=1).mean()
IS_RACING = ak.col("entries").rolling("1d").count() > 0
FEATURES = {
    "grid_place": ak.given("grid"),
    "retirement_rate": RETIRED.rolling(10, min_periods=1).mean(),
    "form": FORM,
    "team_standing": ak.col("standings").where(constructor=TEAM).latest(max_age="1y"),
    "rank_in_field": (-FORM).across("driver", where=IS_RACING).rank(),
}
LABELS = {"retires": RETIRED.any_within("1d")}


def read(folder: Path) -> dict[str, pa.Table]:
    with duckdb.connect() as db:
        for name in ("races", "results", "constructor_standings"):
            # The newest races leave out the columns that they have no value for.
            table = db.read_csv(
                str(folder / f"{name}.csv"), header=True, na_values="\\N", null_padding=True, sample_size=-1
            )
            table.create(name)
        db.execute(VIEWS)
        return {name: db.sql(query).to_arrow_table() for name, query in TABLES.items()}


def ingest(store: ak.Store, tables: dict[str, pa.Table]) -> None:
    for name in ("entries", "results"):
        store.ingest(
            name,
            tables[name],
            keys="driver",
            frequency="events",
            event_id="race",
            since="1980-01-01",
            reported_within="0d",
        )
    store.ingest("standings", tables["standings"], keys="constructor", frequency="irregular")


def training_set(view: ak.View) -> ak.TrainingSet:
    """A decision for each driver on the eve of each race, from 1982, when all have had time to get a record."""
    decisions = view.decisions("entries", "events", where=ak.decided_at() >= "1982-01-01")
    return view.training_set(decisions, FEATURES, LABELS)


def score(training: ak.TrainingSet) -> ak.evaluate.Score:
    return ak.evaluate.score_backtest(
        training.backtest(ak.evaluate.simple_model("logit"), refits="4y", window="8y")
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        store = ak.Store(scratch)
        ingest(store, read(Path(sys.argv[1])))
        training = training_set(store.as_of())
        print(training.explain(), score(training), sep="\n\n")
