import pickle
import subprocess
import sys
from functools import partial

import numpy as np
import pandas as pd
import pytest

import asknown as ak
from asknown._model.functions import Function, find


def named(call):
    return Function.of(call, "transform")


def scaled(series, by=1):
    return series * by


def scaler(by):
    return lambda series: series * by


class Scaler:
    def __init__(self, by):
        self.by = by

    def __call__(self, series):
        return series * self.by


def typed(by):
    names = {}
    exec(f"def scale(series): return series * {by}", names)
    return names["scale"]


@pytest.mark.parametrize("make", [scaler, Scaler, typed, lambda by: partial(scaled, by=by)])
def test_a_functions_settings_are_part_of_its_recorded_name(make):
    two, three = named(make(2)), named(make(3))
    assert two.recorded == named(make(2)).recorded != three.recorded
    assert two.recorded.name.isidentifier()
    assert find(three.recorded, [two, three, named(np.sqrt)]) is three
    assert pickle.loads(pickle.dumps(three)).call(5) == 15


def test_an_edited_function_is_found_by_its_name_unless_that_is_in_doubt():
    was, edited, other = (named(typed(by)) for by in (1, 2, 3))
    assert find(was.recorded, [edited]) is edited
    with pytest.raises(ak.InputError, match="Several"):
        find(was.recorded, [edited, other])
    with pytest.raises(ak.InputError, match=r"functions=\[scale\]"):
        find(was.recorded, [named(scaled)])


def test_only_a_function_is_taken():
    with pytest.raises(ak.InputError, match="takes a function"):
        named("scaled")


def script(text):
    names = {"__name__": "__main__", "ak": ak, "np": np, "pd": pd, "partial": partial}
    exec(text, names)
    return names["f"]


@pytest.mark.parametrize(
    "text",
    [
        "N = {}\ndef f(x): return x * N",
        "def helper(x): return x * {}\ndef f(x): return helper(x)",
        "N = {}\ndef helper(x): return helper(x - N) if x else 0\nf = lambda x: [helper(each) for each in x]",
        "COLUMNS = ['a', 'b{}']\ndef f(x): x['sum'] = x[COLUMNS].sum()",
        "f = partial(lambda x, columns: x[columns], columns=['a{}'])",
        "f = partial(lambda columns, x: x[columns], {{'a': {{{}, 'b'}}}})",
        "f = partial(np.round, decimals={})",
        "f = (lambda inner: lambda x: inner(x))(lambda x: x * {})",
        "WEIGHTS = np.r_[np.ones(2000), {}, np.ones(2000)]\ndef f(x): return x @ WEIGHTS",
        "TABLE = pd.DataFrame({{'a': ['x', 'y{}']}})\ndef f(x): return x.merge(TABLE)",
        "BASE = pd.Series([{}])\ndef f(x): return BASE.add(x)",
        "START = pd.Timestamp('200{}')\ndef f(x): return x[START:]",
        "CHANGE = ak.col('x').diff({})\ndef f(view): return view.read({{'change': CHANGE}})",
        "from sklearn.decomposition import PCA\nMODEL = PCA({})\ndef f(x): return MODEL.fit_transform(x)",
    ],
)
def test_the_hash_follows_helpers_and_the_values_that_a_function_names(text):
    two, again, three = (named(script(text.format(number))).recorded for number in (2, 2, 3))
    assert two == again != three


@pytest.mark.parametrize(
    "text",
    [
        "calls = []\ndef f(x): calls.append(x)",
        "calls = 0\ndef f(x):\n global calls\n calls += 1",
        "cache = {}\ndef f(x): cache[x] = cache.get(x, 0) + 1",
        "f = partial(lambda calls, x: calls.add(x), set())",
        "class F:\n n = 0\n def __call__(self, x): self.n += 1\nf = F()",
    ],
)
def test_what_a_function_writes_to_is_not_a_setting(text):
    before = named(function := script(text)).recorded
    function(1)
    assert named(function).recorded == before


def test_the_hash_is_the_same_in_every_process():
    text = (
        "NAMES = {'a', 'b', 'c'}\nTHING = object()\ndef f(x): return x in {'d', 'e', 'f'} or NAMES or THING"
    )
    program = f"from tests.test_function_names import *; print(named(script({text!r})).recorded)"
    printed = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout
    assert printed.strip() == str(named(script(text)).recorded)
