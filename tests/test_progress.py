"""Long work shows a bar in a terminal, and nothing anywhere else."""

import io
import threading

import pandas as pd
import pytest

import asknown as ak
from asknown import _progress


class Screen(io.StringIO):
    def __init__(self, is_terminal):
        super().__init__()
        self.is_terminal, self.drawn = is_terminal, threading.Event()

    def isatty(self):
        return self.is_terminal

    def write(self, text):
        if "2 of 3" in text:
            self.drawn.set()
        return super().write(text)


@pytest.fixture
def view(store):
    months = pd.date_range("2020-01-01", periods=24, freq="MS")
    store.ingest("x", pd.DataFrame({"observed_at": months, "value": range(24)}), frequency="M", delay="5d")
    return store.as_of()


@pytest.mark.parametrize("is_terminal", [True, False])
def test_only_a_terminal_is_drawn_on(view, monkeypatch, is_terminal):
    screen = Screen(is_terminal)
    monkeypatch.setattr("sys.stderr", screen)
    monkeypatch.setattr(_progress, "QUIET_SECONDS", 0)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("FORCE_COLOR", "1")  # as build servers set it for their logs

    def fail_last(then):
        if then.cutoff == "2020-08-31":
            screen.drawn.wait(30 if is_terminal else 0.3)
            raise KeyError
        return {"rows": len(then.read("x"))}

    with pytest.raises(ak.InputError):
        view.slide(fail_last, ["2020-06-30", "2020-07-31", "2020-08-31"])
    assert (
        ("Sliding" in screen.getvalue() and screen.drawn.is_set()) if is_terminal else not screen.getvalue()
    )
    assert "asknown progress" not in [thread.name for thread in threading.enumerate()]


def test_all_long_work_reports_and_none_stays_on_over_a_users_loop(store, view, monkeypatch):
    seen = set()

    class Noted(list):
        def append(self, work):
            seen.add(work.doing)
            super().append(work)

    monkeypatch.setattr("sys.stderr", Screen(True))
    monkeypatch.setattr(_progress, "_under_way", Noted())
    x = ak.col("x")
    training = view.training_set(
        pd.date_range("2020-03-31", periods=18, freq="ME"), {"x": x}, {"y": x.exact(0)}
    )
    unfinished = training.batches(5), training.walk_forward(refits="6mo")
    assert all(next(each) is not None for each in unfinished) and not _progress._under_way
    with pytest.raises(ak.InputError) as kept:
        store.ingest("x", pd.DataFrame({"observed_at": ["never"], "value": [1]}), delay="5d")
    assert kept.traceback and not _progress._under_way
    training.cv(refits="6mo")
    training.backtest(ak.evaluate.simple_model("linear"), refits="6mo")
    store.derive("copy", "SELECT * FROM x", "x", ["2020-06-30"], frequency="M")
    store.ingest("recession", ak.sources.nber())
    store.verify()
    assert seen >= {
        "Computing parts", "Making folds", "Fitting folds of y", "Deriving copy", "Loading recession", "Verifying"
    }  # fmt: skip
