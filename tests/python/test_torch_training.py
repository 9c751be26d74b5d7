"""Training through torch.compile, in one process and in two."""

import copy
import subprocess
import sys

import pytest
import torch
from torch import nn
from torch.nn import functional

from torch_peer import Compiled, gradients

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore:var")


def images():
    return nn.Sequential(
        nn.Conv2d(3, 8, 3, padding=1, bias=False),
        nn.BatchNorm2d(8),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(3, 2, 1),
        nn.Conv2d(8, 8, 3, 2, 1, groups=8),
        nn.GroupNorm(2, 8),
        nn.ConvTranspose2d(8, 4, 2, 2),
        nn.AvgPool2d(2),
        nn.AdaptiveAvgPool2d(2),
        nn.Flatten(),
        nn.Linear(16, 5),
    )


class Text(nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.norm = nn.Embedding(20, 16, padding_idx=0), nn.LayerNorm(16)
        self.project, self.drop = nn.Linear(16, 32), nn.Dropout(0.2)

    def forward(self, ids):
        x = self.drop(self.norm(self.table(ids)))
        q, k, v = self.project(x).unflatten(2, (8, 4)).transpose(1, 2).split([4, 2, 2], 1)
        attended = functional.scaled_dot_product_attention(q, k, v, is_causal=True, enable_gqa=True)
        x = x + functional.gelu(attended.transpose(1, 2).flatten(2))
        return functional.cross_entropy(
            (x @ self.table.weight.T).flatten(0, 1), ids.flatten(), ignore_index=0
        )


CASES = {
    "images": (images, lambda batch, size: torch.randn(batch, 3, 4 * size, 16), []),
    "text": (Text, lambda batch, size: torch.randint(0, 20, (batch, size)), ["bernoulli.p"]),
}


@pytest.mark.parametrize("name", CASES)
def test_gradients_and_statistics(name):
    make, example, fallbacks = CASES[name]
    ours = make()
    theirs, model = copy.deepcopy(ours), Compiled(ours)
    for sizes in [(3, 5), (1, 7), (2, 4)]:
        x = example(*sizes)
        got, expected = gradients(model, ours.parameters(), x), gradients(theirs, theirs.parameters(), x)
        torch.testing.assert_close(
            (got, ours.state_dict()), (expected, theirs.state_dict()), atol=1e-4, rtol=1e-4
        )
    assert (model.graphs, model.compilations, model.fallbacks) == (2, 2, fallbacks)


def test_the_gradient_of_a_variance_of_one_element():
    function = Compiled(lambda x: x.var(0))
    for rows in (3, 1):
        x = torch.randn(rows, 2, requires_grad=True)
        torch.testing.assert_close(
            gradients(function, [x], x), gradients(function.eager, [x], x), equal_nan=True
        )


def test_training_and_evaluating_in_turns():
    ours = nn.Sequential(nn.Linear(8, 64), nn.Tanh(), nn.Linear(64, 1))
    theirs, model, x = copy.deepcopy(ours), Compiled(ours), torch.randn(16, 8)
    scores = []
    for forward, module in ((model, ours), (theirs, theirs)):
        optimizer = torch.optim.SGD(module.parameters(), 0.05, momentum=0.9)
        for _ in range(10):
            optimizer.zero_grad()
            functional.mse_loss(forward(x), x[:, :1]).backward()
            optimizer.step()
            with torch.no_grad():
                scores.append(functional.mse_loss(forward(x), x[:, :1]))
    torch.testing.assert_close(scores[:10], scores[10:])
    assert scores[9] < scores[0] / 2


def test_a_result_may_be_changed_before_the_backward_pass():
    x = torch.randn(3, 4, requires_grad=True)
    y = Compiled(lambda x: (x * 3).T.contiguous())(x)
    y.mul_(2).sum().backward()
    assert x.grad.eq(6).all()


DISTRIBUTED = """
import copy, sys, torch, tgjit.torch
from torch import distributed, nn

rank = int(sys.argv[1])
distributed.init_process_group("gloo", init_method=f"file://{sys.argv[2]}", rank=rank, world_size=2)
torch.manual_seed(0)


class Network(nn.Sequential):
    def forward(self, x):  # under DDP, Dynamo skips the modules of torch.nn
        return super().forward(x)


ours = Network(nn.Linear(8, 600), nn.ReLU(), nn.Linear(600, 600), nn.LayerNorm(600), nn.Linear(600, 500))
theirs = copy.deepcopy(ours)
# With small buckets, Dynamo cuts the graph so that sums overlap with the backward pass.
parallel = nn.parallel.DistributedDataParallel(ours, bucket_cap_mb=1)
model = torch.compile(parallel, backend=tgjit.torch.backend, dynamic=True)
optimizers = [torch.optim.SGD(each.parameters(), 0.01) for each in (ours, theirs)]
runs, run = [], tgjit.Function._run_at
tgjit.Function._run_at = lambda *given: runs.append(run(*given))
for rows in (4, 1, 7):
    halves = torch.randn(2, rows, 8)
    model(halves[rank]).square().mean().backward()
    theirs(halves).square().mean().backward()
    for optimizer in optimizers:
        optimizer.step()
        optimizer.zero_grad()
torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
assert len(runs) > 6 and torch._dynamo.utils.counters["stats"]["unique_graphs"] == 1
distributed.destroy_process_group()
"""


def test_distributed_data_parallel(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    (tmp_path / "train.py").write_text(DISTRIBUTED)
    ranks = [
        subprocess.Popen([sys.executable, tmp_path / "train.py", rank, tmp_path / "store"]) for rank in "01"
    ]
    try:
        assert [rank.wait(timeout=240) for rank in ranks] == [0, 0]
    finally:
        for rank in ranks:
            rank.kill()


def test_a_compiled_optimizer():
    ours = nn.Linear(8, 8)
    theirs = copy.deepcopy(ours)
    step, expected = (
        Compiled(torch.optim.AdamW(ours.parameters()).step, None),
        torch.optim.AdamW(theirs.parameters()),
    )
    for x in torch.randn(3, 4, 8):
        for module in (ours, theirs):
            module(x).square().sum().backward()
        step()
        expected.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict())
    assert (step.compilations, step.fallbacks) == (1, [])
