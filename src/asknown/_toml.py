"""Plans and recipes are TOML files."""

import os
import tomllib
from pathlib import Path
from typing import Any

from asknown.errors import InputError


def read_toml(path: str | os.PathLike[str]) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text("utf-8-sig"))
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"Cannot read {path} as TOML: {error}. Check its name and its syntax.") from None
