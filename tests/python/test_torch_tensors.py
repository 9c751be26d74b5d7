"""How tensors pass through torch.compile: sizes, strides, dtypes, mutation and aliasing."""

import threading

import pytest
import torch
from torch import nn
from torch.nn import functional

import tgjit
from torch_peer import ALL_SIZES, Compiled, agrees

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")


@pytest.fixture(autouse=True)
def without_gradients():
    with torch.no_grad():
        yield


# ---- Sizes ----


class Patches(nn.Module):
    """Its layers ask whether the batch is 1, to choose layouts."""

    def __init__(self):
        super().__init__()
        self.cut, self.mix = nn.Conv2d(3, 8, 2, 2), nn.Conv2d(8, 8, 3, padding=1, groups=8)
        self.attend, self.head = nn.MultiheadAttention(8, 2), nn.Linear(8, 5)

    def forward(self, images):
        x = self.mix(self.cut(images).contiguous(memory_format=torch.channels_last))
        tokens = x.flatten(2).permute(2, 0, 1)
        return self.head(self.attend(tokens, tokens, tokens, need_weights=False)[0].transpose(0, 1))


@pytest.mark.parametrize("batches", [(3, 1, 2), (1, 3, 2)])
def test_one_trace_and_one_compilation_serve_every_size(batches):
    model = Compiled(Patches().eval())
    for batch, height, width in zip(batches, (8, 12, 6), (8, 4, 10), strict=True):
        model.check(torch.randn(batch, 3, height, width))
    assert (model.graphs, model.compilations, model.fallbacks) == (1, 1, [])


def test_sizes_that_are_equal_at_first_may_part():
    function = Compiled(lambda a, b: a.sum(0)[:, None] * b.sum(1))
    for a, b in [((4, 4), (4, 4)), ((2, 3), (5, 1)), ((1, 1), (1, 7))]:
        function.check(torch.randn(a), torch.randn(b))
    assert function.graphs == 1


SPECIAL_AT_SMALL_SIZES = {
    "squeeze": lambda x: x.squeeze(0) * 2,
    "squeeze all": lambda x: x.squeeze() * 2,
    "branch": lambda x: x + 1 if x.shape[0] == 1 else x - 1 if x.shape[0] else x.new_ones(2),
    "slices": lambda x: (x[-1:] * 2, x[x.shape[0] - 2 :] * 2, x[:2] * 2, x[1:-1] * 2),
    "broadcast": lambda x: x[:, :1].T + x[:, :1],
    "reductions": lambda x: (x.sum(0), x.mean(0), x.softmax(0), x.cumsum(0), x.T @ x),
}


@pytest.mark.parametrize("counts", [(3, 1, 0), (0, 1, 3)])
@pytest.mark.parametrize("name", SPECIAL_AT_SMALL_SIZES)
def test_sizes_0_and_1(name, counts):
    function = Compiled(SPECIAL_AT_SMALL_SIZES[name], fullgraph=True)
    for count in counts:
        function.check(torch.randn(count, 4))
    assert function.fallbacks == []


def test_a_size_of_1_that_broadcasts():
    function = Compiled(lambda a, b: (a + b, torch.take_along_dim(a, b.argsort(0), 0)))
    for a, b in [((5, 1), (5, 3)), ((2, 3), (2, 3)), ((2, 4), (1, 1))]:
        function.check(torch.randn(a), torch.randn(b))


def test_numbers_that_change():
    function = Compiled(lambda x, count, factor: (x[count:] * factor + count, x.view(count.real and -1, 2)))
    for count, factor in [(2, 0.5), (3, 1.5), (-2, -2.5), (-1, 4.0), (5, 0.25)]:
        function.check(torch.randn(6, 2), count, factor)
    assert function.graphs < 5 and function.fallbacks == []


def test_sizes_that_depend_on_data():
    function = Compiled(lambda x: (x[x > 0].exp() + 1).cumsum(0), fullgraph=True)
    for values in ([1.0, -1, 2], [-1.0, -2], [3.0]):
        function.check(torch.tensor(values))
    assert function.fallbacks == ["index.Tensor"] and function.programs == 2


def test_other_back_ends_keep_their_settings():
    Compiled(torch.sin)(torch.randn(3))
    seen = []

    def other(module, examples):
        seen.append(torch.fx.experimental._config.backed_size_oblivious)
        return module

    torch.compile(torch.cos, backend=other, dynamic=True)(torch.randn(3))
    assert seen == [False]


# ---- Strides ----

LAYOUTS = {
    "transposed": lambda n: torch.randn(4, 6, n).permute(2, 0, 1),
    "sliced": lambda n: torch.randn(n, 7, 9)[:, 1:5, 2:8],
    "columns": lambda n: torch.randn(n, 9)[:, 2:7],
    "stepped": lambda n: torch.randn(n, 4, 18)[..., ::3],
    "expanded": lambda n: torch.randn(4, 1).expand(n, 4, 6),
    "overlapping": lambda n: torch.randn(n + 10).as_strided((n, 4, 6), (1, 1, 1)),
    "offset": lambda n: torch.randn(n + 1, 4, 6)[1:],
    "negated": lambda n: torch.randn(n, 4, 6, dtype=torch.complex64).conj().imag,
}


@ALL_SIZES
@pytest.mark.parametrize("name", LAYOUTS)
def test_strided_inputs_are_read_in_place(name, dynamic, monkeypatch):
    function = Compiled(lambda x: (x * 2, x @ x.mT, x.sum(1)), dynamic)
    addresses, run = [], tgjit.Function._run_at
    monkeypatch.setattr(
        tgjit.Function, "_run_at", lambda *given: (addresses.append(given[2][0]), run(*given))
    )
    for count in (3, 2) if dynamic else (3,):
        x = LAYOUTS[name](count)
        torch.testing.assert_close(function(x), function.eager(x), check_stride=name != "overlapping")
        assert addresses[-1] == x.data_ptr() or x.is_neg()


def test_results_are_laid_out_as_in_eager_mode():
    conv = nn.Conv2d(8, 8, 3)
    x = torch.randn(2, 8, 6, 6).contiguous(memory_format=torch.channels_last)
    agrees(lambda x: (conv(x), x.mT.exp(), x.mT.contiguous(), x.sum(1, keepdim=True)), x, check_stride=True)


def test_tensors_stay_ordinary():
    x = torch.randn(4)
    y = Compiled(torch.exp)(x)
    assert y._base is None and x.resize_(100).numel() == y.resize_(100).numel() == 100


# ---- Dtypes ----

FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.uint8, torch.int8, torch.int16, torch.int32, torch.int64]


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_models_of_each_float(dtype):
    model = nn.Sequential(nn.Linear(64, 48), nn.LayerNorm(48), nn.GELU(), nn.Linear(48, 8), nn.Softmax(-1))
    tolerance = 4 * torch.finfo(dtype).eps
    agrees(model.to(dtype), torch.randn(5, 64, dtype=dtype), atol=tolerance, rtol=tolerance)


def test_promotion():
    def combine(*tensors):
        return [(a + b, a * b, a < b, a / 3, a * 2.5, a + True) for a in tensors for b in tensors]

    vectors = [torch.tensor([0, 1, 100, 127]).to(dtype) for dtype in [torch.bool, *INTEGERS, *FLOATS]]
    scalars = [torch.tensor(3, dtype=torch.int64), torch.tensor(1.5, dtype=torch.float64)]
    agrees(combine, *vectors[::2], vectors[1], vectors[7], *scalars, dynamic=False)


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integers(dtype):
    def compute(x, floats):
        quotients = x // 7, x % 7, x.fmod(7), x.div(7, rounding_mode="trunc")
        return (
            *quotients,
            x * x,
            -x,
            x << 2,
            x >> 1,
            ~x & 5,
            x.sum(),
            x.cumsum(0),
            x.abs(),
            floats.to(x.dtype),
        )

    agrees(compute, torch.tensor([-128, -15, -1, 0, 1, 15, 127]).to(dtype), torch.tensor([-3.7, 0.5, 100.9]))


def test_integers_made_from_sizes_wrap():
    agrees(
        lambda x: (torch.arange(x.shape[0]) + 3) * 0x5851F42D4C957F2D * 0x14057B7EF767814F % 11, torch.ones(5)
    )


def test_autocast():
    model = nn.Sequential(nn.Linear(32, 32), nn.ReLU(), nn.LayerNorm(32), nn.Linear(32, 4))
    with torch.autocast("cpu"):
        assert agrees(model, torch.randn(3, 32), atol=0.03, rtol=0.03).dtype == torch.bfloat16


def test_other_dtypes_and_devices_run_in_pytorch():
    function = Compiled(lambda x: torch.fft.fft(x * 2).abs() + 1)
    function.check(torch.randn(8))
    assert function.programs == 2
    function = Compiled(lambda x: x * 2)
    assert function(torch.empty(3, device="meta")).is_meta and function.fallbacks == ["mul.Tensor"]


# ---- Mutation and aliasing ----


def mutate(x, y):
    x.mul_(2)
    y[1:, ::2] = x[0, ::2]
    y.diagonal().add_(1)
    x[x > 1] = 0
    y.T[0].copy_(x[:, 1])
    return x + y


@ALL_SIZES
def test_inputs_are_changed(dynamic):
    agrees(mutate, torch.randn(3, 4), torch.randn(3, 4), dynamic=dynamic)


@ALL_SIZES
def test_inputs_that_share_memory(dynamic):
    def update(a, b):
        a.add_(1)
        return b * 2

    ours, theirs = torch.arange(8.0), torch.arange(8.0)
    got = Compiled(update, dynamic)(ours[:5], ours[3:])
    torch.testing.assert_close((got, ours), (update(theirs[:5], theirs[3:]), theirs))


@ALL_SIZES
def test_results_alias_what_they_do_in_eager_mode(dynamic):
    def views(x):
        y = x * 2
        return (
            x,
            x.T[1:],
            y,
            y[1],
            y.view(-1),
            x.clone(),
            x + 0,
            x * 2,
            y.detach(),
            torch.zeros(2),
            torch.zeros(2),
        )

    def sharing(tensors):
        places = [each.untyped_storage().data_ptr() for each in tensors]
        return [
            (places.index(at), each.stride(), each.storage_offset())
            for at, each in zip(places, tensors, strict=True)
        ]

    x, function = torch.randn(3, 4), Compiled(views, dynamic)
    function.check(x)
    assert sharing([x, *function(x), *function(x)]) == sharing([x, *views(x), *views(x)])


def test_a_constant_result_is_new_each_time():
    function = Compiled(lambda x: (torch.tensor([1.0, 2.0]), x + torch.tensor([3.0, 4.0])))
    function(torch.zeros(2))[0].zero_()
    function.check(torch.ones(2))


# ---- Random numbers ----


def test_a_seed_gives_what_it_does_in_eager_mode():
    def noisy(x):
        return functional.dropout(functional.dropout(x.exp(), 0.3).T * 2, 0.6) + torch.randn(x.shape[0])

    function = Compiled(noisy)
    function.check(torch.randn(5, 40))
    assert function.programs == 1
    assert not torch.equal(function(torch.zeros(5, 40)), function(torch.zeros(5, 40)))


# ---- Errors ----

INDEXING = {
    "embedding": lambda x, i: functional.embedding(i, x),
    "gather": lambda x, i: x.gather(0, i[:, None]),
    "index_select": lambda x, i: x.index_select(0, i),
    "scatter": lambda x, i: x.scatter(0, i[:, None], 1.0),
    "index_add": lambda x, i: x.index_add(0, i, x[:2]),
    "subscript": lambda x, i: x[i],
    "cross_entropy": lambda x, i: functional.cross_entropy(x[:2], i),
    "one_hot": lambda x, i: functional.one_hot(i, 3),
}


@pytest.mark.parametrize("name", INDEXING)
def test_bad_indices_fail_as_in_eager_mode(name):
    function, x = Compiled(INDEXING[name]), torch.randn(3, 3)
    for bad in (3, -4, -1):
        indices = torch.tensor([0, bad])
        try:
            function.eager(x, indices)
        except (IndexError, RuntimeError) as fault:
            with pytest.raises(type(fault)):
                function(x, indices)
        else:
            function.check(x, indices)
    function.check(x, torch.tensor([2, 1]))


def test_an_error_names_the_users_line_and_changes_no_input():
    def look_up(x, indices):
        x.add_(1)
        return x[indices]

    x = torch.zeros(3)
    with pytest.raises(IndexError, match=rf"test_torch_tensors.py:{look_up.__code__.co_firstlineno + 2}"):
        Compiled(look_up)(x, torch.tensor([5, 0]))
    assert not x.any()


def test_an_integer_division_by_0_fails():
    function = Compiled(lambda a, b: a // b + 1)
    function.check(torch.tensor([7, -7]), torch.tensor([2, 2]))
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        function(torch.tensor([7, -7]), torch.tensor([2, 0]))


def test_threads_call_at_once():
    model, wrong = Compiled(nn.Sequential(nn.Linear(16, 16), nn.Tanh())), []
    model.check(torch.randn(2, 16))

    @torch.no_grad()
    def serve(rows):
        for x in torch.randn(50, rows, 16):
            wrong.append(not torch.allclose(model(x), model.eager(x), atol=1e-5))

    threads = [threading.Thread(target=serve, args=(rows,)) for rows in (1, 3, 40)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert wrong == [False] * 150
