"""Scores of probability forecasts. What is undefined is NaN."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from asknown import _html
from asknown._extras import require
from asknown._storage.arrays import expand_ranges
from asknown._time.times import Array
from asknown.errors import InputError
from asknown.evaluate import _inputs

METRICS = (
    *("brier", "qps", "log_loss", "auc", "average_precision"),
    *("mcc", "accuracy", "precision", "recall", "specificity"),
)
_CONFUSION = ("true_positives", "false_positives", "false_negatives", "true_negatives")
_GRADES = ((0.9, "very good"), (0.8, "good"), (0.7, "fair"), (0.6, "poor"), (0.0, "unusable"))


def score(y: Any, p: Any, threshold: Any = 0.5, *, times: Any = None, entities: Any = None) -> Score:
    """Scores probability forecasts. Rows with a null outcome or probability are left out, and counted.

    Args:
        y: The outcomes, as booleans or 0 and 1.
        p: The probabilities.
        threshold: A row is an alarm if its probability is at least this. Give one, or one for each row.
        times: Each row's time. By default the rows are in order of time.
        entities: Each row's entity. By default they are all one entity's.

    Examples:
        >>> score = ak.evaluate.score([0, 0, 1, 1, None], [0.1, 0.4, 0.35, 0.8, 0.9])
        >>> score.auc, score.recall, score.pending
        (0.75, 0.5, 1)
    """
    outcome, probability = _inputs.outcomes(y), _inputs.probabilities(p)
    bar = _inputs.floats(threshold, "threshold")
    _inputs.require_aligned(
        y=y, p=p, times=times, entities=entities, threshold=threshold if bar.ndim else None
    )
    pending = np.isnan(outcome)
    kept = ~pending & ~np.isnan(probability)
    if not kept.any():
        raise InputError(
            f"None of the {len(kept):,} rows has both an outcome and a probability; {pending.sum():,} are "
            "pending. Use a later cutoff, or earlier decisions."
        )
    bar = np.broadcast_to(bar, kept.shape)[kept]
    if len(wrong := bar[~(bar >= 0) | ((bar > 1) & (bar < np.inf))]):
        raise InputError(
            f"threshold={wrong[0]:g} is not a probability. Give 0 to 1, or infinity for no alarms."
        )
    time = np.arange(kept.sum()) if times is None else _ranks(times, kept)
    entity = np.zeros(kept.sum(), int) if entities is None else _ranks(entities, kept)
    left_out = int(pending.sum()), int((~kept & ~pending).sum())
    return Score(outcome[kept] == 1, probability[kept], bar, time, entity, *left_out)


def calibration(y: Any, p: Any, bins: int = 10) -> pd.DataFrame:
    """Gives `Score.calibration` for some forecasts.

    Args:
        y: The outcomes.
        p: The probabilities.
        bins: How many equal bands to cut the probabilities into.

    Examples:
        >>> ak.evaluate.calibration([0, 0, 1, 1], [0.1, 0.4, 0.4, 0.8], bins=2)
           low  high  count  positives  predicted  observed
        0  0.0   0.5      3          1        0.3  0.333333
        1  0.5   1.0      1          1        0.8  1.000000
    """
    return score(y, p).calibration(bins)


def bootstrap(
    y: Any, p: Any, threshold: Any = 0.5, *, times: Any = None, entities: Any = None, **options: Any
) -> pd.DataFrame:
    """Gives `Score.intervals` for some forecasts.

    Args:
        y: The outcomes.
        p: The probabilities.
        threshold: As for `score`.
        times: As for `score`.
        entities: As for `score`.
        **options: Those of `Score.intervals`.

    Examples:
        >>> ak.evaluate.bootstrap([0, 0, 1, 1] * 5, [0.1, 0.4, 0.35, 0.8] * 5, block=1).round(2)
               estimate   low  high  block  undefined
        auc        0.75  0.47  0.94      1          0
        brier      0.16  0.09  0.24      1          0
    """
    return score(y, p, threshold, times=times, entities=entities).intervals(**options)


@dataclass(frozen=True, eq=False, repr=False)
class Score:
    """The scores of some probability forecasts. One that is undefined is NaN.

    Examples:
        >>> score = ak.evaluate.score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> score.grade, round(score.brier, 3), score.baselines["base_rate"].brier
        ('fair', 0.158, 0.25)
    """

    y: Array
    """The outcomes that were scored."""
    p: Array
    """Their probabilities."""
    _threshold: Array
    _time: Array
    _entity: Array
    pending: int = 0
    """The rows left out because their outcome was null."""
    unpredicted: int = 0
    """The other rows left out, because their probability was null."""

    @property
    def rows(self) -> int:
        """How many rows were scored."""
        return len(self.y)

    @property
    def positives(self) -> int:
        """How many of their outcomes are true."""
        return int(self.y.sum())

    @property
    def base_rate(self) -> float:
        """The share of outcomes that are true."""
        return self.positives / self.rows

    @property
    def episodes(self) -> int:
        """Unbroken runs of positives. The evidence is nearer this count than that of the rows."""
        order = np.lexsort([self._time, self._entity])
        y, entity = self.y[order], self._entity[order]
        return self.positives - int((y[1:] & y[:-1] & (entity[1:] == entity[:-1])).sum())

    @property
    def brier(self) -> float:
        """The mean squared error of the probabilities."""
        return float(np.mean((self.p - self.y) ** 2))

    @property
    def qps(self) -> float:
        """The quadratic probability score, which is twice Brier's."""
        return 2 * self.brier

    @property
    def log_loss(self) -> float:
        """scikit-learn's log loss, which clips probabilities of 0 and 1."""
        return float(_metrics().log_loss(self.y, self.p, labels=[False, True]))

    @property
    def auc(self) -> float:
        """The chance that a positive outranks a negative. scikit-learn's checks would take most of a bootstrap."""
        positive, negative = self.p[self.y], np.sort(self.p[~self.y])
        wins = sum(int(np.searchsorted(negative, positive, side).sum()) for side in ("left", "right"))
        return _share(wins, 2 * len(positive) * len(negative) - wins)

    @property
    def grade(self) -> str:
        """The AUC in a word: very good from 0.9, good from 0.8, fair from 0.7, poor from 0.6, or unusable."""
        auc = self.auc
        return next((word for least, word in _GRADES if auc >= least), "undefined")

    @property
    def average_precision(self) -> float:
        """The mean of the precision at each positive's probability."""
        return float(_metrics().average_precision_score(self.y, self.p)) if self.positives else math.nan

    @cached_property
    def confusion(self) -> dict[str, int]:
        """The four counts of true and false positives and negatives, by name."""
        counts = np.bincount(2 * (self.p < self._threshold) + ~self.y, minlength=4)
        return dict(zip(_CONFUSION, counts.tolist(), strict=True))

    @property
    def true_positives(self) -> int:
        """The alarms that came true."""
        return self.confusion["true_positives"]

    @property
    def false_positives(self) -> int:
        """The alarms that did not come true."""
        return self.confusion["false_positives"]

    @property
    def false_negatives(self) -> int:
        """The positives that had no alarm."""
        return self.confusion["false_negatives"]

    @property
    def true_negatives(self) -> int:
        """The negatives that had no alarm."""
        return self.confusion["true_negatives"]

    @property
    def accuracy(self) -> float:
        """The share of rows whose alarm or silence was right."""
        return (self.true_positives + self.true_negatives) / self.rows

    @property
    def precision(self) -> float:
        """The share of alarms that came true."""
        return _share(self.true_positives, self.false_positives)

    @property
    def recall(self) -> float:
        """The share of positives that had an alarm."""
        return _share(self.true_positives, self.false_negatives)

    @property
    def specificity(self) -> float:
        """The share of negatives that had no alarm."""
        return _share(self.true_negatives, self.false_positives)

    @property
    def mcc(self) -> float:
        """Matthews' correlation; by convention 0 where the outcomes or the alarms never vary."""
        tp, fp, fn, tn = self.confusion.values()
        return (tp * tn - fp * fn) / (math.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)) or 1)

    @property
    def baselines(self) -> dict[str, Score]:
        """Never raising an alarm; and always forecasting these rows' own base rate, known only in hindsight."""
        return {
            "always_no": replace(self, p=np.zeros(self.rows), _threshold=np.full(self.rows, np.inf)),
            "base_rate": replace(self, p=np.full(self.rows, self.base_rate)),
        }

    def to_pandas(self) -> pd.DataFrame:
        """Gives a row for each metric, with the model beside its baselines.

        Examples:
            >>> ak.evaluate.score([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8]).to_pandas().loc[["brier", "auc"]]
                      model  always_no  base_rate
            brier  0.158125        0.5       0.25
            auc    0.750000        0.5       0.50
        """
        scores, names = {"model": self, **self.baselines}, [*METRICS, *_CONFUSION]
        return pd.DataFrame({key: [getattr(s, name) for name in names] for key, s in scores.items()}, names)

    def calibration(self, bins: int = 10) -> pd.DataFrame:
        """Gives each band of probability's `count`, its mean (`predicted`), and the share that came true.

        Args:
            bins: How many equal bands to cut the probabilities into.

        Examples:
            >>> ak.evaluate.score([0, 0, 1, 1], [0.1, 0.4, 0.4, 0.8]).calibration(2)
               low  high  count  positives  predicted  observed
            0  0.0   0.5      3          1        0.3  0.333333
            1  0.5   1.0      1          1        0.8  1.000000
        """
        edges = np.arange(_inputs.count(bins, "bins") + 1) / bins
        place = np.searchsorted(edges[1:-1], self.p, "right")
        count, positives, total = (np.bincount(place, weights, bins) for weights in (None, self.y, self.p))
        table = pd.DataFrame({"low": edges[:-1], "high": edges[1:], "count": count, "positives": positives})
        return table.astype({"positives": int}).assign(
            predicted=total / table["count"], observed=positives / table["count"]
        )

    def intervals(
        self,
        metrics: str | Sequence[str] = ("auc", "brier"),
        *,
        block: int | None = None,
        resamples: int = 1000,
        level: float = 0.95,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Gives percentile intervals from a circular block bootstrap.

        `undefined` counts the resamples that gave no value. With only a few episodes, any interval is rough.

        Args:
            metrics: The names of the scores.
            block: How many consecutive times to keep together; 1 is for independent rows. By default it is
                the cube root of the number of times or, if longer, two average episodes, up to a quarter of
                the span.
            resamples: How many samples to draw.
            level: The share of them that an interval holds.
            seed: The seed of the draws.

        Examples:
            >>> score = ak.evaluate.score([0, 0, 1, 1] * 5, [0.1, 0.4, 0.35, 0.8] * 5)
            >>> score.intervals("auc", block=1, resamples=100).round(2)
                 estimate   low  high  block  undefined
            auc      0.75  0.52  0.94      1          0
        """
        names = [metrics] if isinstance(metrics, str) else list(metrics)
        if not names or not set(names) <= set(METRICS):
            raise InputError(f"metrics={metrics!r:.80} is unknown. Choose from {list(METRICS)}.")
        if _inputs.positive(level, "level") >= 1:
            raise InputError(f"level={level!r} is not a share. Give one below 1, such as 0.95.")
        order, sizes = np.argsort(self._time, kind="stable"), np.bincount(self._time)
        span, first = len(sizes), np.cumsum(sizes) - sizes
        usual = max(span ** (1 / 3), min(2 * self.positives / max(self.episodes, 1), span / 4))
        length = _inputs.count(round(usual) if block is None else block, "block", max(span // 2, 1))
        random, drawn = np.random.default_rng(seed), []
        for _ in range(_inputs.count(resamples, "resamples")):
            begins = random.integers(span, size=(-(-span // length), 1))
            times = (begins + np.arange(length)).ravel()[:span] % span
            rows = order[expand_ranges(first[times], sizes[times])[0]]
            sample = replace(self, y=self.y[rows], p=self.p[rows], _threshold=self._threshold[rows])
            drawn.append([getattr(sample, name) for name in names])
        values = pd.DataFrame(drawn, columns=names)
        return pd.DataFrame(
            {
                "estimate": [getattr(self, name) for name in names],
                "low": values.quantile((1 - level) / 2),
                "high": values.quantile((1 + level) / 2),
                "block": length,
                "undefined": values.isna().sum(),
            },
            names,
        )

    def summary(self) -> str:
        """Says in words what the AUC is, and which rows were scored.

        Examples:
            >>> print(ak.evaluate.score([0, 1, None], [0.1, 0.8, 0.5]).summary())
            AUC 1.000 (very good). Rows: 2; positives: 1; episodes: 1. Left out: 1 pending, 0 with no probability.
        """
        auc = "AUC undefined (one class)" if math.isnan(self.auc) else f"AUC {self.auc:.3f} ({self.grade})"
        return (
            f"{auc}. Rows: {self.rows:,}; positives: {self.positives:,}; episodes: {self.episodes:,}. "
            f"Left out: {self.pending:,} pending, {self.unpredicted:,} with no probability."
        )

    def __repr__(self) -> str:
        return f"{self.summary()}\n{self.to_pandas().to_string(float_format='{:.6g}'.format)}"

    def _repr_html_(self) -> str:
        return _html.paragraph(self.summary()) + _html.table(self.to_pandas().reset_index(names="metric"))


def _metrics() -> Any:
    return require("sklearn.metrics", extra="evaluate")


def _share(part: int, rest: int) -> float:
    return part / (part + rest) if part + rest else math.nan


def _ranks(values: Any, kept: Array) -> Array:
    return pd.factorize(pd.Series(values)[kept], sort=True, use_na_sentinel=False)[0]
