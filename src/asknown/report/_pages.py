"""One self-contained page for a dataset, an audit or a backtest."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from asknown import evaluate, plots
from asknown._html import heading, paragraph, table
from asknown._model.expr import col
from asknown._paths import local_path, writing
from asknown._query.values import NUMERIC
from asknown._storage.log import unknown
from asknown._training.plan import Plan
from asknown._wording import listing
from asknown.audit import Audit
from asknown.backtest import Backtest, Backtests
from asknown.errors import InputError
from asknown.evaluate._backtests import NO_CHANGE
from asknown.report import _html
from asknown.report._html import picture
from asknown.view import View

_MEANINGS = {
    "correct": "What was known at the decision or, for a label, at the cutoff.",
    "revised": "A leak: a value from a later vintage.",
    "unpublished": "A leak: a period or label that was not out yet.",
    "stale": "Public in time, but not the value that the expression asks for.",
    "unexplained": "It matches no vintage of any period nearby.",
}
_RELEASE_COLUMNS = {"nth": "second", "released_at": "first released", "lag": "wait"}
_HALF = (4.8, 4.2)
# Past this many rows a thousand resamples take minutes.
_MOST_RESAMPLED = 50_000


@dataclass(frozen=True, repr=False)
class Report:
    """One HTML page with its pictures inside. It has no scripts and fetches nothing. A notebook shows it.

    Examples:
        >>> ak.report.dataset(view, "payments").title
        'Dataset payments'
    """

    title: str
    """The page's heading."""
    pieces: tuple[str, ...]
    """The HTML of its parts, in order."""

    @property
    def html(self) -> str:
        """The whole page."""
        return _html.page(self.title, self.pieces)

    def write(self, path: str | os.PathLike[str]) -> None:
        """Writes the page to a file.

        Args:
            path: A local file whose name ends in `.html`.

        Examples:
            >>> from pathlib import Path
            >>> ak.report.dataset(view, "payments").write("payments.html")
            >>> Path("payments.html").read_text()[:15]
            '<!doctype html>'
        """
        page = local_path(path, "report.html")
        if page.suffix.lower() not in (".html", ".htm"):
            raise InputError(f"A report is a web page, and {page.name!r} is not. End the name in .html.")
        with writing(page) as file:
            file.write(self.html.encode())

    def __repr__(self) -> str:
        return f"<Report: {self.title}>"

    def _repr_html_(self) -> str:
        return "\n".join([heading(self.title), *self.pieces])


def fragment(subject: Any) -> str:
    """Gives the HTML that a notebook shows for one of asknown's objects.

    Args:
        subject: A store, a training set, a backtest or the like. Anything else is shown as text.

    Examples:
        >>> "A training set of 32 decisions." in ak.report.fragment(training)
        True
    """
    is_ours = type(subject).__module__.startswith("asknown.") and hasattr(subject, "_repr_html_")
    return subject._repr_html_() if is_ours else paragraph(repr(subject))


def dataset(
    view: View, name: str, *, column: str | None = None, keys: Mapping[str, Any] | None = None
) -> Report:
    """Makes a page of a dataset's description, and of the revisions of one of its series.

    Args:
        view: The view to describe it in.
        name: The dataset.
        column: The series' column. The default is the first that holds numbers.
        keys: The series' entity. The default is the first.

    Examples:
        >>> ak.report.dataset(view, "sales", keys={"shop": "north"})
        <Report: Dataset sales>
    """
    described = view.describe(name)
    title = f"Dataset {described.name}" + (f" as of {view.cutoff}" if view.cutoff else "")
    if column is not None and column not in described.columns:
        raise unknown("column", column, described.columns, f"dataset {name!r}")
    column = column or next((each for each, kind in described.columns.items() if kind in NUMERIC), None)
    pieces = [fragment(described)]
    if column is None or described.spec.is_events or described.first_period is None:
        return Report(title, tuple(pieces))
    entities = view.releases(name, keys=keys)
    if entities.empty:
        raise InputError(f"{name!r} has no entity with {keys} in this view. Check the keys.")
    series = col(f"{name}.{column}").where(**{key: entities[key].iloc[0] for key in described.spec.keys})
    revisions = view.revisions(series)
    pieces.append(heading("Revisions"))
    if described.entities > 1 or len(described.columns) > 1:
        pieces.append(
            paragraph(
                f"This is one series of {described.entities * len(described.columns):,}, and the others may be "
                "revised more or less. Choose another with keys= and column=, or --key and --column."
            )
        )
    pieces.append(fragment(revisions))
    if len(revisions.table):
        recent = revisions.table["observed_at"].tail(120).iloc[0]
        pieces += [
            picture(
                "Recent periods, as each vintage had them",
                partial(plots.vintages, view, series, start=recent),
            ),
            picture("Revisions by period and vintage", partial(plots.triangle, view, revisions.expression)),
            heading("Newest periods"),
            paragraph(f"The releases of {revisions.expression}:"),
            table(revisions.table.tail(12).rename(columns=_RELEASE_COLUMNS)),
        ]
    return Report(title, tuple(pieces))


def audit(result: Audit) -> Report:
    """Makes a page of an audit's counts, pictures and examples.

    Args:
        result: What `view.audit` gave.

    Examples:
        >>> table = pd.DataFrame({"decided_at": ["2024-02-10", "2024-03-10"], "units": [11, 20]})
        >>> ak.report.audit(view.audit(table, {"units": north}))
        <Report: Audit>
    """
    plan = result._plan
    named = {**plan.features, **plan.labels}
    pieces = [paragraph(result.summary())]
    if leaky := list(result.counts.index[result.counts["leaks"] > 0]):
        pieces.append(
            paragraph(
                f"Build these columns again, whole: {listing(leaky)}. Their correct cells may only be those in "
                "which the later value happened to be the same."
            )
        )
    if plan.rows.length:
        size = (9.6, min(1.9 + 0.35 * len(named), 60))
        pieces.append(picture("Each column's verdicts through time", partial(plots.audit, result), size))
    pieces += [heading("Cells by column"), table(result.counts.reset_index())]
    if result.differences:
        pieces += [
            heading("Examples"),
            paragraph(
                "Your table holds the value, where it should hold what was known. That value is the one for the "
                "period observed_at, and came out at knowable_at."
            ),
            table(result.examples()),
        ]
    pieces += [
        heading("Verdicts"),
        table(pd.DataFrame(_MEANINGS.items()), header=False),
        heading("What each column should hold"),
        table(pd.DataFrame((name, str(node)) for name, node in named.items()), header=False),
        *_assumptions(plan),
    ]
    return Report("Audit" + (f" as of {plan.job.cutoff.text}" if plan.job.cutoff.text else ""), tuple(pieces))


def backtest(
    backtests: Backtest | Backtests | Mapping[str, Backtest | Backtests],
    *,
    threshold: float | pd.DataFrame = 0.5,
) -> Report:
    """A page of a backtest's scores beside their baselines, with a section for each label.

    Args:
        backtests: One backtest, or several by name, such as in real time and with hindsight. The baselines
            are those of the first.
        threshold: As for `score_backtest`.

    Examples:
        >>> model = ak.evaluate.simple_model("linear")
        >>> ak.report.backtest(ak.evaluate.both_ways(training, model, "next", refits="3y"))
        <Report: Backtest of next>
    """
    named: dict[str, Any] = dict(backtests) if isinstance(backtests, Mapping) else {"model": backtests}
    if not named or not all(isinstance(one, Backtest | Backtests) for one in named.values()):
        raise InputError(f"{backtests!r:.80} is not a backtest. Pass what training.backtest() returns.")
    first = next(iter(named.values()))
    if any(type(one) is not type(first) for one in named.values()):
        raise InputError(
            "Some of these backtests have one label, and some a list. Give them the same labels."
        )
    if isinstance(first, Backtest):
        labels, pieces = [first.label], _scores(named, threshold)
    else:
        labels, pieces = first.labels, []
        for label in labels:
            pieces += [heading(label), *_scores({name: one[label] for name, one in named.items()}, threshold)]
    plans = {name: _plan_of(one) for name, one in named.items()}
    leaks = [
        paragraph(
            f"The run {name!r} reads its features from later vintages. Nobody could have had its scores."
        )
        for name, plan in plans.items()
        if plan.job.hindsight
    ]
    inputs = _inputs(_plan_of(first), labels)
    return Report(
        f"Backtest of {', '.join(labels)}", (*leaks, *pieces, *inputs, heading("Folds"), fragment(first))
    )


def _plan_of(backtest: Backtest | Backtests) -> Plan:
    one = backtest if isinstance(backtest, Backtest) else backtest[backtest.labels[0]]
    return one._splitter.plan


def _inputs(plan: Plan, labels: list[str]) -> list[str]:
    rows = [(name, "label", str(plan.labels[name])) for name in labels]
    rows += [(name, "feature", str(node)) for name, node in plan.features.items()]
    return [
        heading("What was forecast, and from what"),
        table(pd.DataFrame(rows), header=False),
        *_assumptions(plan),
    ]


def _assumptions(plan: Plan) -> list[str]:
    return [paragraph(f"{d.name}: {note}") for d in plan.datasets for note in d.manifest.assumptions]


def _scores(named: Mapping[str, Backtest], threshold: float | pd.DataFrame) -> list[str]:
    if all("probability" in one.predictions for one in named.values()):
        return _probabilities(named, threshold)
    meaning = paragraph("Errors of the predictions, beside those of simple baselines. Nearer to 0 is better.")
    return [
        meaning,
        _errors(named),
        *(_quantiles(named) if all(one.quantiles for one in named.values()) else []),
    ]


def _quantiles(named: Mapping[str, Backtest]) -> list[str]:
    scores = [evaluate.score_quantiles(one).rename({"model": name}) for name, one in named.items()]
    rows = pd.concat([*(score.head(1) for score in scores), scores[0].iloc[1:]])
    return [
        paragraph(
            "The quantiles' mean pinball loss, and the share of outcomes inside each central interval:"
        ),
        table(rows.reset_index(names="run")),
    ]


def _probabilities(named: Mapping[str, Backtest], threshold: float | pd.DataFrame) -> list[str]:
    scores = {name: evaluate.score_backtest(one, threshold) for name, one in named.items()}
    first = next(iter(scores.values()))
    metrics = [score.to_pandas()["model"].rename(name) for name, score in scores.items()]
    baselines = first.to_pandas().drop(columns="model")
    bar = "its fold's threshold" if isinstance(threshold, pd.DataFrame) else f"{threshold:g}"
    pieces = [
        *(paragraph(f"{name}: {score.summary()}") for name, score in scores.items()),
        picture("Probabilities through time, over shaded episodes", partial(plots.probabilities, named)),
    ]
    if not any(np.isnan(score.auc) for score in scores.values()):
        pieces.append(picture("ROC curves", partial(plots.roc, scores), _HALF))
    pieces += [
        picture("Calibration", partial(plots.calibration, scores, bins=5), _HALF),
        heading("Scores"),
        paragraph(
            f"A row is an alarm if its probability is at least {bar}. Lower is better for brier, qps and log_loss. "
            "The baseline always_no never raises an alarm, and base_rate always gives these rows' own share of "
            "positives, which was not known in advance."
        ),
        table(pd.concat([*metrics, baselines], axis=1).reset_index(names="metric", allow_duplicates=True)),
    ]
    if first.rows <= _MOST_RESAMPLED:
        intervals = pd.concat(
            {name: score.intervals() for name, score in scores.items()}, names=["run", "metric"]
        )
        pieces += [heading("95% intervals, by block bootstrap"), table(intervals.reset_index())]
    return pieces


def _errors(named: Mapping[str, Backtest]) -> str:
    rows, baselines = [], list[dict[str, Any]]()
    for name, one in named.items():
        scored = one.predictions[[one.label, "prediction"]].dropna()
        row = {"run": name, "rows": len(scored), "no outcome": one.predictions[one.label].isna().sum()}
        classifies = any(hasattr(model, "classes_") for model in one.estimators.values())
        if classifies or not one._is_numeric:
            row["accuracy"] = (scored[one.label] == scored["prediction"]).mean()
        else:
            model, naive = evaluate.score_regression(one).to_dict("records")
            if not baselines:
                baselines.append(row | naive | {"run": "training mean"})
                if one._no_change is not None:
                    unchanged = evaluate.score_regression(one, NO_CHANGE).to_dict("records")[1]
                    baselines.append(row | unchanged | {"run": NO_CHANGE})
            row |= model
        rows.append(row)
    return table(pd.DataFrame(rows + baselines))
