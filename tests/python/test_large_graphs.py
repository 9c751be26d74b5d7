"""The forms of graph that make compilers quadratic, at sizes that pass the bounds on one kernel."""

import runpy
from pathlib import Path

import numpy as np
import pytest

import tgjit

FORMS = runpy.run_path(str(Path(__file__).parents[2] / "tools/yardstick/large_graphs.py"))
record, sample, total = FORMS["record"], FORMS["sample"], FORMS["total"]


@pytest.fixture(autouse=True)
def own_context():
    with tgjit.using(tgjit.Context()):
        yield


def symbolic(form, count):
    return record(form, tgjit, lambda index: tgjit.input(f"x{index}", "batch, 6"), count)


def assert_right(results, form, count):
    for result, right in zip(results, record(form, np, sample, count)[1], strict=True):
        np.testing.assert_allclose(result, right, rtol=1e-4, atol=1e-5)


def compile_and_check(form, count):
    program = tgjit.compile(*symbolic(form, count))
    assert_right(program(*record(form, np, sample, count)[0]), form, count)
    return program.stats()


@pytest.mark.parametrize("form", FORMS["GRAPHS"])
def test_compiled(form):
    assert compile_and_check(form, 300)["compilations"] == 1


@pytest.mark.parametrize("form", ["joined", "parted", "reshapes", "slices"])
def test_realized(form):
    _, outputs = record(form, tgjit, lambda index: tgjit.tensor(sample(index)), 300)
    assert_right([result.numpy() for result in tgjit.realize(outputs)], form, 300)


def test_a_chain_of_100000_operations():
    assert compile_and_check("chain", 100_000)["kernels"] <= 10


def test_readers_of_a_long_value_are_not_stored_in_its_place():
    """Whichever part of a kernel's room the shared value takes."""
    for length in range(100, 230, 8):
        x = tgjit.input(f"x{length}", "n")
        shared = total([abs(x - i) * 0.5 + 1 for i in range(length)])
        readers = total([abs(shared - i) for i in range(40)])
        assert tgjit.show(readers, "kernels").count("stores") <= 4
