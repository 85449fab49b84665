"""What a backtest fits on each fold: a scikit-learn estimator, or the user's function."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from asknown._extras import require
from asknown._training.decisions import DECIDED_AT
from asknown.errors import InputError


class Problem(NamedTuple):
    """One fold of one label. All three tables are indexed by the number of the row in the training set."""

    cutoff: pd.Timestamp
    X: pd.DataFrame
    y: pd.Series
    test: pd.DataFrame


def forecaster(given: Any, places: Callable[[], pd.DataFrame]) -> Estimator | Function:
    """Wraps what the user passed. `places` gives each row's decision time and keys."""
    if not isinstance(given, type):
        if hasattr(given, "fit") and hasattr(given, "get_params"):
            return Estimator(given)
        if callable(given) and not hasattr(given, "fit"):
            return Function(given, places())
    raise InputError(
        f"{given!r:.80} is not a scikit-learn estimator. Pass one, such as Ridge(), or a function of the "
        "training rows and the test rows."
    )


def quantile_column(level: float) -> str:
    """The name of a quantile among the predictions, such as `q0.9`."""
    return f"q{level:.10g}"


@dataclass(frozen=True)
class Estimator:
    """A copy of it is fitted on each fold."""

    estimator: Any

    @property
    def needs_two_classes(self) -> bool:
        return require("sklearn.base", extra="evaluate").is_classifier(self.estimator)

    def forecast(self, problem: Problem) -> tuple[Any, pd.DataFrame]:
        """The fitted copy, and its predictions for the test rows."""
        cutoff, X, y, test = problem
        model = require("sklearn.base", extra="evaluate").clone(self.estimator)
        try:
            model.fit(X, y)
            if test.empty:
                return model, test[[]]
            found = pd.DataFrame({"prediction": model.predict(test)}, test.index)
            if hasattr(model, "predict_proba") and len(getattr(model, "classes_", ())) == 2:
                found["probability"] = model.predict_proba(test)[:, 1]
        except (ValueError, TypeError) as error:
            hint = ""
            if others := [name for name in X if X[name].dtype.kind != "f"]:
                hint += (
                    f" The features {others[:8]} are not numbers: encode them before it, or leave them out."
                )
            if nulls := [name for name in X if X[name].isna().any() or test[name].isna().any()]:
                hint += f" The features {nulls[:8]} hold nulls: put an imputer before it, or use fill_null."
            reason = str(error).partition("\n")[0]
            raise InputError(f"The estimator failed on the fold cut at {cutoff}: {reason}{hint}") from error
        return model, found


@dataclass(frozen=True, eq=False)
class Function:
    """It is called once for each decision time, since a later test row's features give away earlier outcomes."""

    function: Callable[[pd.DataFrame, pd.DataFrame], Any]
    places: pd.DataFrame
    needs_two_classes = False

    def forecast(self, problem: Problem) -> tuple[Any, pd.DataFrame]:
        """The function itself, and its predictions for the test rows."""
        _, X, y, test = problem
        train = pd.concat([self.places.take(X.index), X, y], axis=1).reset_index(drop=True)
        tests = pd.concat([self.places.take(test.index), test], axis=1)
        found = [self._call(train, rows, time) for time, rows in tests.groupby(DECIDED_AT)]
        return self.function, pd.concat(found) if found else test[[]]

    def _call(self, train: pd.DataFrame, test: pd.DataFrame, time: Any) -> pd.DataFrame:
        label = train.iloc[:, -1]
        where = f"for {label.name!r} at {str(time).removesuffix(' 00:00:00')}"
        try:
            result = self.function(train.copy(), test.reset_index(drop=True).copy())
        except Exception as error:
            raise InputError(f"The function failed {where}: {type(error).__name__}: {error}") from error
        try:
            table = self._for_each_row(result, test)
            return _named(table, label).set_axis(test.index)
        except (ValueError, TypeError) as error:
            raise InputError(f"The function's result {where} cannot be used: {error}") from None

    def _for_each_row(self, result: Any, test: pd.DataFrame) -> pd.DataFrame:
        if result is None:
            raise ValueError("it is None. Return the predictions.")
        rows, table = pd.RangeIndex(len(test)), {}
        columns = result if isinstance(result, pd.DataFrame | Mapping) else {"prediction": result}
        for name, column in columns.items():
            if np.ndim(column) and np.shape(column) != (len(test),):
                lacking = rows.difference(column.index) if isinstance(column, pd.Series) else rows[:0]
                keys = self.places.iloc[test.index[lacking[:1]], 1:].to_dict("records")
                raise ValueError(
                    f"it has the shape {np.shape(column)}, and there are {len(test):,} test rows. "
                    + "".join(f"It lacks the entity {entity}. " for entity in keys if entity)
                    + "Return one value for each row, or a table with a column for each quantile."
                )
            if isinstance(column, pd.Series) and len(rows.difference(column.index)):
                raise ValueError(
                    "its index is not that of the test rows. Keep their index, or return an array in their order."
                )
            table[name] = column
        return pd.DataFrame(table, rows).infer_objects()


def _named(table: pd.DataFrame, label: pd.Series) -> pd.DataFrame:
    """The function's columns under the names that they have among the predictions."""
    levels = sorted(name for name in table if isinstance(name, float) and 0 < name < 1)
    for name in table.columns.difference([*levels, "prediction", "probability"], sort=False):
        raise ValueError(
            f"it has a column {name!r}. Name each 'prediction', 'probability' or a quantile such as 0.9."
        )
    if label.dtype.kind == "b" and list(table) == ["prediction"] and table["prediction"].dtype.kind == "f":
        table = table.rename(columns={"prediction": "probability"})
    found = {quantile_column(level): table[level].astype(float) for level in levels}
    if "probability" in table:
        found["probability"] = chance = table["probability"].astype(float)
        if len(wrong := chance[(chance < 0) | (chance > 1)]):
            raise ValueError(f"it holds {wrong.iloc[0]:g}, and a probability lies from 0 to 1.")
    if "prediction" in table:
        point = table["prediction"]
    elif "probability" in found:
        point = found["probability"].astype("Float64") >= 0.5
    elif (point := found.get(quantile_column(0.5))) is None:
        raise ValueError("it has no point forecast. Add the quantile 0.5, or a column 'prediction'.")
    is_quantity = label.dtype.kind in "if" and "probability" not in found
    return pd.DataFrame({"prediction": point.astype(float) if is_quantity else point, **found})
