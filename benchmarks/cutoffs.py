"""The loop of the warm reads. It needs only pandas, so that ArcticDB's environment can import it."""

import pandas as pd


def at_each_cutoff(folder, read):
    """Warms up on the first cutoff, and returns the call that reads at the others."""
    first, *cutoffs = pd.read_parquet(folder / "cutoffs.parquet")["cutoff"]
    read(first)

    def run():
        frames = [read(cutoff) for cutoff in cutoffs]
        return lambda: pd.concat(frames, ignore_index=True)

    return run
