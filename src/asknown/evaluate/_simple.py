"""Models that need no choices, for a first backtest."""

from typing import Any

import pandas as pd

from asknown._extras import require
from asknown.errors import InputError
lazy from asknown.evaluate._averaging import BMA


def model_for(y: pd.Series) -> str:
    """Names the simple model that suits some labels: `linear` for numbers other than 0 and 1, else `logit`.

    Args:
        y: The labels.

    Examples:
        >>> ak.evaluate.model_for(training.xy("falls")[1])
        'logit'
    """
    return "linear" if y.dtype.kind in "if" and not y.isin((0, 1)).all() else "logit"


def simple_model(name: str) -> Any:
    """Gives a scikit-learn pipeline that fills nulls with medians, standardises, and fits a model.

    Args:
        name: `"logit"`, which has scikit-learn's default penalty, `"bma"` or `"linear"`.

    Examples:
        >>> list(ak.evaluate.simple_model("linear").named_steps)
        ['simpleimputer', 'standardscaler', 'linearregression']
    """
    if name not in ("logit", "bma", "linear"):
        raise InputError(f"The model {name!r} is unknown. Choose logit, bma or linear.")
    impute, linear, pipeline, scaling = (
        require(f"sklearn.{module}", extra="evaluate")
        for module in ("impute", "linear_model", "pipeline", "preprocessing")
    )
    model = (
        BMA()
        if name == "bma"
        else linear.LogisticRegression()
        if name == "logit"
        else linear.LinearRegression()
    )
    filled = impute.SimpleImputer(strategy="median", keep_empty_features=True)
    return pipeline.make_pipeline(filled, scaling.StandardScaler(), model)
