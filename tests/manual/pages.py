"""The manual's pages, and how their examples run. `make outputs` rewrites each output from a fresh run."""

import contextlib
import io
import os
import re
import textwrap
import warnings
from pathlib import Path

import pandas as pd

import asknown as ak

ROOT = Path(__file__).parents[2]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
REFRESH = bool(os.environ.get("ASKNOWN_REFRESH"))
ADVICE = "An output differs. If the new one is right, run `make outputs`."

# A block of Python, and the block of text that shows what it prints.
EXAMPLE = re.compile(
    r"^(?P<fenced>```python\n(?P<code>.*?)^```\n)(?P<shown>\n```text\n.*?^```\n)?", re.S | re.M
)


def name_of(path):
    return str(path.relative_to(ROOT))


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.S | re.M)


def wide_tables():
    """Stops pandas from fitting tables to the terminal, and undoes an example's own format afterwards."""
    return pd.option_context("display.width", 110, "display.max_columns", None, "display.float_format", None)


def tidied(output):
    """Leaves out the temporary folder, and the spaces at the ends of lines."""
    lines = output.replace(f"{Path.cwd()}{os.sep}", "").strip("\n").splitlines()
    return "".join(f"{line.rstrip()}\n" for line in lines)


def complain(problem):
    for line in tidied(f"{type(problem).__name__}: {problem}").splitlines():
        print(textwrap.fill(line, 90, break_on_hyphens=False))


def output_of(code, names):
    """Runs one block. Its warnings are part of its output, and so is an error if the block says `# refused`."""
    with contextlib.redirect_stdout(io.StringIO()) as output, warnings.catch_warnings():
        warnings.simplefilter("always", ak.AsknownWarning)
        warnings.showwarning = lambda warning, *_: complain(warning)
        try:
            exec(compile(code, "<example>", "exec"), names)
        except ak.AsknownError as refusal:
            if "# refused" not in code:
                raise
            complain(refusal)
        else:
            assert "# refused" not in code, f"This was not refused:\n{code}"
    return tidied(output.getvalue())


def with_fresh_outputs(page):
    """Runs a page's examples in order, in the current folder, and gives its text with what they printed."""
    names = {"__name__": "__main__"}

    def rerun(example):
        output = output_of(example["code"], names)
        return example["fenced"] + (f"\n```text\n{output}```\n" if output else "")

    with wide_tables():
        return EXAMPLE.sub(rerun, page.read_text())
