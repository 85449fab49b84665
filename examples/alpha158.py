"""The 158 features of Qlib's Alpha158 (https://github.com/microsoft/qlib), under its names.

Qlib also gives a value while a window is still filling. Here such a value is null.
"""

import asknown as ak

WINDOWS = (5, 10, 20, 30, 60)
TINY = 1e-12


def alpha158(dataset: str) -> dict[str, ak.Expr]:
    """The features of a dataset that has the columns open, high, low, close, vwap and volume."""
    opening, high, low, close, vwap, volume = (
        ak.col(f"{dataset}.{name}") for name in ("open", "high", "low", "close", "vwap", "volume")
    )
    found = {"KLEN": (high - low) / opening}
    candle = {
        "KMID": close - opening,
        "KUP": high - ak.max_horizontal(opening, close),
        "KLOW": ak.min_horizontal(opening, close) - low,
        "KSFT": 2 * close - high - low,
    }
    for name, part in candle.items():
        found |= {name: part / opening, f"{name}2": part / (high - low + TINY)}
    found |= {"OPEN0": opening / close, "HIGH0": high / close, "LOW0": low / close, "VWAP0": vwap / close}

    growth = close / close.lag(1)
    turnover = (growth - 1).abs() * volume
    for n in WINDOWS:
        closes, highs, lows = close.rolling(n), high.rolling(n), low.rolling(n)
        rose, fell = (moved.rolling(n).mean() for moved in (close > close.lag(1), close < close.lag(1)))
        rolling = {
            "ROC": close.lag(n) / close,
            "MA": closes.mean() / close,
            "STD": closes.std() / close,
            "BETA": closes.slope() / close,
            # The numbers 1 to n have a variance of n(n + 1) / 12, and the last lies (n - 1) / 2 past their mean.
            "RSQR": closes.slope() * closes.slope() / (closes.std() * closes.std()) * (n * (n + 1) / 12),
            "RESI": (close - closes.mean() - closes.slope() * ((n - 1) / 2)) / close,
            "MAX": highs.max() / close,
            "MIN": lows.min() / close,
            "QTLU": closes.quantile(0.8) / close,
            "QTLD": closes.quantile(0.2) / close,
            "RANK": closes.rank() / n,
            "RSV": (close - lows.min()) / (highs.max() - lows.min() + TINY),
            "IMAX": (highs.arg_max() + 1) / n,
            "IMIN": (lows.arg_min() + 1) / n,
            "IMXD": (highs.arg_max() - lows.arg_min()) / n,
            "CORR": closes.corr((volume + 1).log()),
            "CORD": growth.rolling(n).corr((volume / volume.lag(1) + 1).log()),
            "CNTP": rose,
            "CNTN": fell,
            "CNTD": rose - fell,
            "VMA": volume.rolling(n).mean() / (volume + TINY),
            "VSTD": volume.rolling(n).std() / (volume + TINY),
            "WVMA": turnover.rolling(n).std() / (turnover.rolling(n).mean() + TINY),
        }
        for name, change in {"SUM": close.diff(1), "VSUM": volume.diff(1)}.items():
            up, down = (move.clip(lower=0).rolling(n).sum() for move in (change, -change))
            moved = change.abs().rolling(n).sum() + TINY
            rolling |= {f"{name}P": up / moved, f"{name}N": down / moved, f"{name}D": (up - down) / moved}
        found |= {f"{name}{n}": term for name, term in rolling.items()}
    return found
