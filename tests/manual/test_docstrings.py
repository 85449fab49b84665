"""Every example in a docstring prints what it shows."""

import ast
import contextlib
import doctest
import shutil
import textwrap

import pytest

from tests.manual.pages import ADVICE, DOCS, REFRESH, ROOT, blocks, name_of, tidied, wide_tables

MODULES = [path for path in sorted((ROOT / "src").rglob("*.py")) if ">>> " in path.read_text()]
LOAD_THE_DATA, DEFINE_THE_NAMES = blocks(DOCS / "reference" / "index.md", "python")


class Runner(doctest.DocTestRunner):
    """Keeps each output that differs, with the lines of the module at which it belongs."""

    def __init__(self):
        super().__init__(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE)
        self.changes = []

    def report_failure(self, out, test, example, got):
        super().report_failure(out, test, example, got)
        start = test.lineno + example.lineno + example.source.count("\n")
        self.changes.append((slice(start, start + example.want.count("\n")), example, got))

    def report_unexpected_exception(self, out, test, example, exc_info):
        raise exc_info[1]


def docstrings(module):
    for node in ast.walk(ast.parse(module.read_text())):
        match node:
            case ast.Expr(ast.Constant(str(text))) if ">>> " in text:
                yield node.lineno - 1, text


def rewrite(module, changes):
    lines = module.read_text().splitlines(keepends=True)
    for place, example, got in sorted(changes, key=lambda change: -change[0].start):
        if example.exc_msg and got.startswith("Traceback"):
            got = "Traceback (most recent call last):\n" + textwrap.fill(got.splitlines()[-1], 96)
        shown = "".join(line if line.strip() else "<BLANKLINE>\n" for line in tidied(got).splitlines(True))
        lines[place] = [textwrap.indent(shown, " " * example.indent)]
    module.write_text("".join(lines))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """The folder that the reference's first page makes, and the names that it has defined by then."""
    folder, names = tmp_path_factory.mktemp("reference"), {"__name__": "__main__"}
    with contextlib.chdir(folder):
        exec(LOAD_THE_DATA, names)
    return folder, names


@pytest.mark.parametrize("module", MODULES, ids=name_of)
def test_the_examples_print_what_is_shown(module, data, tmp_path):
    folder, loaded = data
    runner, report = Runner(), []
    for line, text in docstrings(module):
        with contextlib.chdir(shutil.copytree(folder, tmp_path / str(line))), wide_tables():
            exec(DEFINE_THE_NAMES, names := dict(loaded))
            test = doctest.DocTestParser().get_doctest(text, names, module.name, str(module), line)
            runner.run(test, out=report.append)
    if REFRESH:
        rewrite(module, runner.changes)
    else:
        assert not runner.failures, "\n".join([ADVICE, *report])
