import pickle
from functools import partial

import numpy as np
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
