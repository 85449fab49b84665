"""A whole page, and the pictures in it. Text is escaped."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable
from html import escape
from typing import Any

from asknown._extras import require

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1f2933; background: #fff; max-width: 62rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h1 { font-size: 1.6rem } h2 { font-size: 1.15rem; margin: 2rem 0 .5rem }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums; margin: .5rem 0 }
th, td { padding: .25rem .7rem; border-bottom: 1px solid #dde1e6 }
img { max-width: 100% }
"""
# The page needs no script and no network, so it is allowed neither.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def page(title: str, pieces: Iterable[str]) -> str:
    return (
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f'<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escape(title)}</title><style>{_STYLE}</style></head>\n"
        f"<body><h1>{escape(title)}</h1>\n" + "\n".join(pieces) + "\n</body></html>\n"
    )


def picture(description: str, draw: Callable[..., Any], size: tuple[float, float] = (9.6, 3.8)) -> str:
    figure = require("matplotlib.figure", extra="plots").Figure(size, layout="constrained")
    image = io.BytesIO()
    with warnings.catch_warnings():
        # A name that the font lacks is still shown in the tables.
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        draw(ax=figure.subplots())
        figure.savefig(image, format="png", dpi=150, metadata={"Software": None})
    source = "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
    return f'<img alt="{escape(description)}" width="{size[0] * 100:.0f}" src="{source}">'
