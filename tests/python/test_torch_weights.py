"""Weights are packed once, and are never served stale."""

import copy
import gc
import io
import weakref

import numpy as np
import pytest
import safetensors.torch
import torch
from torch import nn

import tgjit.torch
from tgjit.torch._weights import FIRST_PATIENCE
from torch_peer import Compiled

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


def network():
    return nn.Sequential(nn.Linear(64, 64), nn.BatchNorm1d(64), nn.ReLU(), nn.Linear(64, 32)).eval()


X = torch.linspace(-1, 1, 3 * 64).view(3, 64)


def packed_bytes(compiled):
    """Of the programs that the next calls would run."""
    owners = [owner for each in compiled.observer.segments for owner in each.packer.owners.values()]
    return sum(owner.program.function.stats()["weight_bytes"] for owner in owners if owner.program)


def step(kind, **options):
    def change(model):
        for parameter in model.parameters():
            parameter.grad = torch.ones_like(parameter)
        kind(model.parameters(), lr=0.1, **options).step()

    return change


def assign_data(model):
    model[0].weight.data = torch.randn(64, 64)


def replace_parameter(model):
    model[0].weight = nn.Parameter(torch.randn(64, 64))


def write_through_numpy(model):
    model[0].weight.detach().numpy()[5] = 3


def write_through_dlpack(model):
    np.from_dlpack(model[0].weight.detach())[5] = 3


def update_statistics(model):
    model.train()(torch.randn(8, 64))
    model.eval()


CHANGES = {
    "sgd": step(torch.optim.SGD),
    "adam": step(torch.optim.Adam, foreach=True),
    "fused adam": step(torch.optim.AdamW, fused=True),
    "load_state_dict": lambda model: model.load_state_dict(network().state_dict()),
    "assigning load_state_dict": lambda model: model.load_state_dict(network().state_dict(), assign=True),
    "one element through data": lambda model: model[0].weight.data[3, 5:6].add_(9),
    "storage": lambda model: model[3].weight.untyped_storage().fill_(0),
    "shared memory": lambda model: model.share_memory()[0].weight.data.mul_(2),
    "assign data": assign_data,
    "replace parameter": replace_parameter,
    "numpy": write_through_numpy,
    "dlpack": write_through_dlpack,
    "statistics": update_statistics,
}


@pytest.mark.parametrize("name", CHANGES)
def test_a_change_is_seen(name):
    model = Compiled(network())
    before = model.check(X)
    assert packed_bytes(model) >= 4 * 96 * 64
    torch.manual_seed(1)
    CHANGES[name](model.eager)
    assert not torch.allclose(model.check(X), before)


LOANS = {
    "numpy": lambda model: model[0].weight.detach().numpy(),
    "dlpack": lambda model: np.from_dlpack(model[0].weight.detach()),
    "dlpack of a part": lambda model: np.from_dlpack(model[0].weight.data[4:]),
    "dlpack of a buffer": lambda model: np.from_dlpack(model[1].running_mean),
    "dlpack into torch": lambda model: torch.from_dlpack(model[3].weight.data),
}


@pytest.mark.parametrize("calls_before", [0, 1])
@pytest.mark.parametrize("name", LOANS)
def test_a_write_through_memory_that_was_lent_earlier_is_seen(name, calls_before):
    model = Compiled(network())
    for _ in range(calls_before):
        model.check(X)
    borrowed = LOANS[name](model.eager)
    for _ in range(5 * FIRST_PATIENCE):
        before = model.check(X)
    borrowed += 0.01
    assert not torch.allclose(model.check(X), before)


def test_a_state_dict_is_no_loan_until_it_lends():
    model = Compiled(network())
    state = model.eager.state_dict()
    model.check(X)
    assert packed_bytes(model) >= 4 * 96 * 64
    borrowed = np.from_dlpack(state["0.weight"])
    for _ in range(5 * FIRST_PATIENCE):
        before = model.check(X)
    borrowed += 0.01
    assert not torch.allclose(model.check(X), before)


def test_weights_are_packed_once():
    model = Compiled(network())
    for rows in range(1, 3 * FIRST_PATIENCE):
        model.check(torch.randn(rows, 64))
    assert model.compilations == 1


def test_weights_that_keep_changing_cost_one_more_compilation_and_are_packed_when_they_rest():
    model = Compiled(network())
    for _ in range(5 * FIRST_PATIENCE):
        model.check(X)
        for tensor in model.eager.state_dict().values():
            tensor.add_(1 if tensor.dtype == torch.int64 else 0.001)
    assert model.compilations == 2 and not packed_bytes(model)
    for _ in range(5 * FIRST_PATIENCE):
        model.check(X)
    assert model.compilations == 3 and packed_bytes(model)


def test_the_rest_is_packed_beside_a_weight_that_keeps_changing():
    model = Compiled(network())
    for _ in range(5 * FIRST_PATIENCE):
        model.check(X)
        model.eager[3].weight.add_(0.01)
    assert model.compilations == 3 and 4 * 64 * 64 <= packed_bytes(model) < 4 * 96 * 64


def test_two_functions_of_one_weight_both_see_a_change():
    model = network()
    first, second = Compiled(lambda x: model(x) + 1), Compiled(lambda x: model(x) * 2)
    for _ in range(2):
        first.check(X)
        second.check(X)
        model[0].weight.data.neg_()


def test_modules_that_share_a_graph_keep_their_own_weights():
    function, models = Compiled(lambda model, x: model(x)), [network(), network()]
    for _ in range(2 * FIRST_PATIENCE):
        for model in models:
            torch.testing.assert_close(function(model, X), model(X))
    assert function.graphs == 1 and packed_bytes(function) >= 2 * 4 * 96 * 64


def test_swapping_data_with_another_packed_module():
    first, second = Compiled(network()), Compiled(network())
    for _ in range(2):
        first.check(X)
        second.check(X)
        a, b = first.eager[0].weight, second.eager[0].weight
        a.data, b.data = b.data, a.data


def test_inference_tensors():
    with torch.inference_mode():
        model = Compiled(network())
        model.check(X.clone())
        assert packed_bytes(model)
        model.eager[0].weight.mul_(2)
        model.check(X.clone())


@pytest.mark.parametrize("owner", ["numpy", "torch"])
def test_memory_that_numpy_can_write_is_read_at_each_call(owner):
    model = Compiled(network())
    if owner == "numpy":
        model.eager[0].weight.data = torch.from_numpy(array := np.ones((64, 64), np.float32))
    else:
        array = model.eager[0].weight.detach().numpy()
    for _ in range(2):
        model.check(X, atol=1e-4, rtol=1e-4)
        array[:9] -= 0.5
    assert model.compilations == 1
    assert "weights: 7 packed, 1 read at each call" in str(tgjit.torch.explain(model.eager, X))


def saved_by_torch(state, path):
    torch.save(state, file := io.BytesIO())
    return torch.load(io.BytesIO(file.getvalue()))


def saved_by_safetensors(state, path):
    safetensors.torch.save_file(state, path)
    return safetensors.torch.load_file(path)


@pytest.mark.parametrize("reload", [saved_by_torch, saved_by_safetensors])
def test_loaded_weights_are_packed_and_watched(reload, tmp_path):
    original, model = network(), Compiled(network())
    model.eager.load_state_dict(reload(original.state_dict(), tmp_path / "weights"), assign=True)
    torch.testing.assert_close(model(X), original(X))
    assert packed_bytes(model) >= 4 * 96 * 64
    model.eager[0].weight.data.mul_(2)
    model.check(X)


def test_a_buffer_that_the_graph_changes():
    class Counter(nn.Linear):
        def forward(self, x):
            self.total += x.sum()
            return super().forward(x) + self.total

    ours = Counter(64, 64)
    ours.register_buffer("total", torch.zeros(()))
    theirs, model = copy.deepcopy(ours), Compiled(ours)
    for x in torch.randn(3, 2, 64):
        torch.testing.assert_close(model(x), theirs(x))
    assert model.compilations == 1


def test_packed_weights_go_with_their_module():
    function, model = Compiled(lambda model, x: model(x)), network()
    function(model, X)
    storage = weakref.ref(model[0].weight.untyped_storage())
    del model
    gc.collect()
    assert storage() is None and not packed_bytes(function)


def test_half_weights_stay_narrow():
    model = Compiled(nn.Linear(64, 64, bias=False).bfloat16())
    model.check(X.bfloat16())
    assert packed_bytes(model) == 2 * 64 * 64


@pytest.mark.parametrize(("width", "error"), [("int8", 0.03), ("int4", 0.2)])
def test_quantize(width, error):
    model = Compiled(
        nn.Sequential(nn.Linear(64, 128), nn.GELU(), nn.Linear(128, 64)), options={"quantize": width}
    )
    for _ in range(2):
        got, exact = model(X), model.eager(X)
        assert 1e-4 < (got - exact).norm() / exact.norm() < error
        assert packed_bytes(model) < 0.35 * 4 * 2 * 64 * 128
        model.eager[0].weight.data.neg_()


def test_a_small_buffer_that_keeps_changing_does_not_keep_quantising():
    model = Compiled(network(), options={"quantize": "int8"})
    for _ in range(5 * FIRST_PATIENCE):
        model.eager[1].running_mean = torch.randn(64)
        model.check(X, atol=0.03, rtol=0)
    assert model.compilations == 2
