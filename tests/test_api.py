"""The public functions are documented whole, and their examples run."""

import doctest
import inspect
from types import ModuleType

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from docstring_parser import DocstringStyle, parse

import spikeassay as sa


def public(package):
    for name in package.__all__:
        member = getattr(package, name)
        if isinstance(member, ModuleType):
            yield from public(member)
        elif callable(member):
            yield f"{package.__name__}.{name}", member


MEMBERS = dict(public(sa))
FUNCTIONS = {name: member for name, member in MEMBERS.items() if inspect.isfunction(member)}
WITH_EXAMPLES = [name for name, member in MEMBERS.items() if ">>>" in (member.__doc__ or "")]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_parameter_and_the_result_are_documented(name):
    function = FUNCTIONS[name]
    docstring, signature = (
        parse(function.__doc__, DocstringStyle.NUMPYDOC),
        inspect.signature(function),
    )
    listed = [word.strip(" *") for entry in docstring.params for word in entry.arg_name.split(",")]
    assert sorted(listed) == sorted(signature.parameters)
    assert (docstring.returns is None) == (signature.return_annotation in (None, "None"))


@pytest.mark.parametrize("name", WITH_EXAMPLES)
def test_example(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {"sa": sa, "np": np, "pd": pd}
    example = doctest.DocTestParser().get_doctest(MEMBERS[name].__doc__, names, name, None, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    failed = runner.run(example).failed
    plt.close("all")
    assert not failed


def test_two_functions_in_three_have_an_example():
    assert len(FUNCTIONS.keys() & set(WITH_EXAMPLES)) >= 2 / 3 * len(FUNCTIONS)
