"""The reference has every public name, and each has a summary, its arguments and an example with its output."""

import doctest
import re

import griffe
import pytest

import asknown as ak
from tests.manual.pages import DOCS, ROOT


def with_members(named):
    """A module stands for what it exports, and a class for itself and its public members."""
    found = named.final_target if named.is_alias else named
    if found.is_module:
        return [each for name in found.exports for each in with_members(found[str(name)])]
    members = found.all_members.items() if found.is_class else ()
    return [found, *(each for name, member in members if name[0] != "_" for each in with_members(member))]


@pytest.fixture(scope="module")
def package():
    return griffe.load("asknown", search_paths=[ROOT / "src"])


@pytest.fixture(scope="module")
def documented(package):
    pages = "".join(page.read_text() for page in (DOCS / "reference").glob("*.md"))
    listed = re.findall(r"^::: asknown\.(\S+)", pages, re.M)
    return {each.path: each for name in listed for each in with_members(package[name])}


def lacks(named):
    text = named.docstring.value if named.docstring else ""
    if not text:
        yield "a summary"
    if named.is_attribute:  # the example of its class shows it
        return
    if not any(example.want for example in doctest.DocTestParser().get_examples(text)):
        yield "an example with its output"
    is_made_by_users = named.is_class and named.name in ("Store", "BMA")
    if named.is_function or is_made_by_users:
        explained = {"self", "cls", *re.findall(r"^ {4}\**(\w+): ", text, re.M)}
        yield from (f"the argument {each.name}" for each in named.parameters if each.name not in explained)


def test_every_public_name_is_explained(documented):
    assert [f"{path} lacks {what}" for path, named in documented.items() for what in lacks(named)] == []


def test_the_reference_has_every_export(package, documented):
    exported = {each.path for name in ak.__all__ for each in with_members(package[name])}
    assert exported - set(documented) == set()


def test_the_reference_has_every_class_that_a_public_call_returns(package, documented):
    returned = {
        part.canonical_path.removeprefix("asknown.")
        for named in documented.values()
        if named.is_function and isinstance(named.returns, griffe.Expr)
        for part in named.returns.iterate()
        if isinstance(part, griffe.ExprName) and part.canonical_path.startswith("asknown.")
    }
    classes = {
        with_members(package[path])[0].path for path in returned if "[" not in path and package[path].is_class
    }
    assert classes - set(documented) == set()
