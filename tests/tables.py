"""Small tables, written as they would be typed."""

import ast
import io
import re
from pathlib import Path

import pandas as pd


def table(text):
    return pd.read_csv(io.StringIO("\n".join(line.strip() for line in text.strip().splitlines())))


def monthly(values, start="2021-01", delay=10, **columns):
    """One release of each month, `delay` days after it ends."""
    months = pd.period_range(start, periods=len(values), freq="M")
    released = months.end_time.normalize() + pd.Timedelta(days=delay)
    return pd.DataFrame(
        {**columns, "observed_at": months.astype(str), "released_at": released, "value": values}
    )


def cells(column):
    return [None if pd.isna(value) else value for value in column]


def days(column):
    return [None if pd.isna(value) else value.date().isoformat() for value in column]


def advice(refusal, option):
    """The first value that a refusal's message gives for an option, as a keyword argument."""
    value = re.search(rf"(?:[Pp]ass|with|in|or) {option}=(\[.*?\]|{{.*?}}|'.*?'|\w+)", str(refusal.value))[1]
    return {option: ast.literal_eval(value)}


def files(store):
    return sorted(str(path) for path in Path(store.path).rglob("*") if path.is_file())
