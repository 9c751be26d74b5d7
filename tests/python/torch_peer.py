"""Compiles with the back end, and compares with PyTorch's eager mode."""

import copy

import pytest
import torch
from torch.utils._pytree import tree_leaves

from tgjit.torch._explain import Observer

ALL_SIZES = pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])


class Compiled:
    """A function or a module, and what the back end made of it."""

    def __init__(self, function, dynamic=True, **keywords):
        torch.compiler.reset()
        self.eager, self.observer = function, Observer()
        self.compiled = torch.compile(function, backend=self.observer, dynamic=dynamic, **keywords)

    def __call__(self, *arguments, **keywords):
        return self.compiled(*arguments, **keywords)

    @property
    def graphs(self):
        return self.observer.explanation.graphs

    @property
    def programs(self):
        return self.observer.explanation.programs

    @property
    def fallbacks(self):
        return [each.operator for each in self.observer.explanation.fallbacks]

    @property
    def compilations(self):
        return sum(segment.compilations for segment in self.observer.segments)

    def check(self, *arguments, **tolerance):
        """Both modes get the same seed and their own copies of the arguments, which must change alike."""
        theirs = copy.deepcopy(arguments)
        torch.manual_seed(0)
        expected = self.eager(*theirs)
        torch.manual_seed(0)
        got = self(*arguments)
        torch.testing.assert_close((got, arguments), (expected, theirs), equal_nan=True, **tolerance)
        return got


def agrees(function, *arguments, dynamic=True, **tolerance):
    """In one program, with no fallback."""
    compiled = Compiled(function, dynamic, fullgraph=True)
    got = compiled.check(*arguments, **tolerance)
    assert compiled.fallbacks == [] and compiled.programs == 1
    return got


def gradients(function, parameters, *arguments):
    """The results, then the gradients of a weighted sum of them."""
    torch.manual_seed(0)
    results = tree_leaves(function(*arguments))
    loss = sum((y * torch.arange(y.numel()).cos().view(y.shape)).sum() for y in results)
    return results, torch.autograd.grad(loss, list(parameters))
