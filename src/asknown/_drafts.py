"""Output files that appear whole, or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of `path` if the block ends without an error."""
    draft = path.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        yield draft
        os.replace(draft, path)
    finally:
        if draft.is_file():
            draft.unlink()
