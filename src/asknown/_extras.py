"""Optional libraries, loaded on first use."""

import importlib
from types import ModuleType

from asknown.errors import AsknownError


def require(module: str, *, extra: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise AsknownError(
            f"This needs {module}, which comes with the {extra!r} extra. "
            f'In a clone of asknown, run: pip install ".[{extra}]"'
        ) from error
