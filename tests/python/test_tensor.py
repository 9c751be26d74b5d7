"""Lazy tensors against NumPy."""

import inspect
import operator
import runpy

import ml_dtypes
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import library
import tgjit
from tgjit import Status

X = np.arange(120, dtype=np.float32).reshape(2, 3, 4, 5)
S = np.s_


def check_all(built, expected, *feeds, inputs=()):
    for got, want in zip(tgjit.compile(inputs, built)(*feeds), expected, strict=True):
        assert_allclose(got, want, rtol=1e-5, strict=True)


def test_the_stubs_follow_the_table(root):
    written = runpy.run_path(root / "tools/write_stubs.py")["stubs"]()
    assert (root / "tools/python/tgjit/_ops.pyi").read_text() == written, "run tools/write_stubs.py"


def test_every_operation_is_a_function():
    names = {entry[0] for entry in tgjit._core.list_operations()}
    spelt_otherwise = {"with", "branch_on", "each_row", "loop_state"}
    assert names - set(tgjit.__all__) == spelt_otherwise
    assert all(getattr(tgjit, name).__doc__ for name in names - spelt_otherwise)
    assert str(inspect.signature(tgjit.softmax)) == "(x, axis=-1)"


def test_operators():
    a, b = np.int32([[7, -3], [4, 9]]), np.int32([2, 5])
    x = tgjit.input("x", "n, 2", "i32")
    names = "add sub mul floordiv mod matmul and_ or_ xor lt le gt ge eq ne"
    operators = [getattr(operator, name) for name in names.split()]
    cases = [lambda v, op=op: op(v, b) for op in operators]
    cases += [lambda v, op=op: op(b, v.T) for op in operators]
    cases += [lambda v: 3 - v, lambda v: -abs(v), lambda v: ~v, lambda v: ~(v > 4), lambda v: v.mT << 2 >> 1]
    cases += [lambda v: 1 / v.astype(np.float32) ** 2, lambda v: v.astype("float64") * [0.1, 0.2]]
    cases += [lambda v: v.max(axis=0, keepdims=True), lambda v: v.reshape(-1, 1, 1).transpose(1, 0, 2)]
    assert tgjit.concat(a).tolist() == tgjit.concat(tgjit.tensor(a)).tolist() == [7, -3, 4, 9]
    check_all([case(x) for case in cases], [case(a) for case in cases], a, inputs=[x])


def test_indexing():
    rows, columns = np.array([[1], [0]]), [2, -1, 0]
    keys = [
        1,
        S[-1, 1:],
        S[..., ::-2],
        S[None, :, None, 2],
        S[:, 5:],
        (),
        S[:, :, np.int64(1)],
        [1, 0, 1],
        S[:, []],
    ]
    keys += [S[:, columns], S[rows, columns], S[:, rows, columns], S[rows, :, columns], S[0, :, columns]]
    keys += [
        S[:, 1, columns],
        S[None, ..., columns, 1],
        S[:, rows, ..., columns, :],
        S[:, columns, None, columns],
    ]
    x = tgjit.input("x", "n, 3, 4, 5")
    check_all([x[key] for key in keys], [X[key] for key in keys], X, inputs=[x])


def test_symbolic_sizes():
    x, ids = tgjit.input("x", "n"), tgjit.input("ids", "m", np.int64)
    (n,) = x.shape
    assert (repr(2 * n + 1 - n), n - n, x[None].shape, x.size) == ("n + 1", 0, (1, n), tgjit.size("n"))
    f = tgjit.compile([x, ids], [x[n // 2 : n - 1], x[ids], x / n, x[: tgjit.size("k")], tgjit.arange(n)])
    for count in (1, 6):
        v = np.arange(count, dtype=np.float32)
        for got, want in zip(
            f(v, ids=[-1, 0], k=2), [v[count // 2 : -1], v[[-1, 0]], v / count, v[:2], v], strict=True
        ):
            assert_allclose(got, want, rtol=1e-6)
    assert f.stats()["compilations"] == 1
    assert tgjit.ones("k").realize(k=2).tolist() == [1, 1]


@pytest.mark.parametrize(
    ("use", "error", "cause"),
    [
        (lambda x: x[0.5], IndexError, "float64"),
        (lambda x: x[: x.shape[0] / 2], TypeError, "//"),
        (lambda x: x[0, 0, 0], tgjit.Error, "too many"),
        (len, TypeError, "has no value"),
        (lambda x: x.numpy(), tgjit.Error, "'x'"),
        (lambda x: x.sum(along=0), TypeError, "takes x, axes, keep"),
        (lambda x: tgjit.add(x), TypeError, "needs 'b'"),
        (lambda x: x.softmax(0.5), TypeError, "'axis'"),
        (lambda x: x.maximum(np.complex64([1])), TypeError, "real tensors"),
        (lambda x: tgjit.compile([x], -x)(np.zeros((1, 3))), tgjit.Error, "expected float32, got float64"),
    ],
)
def test_refusals(use, error, cause):
    with pytest.raises(error, match=cause):
        use(tgjit.input("x", "n, 3"))


def test_errors_name_the_line():
    a = tgjit.ones((2, 3))
    with pytest.raises(tgjit.Error, match=r"matmul\(f32\[2, 3\], f32\[2, 3\]\)") as caught:
        a @ a
    assert f"{__file__}:{caught.tb.tb_lineno}" in str(caught.value)
    assert caught.value.code == Status.SHAPE


@pytest.mark.parametrize("name", library.DTYPES)
def test_arrays_go_in_and_out(name):
    array = X[0, ::-1, 1:].astype(ml_dtypes.bfloat16 if name == "bfloat16" else name).T
    tensor = tgjit.tensor(array)
    assert_array_equal(tensor.numpy(), array, strict=True)
    assert_array_equal(tgjit.from_dlpack(tensor).numpy(), array, strict=True)
    assert_array_equal(tgjit.from_dlpack(tensor.__dlpack__()).numpy(), array, strict=True)


def test_values_and_text():
    tensor = tgjit.tensor([[1.5, 2], [3, 4]])
    assert (tensor.dtype, tensor.shape, len(tensor), tensor.op) == (np.float32, (2, 2), 2, "constant")
    assert str(tensor) == str(tensor.numpy())
    assert repr(tensor[0]) == "<Tensor index f32[2]: [1.5 2. ]>"
    assert repr(tgjit.input("x", "n")) == "<Tensor 'x' input f32[n]>"
    assert (f"{tensor.sum():.2f}", tgjit.tensor(2**62 + 1).item()) == ("10.50", 2**62 + 1)
    assert not tensor.numpy().flags.writeable
    assert np.array(tensor).flags.writeable
    assert tgjit.tensor(np.arange(3, dtype=">i4")).tolist() == [0, 1, 2]


def test_dlpack_shares_and_tensor_copies():
    array = np.ones((100, 200), np.float32)
    assert np.shares_memory(np.from_dlpack(tgjit.from_dlpack(array), copy=False), array)
    assert not np.shares_memory(np.from_dlpack(tgjit.from_dlpack(array)), array)
    assert not np.shares_memory(tgjit.tensor(array).numpy(), array)
    capsule = array.__dlpack__()
    tgjit.from_dlpack(capsule)
    with pytest.raises(TypeError, match="consumed"):
        tgjit.from_dlpack(capsule)


def test_pytorch():
    torch = pytest.importorskip("torch")
    given, large = torch.arange(6.0).reshape(2, 3), torch.ones(100, 200)
    assert torch.from_dlpack(tgjit.from_dlpack(large)).data_ptr() != large.data_ptr()
    x = tgjit.input("x", "n, m")
    double = tgjit.compile(x, 2 * x)
    for each in (given, given.T, given[:1].expand(4, 3), given[:0], (given * 1j).conj().imag):
        assert double(each).tolist() == (tgjit.tensor(each) + each).tolist() == (2 * each).tolist()
    assert torch.equal(torch.from_dlpack(tgjit.tensor(given.bfloat16()) + 1), given.bfloat16() + 1)
    with pytest.raises(tgjit.Error, match="detach"):
        double(given.requires_grad_())


def test_a_tensor_reports_its_operands_and_attributes():
    x = tgjit.input("x", "n, 3")
    padded = x.pad((1, 0), (x.shape[0], 0), value=2)
    assert [operand.name for operand in padded.operands] == ["x"]
    assert padded.attributes == {"before": (1, 0), "after": (x.shape[0], 0), "mode": "constant", "value": 2.0}
    assert tgjit.pad(*padded.operands, **padded.attributes).shape == padded.shape
    assert x.clip(None, 1).operands[1] is None
    assert tgjit.zeros(()).attributes == {"dtype": "f32", "shape": ()}


@pytest.mark.parametrize("function", [np.sum, np.mean, np.max, np.any, np.argmax, np.cumsum])
def test_numpys_functions_take_tensors(function):
    assert_allclose(function(tgjit.tensor(X)), function(X))


def test_no_axis_means_what_it_does_in_numpy():
    x = tgjit.tensor(X)
    assert x.argmax(keepdims=True).tolist() == X.argmax(keepdims=True).tolist()
    assert x.cumsum().tolist() == X.cumsum().tolist()
    assert x.sort(axis=None).tolist() == np.sort(X, axis=None).tolist()


def test_the_repl_and_python_share_numpys_conventions(command):
    x = np.arange(24, dtype=np.int64).reshape(2, 3, 4) * 7 % 11
    for text in (
        "np.concatenate([x, x[0]], axis=None)",
        "np.sort(x, axis=None)",
        "np.sum(x, axis=(0, 2), keepdims=True)",
        "np.argmax(x, axis=None, keepdims=True)",
        "np.cumsum(x)",
        "x[[1, 0], :, [3, 1]]",
        "x[:, [[2], [0]], [1, 3]]",
        "x[1, ::-1, [0, -1]]",
        "x[..., None, [2]]",
    ):
        expected = eval(text, {"np": np, "x": x})
        assert eval(text, {"np": np, "x": tgjit.tensor(x)}).tolist() == expected.tolist(), text
        assert (
            command("-e", f"x = np.arange(24).reshape(2, 3, 4) * 7 % 11\nprint({text})") == f"{expected}\n"
        ), text
    assert tgjit.tensor(x).sum(dim=1, keepdim=True).tolist() == x.sum(1, keepdims=True).tolist()


def test_totals_of_narrow_integers_do_not_wrap():
    pixels = np.full(3, 200, np.uint8)
    x = tgjit.tensor(pixels)
    check_all(
        [x.sum(), x.product(), x.cumsum(), x.max()],
        [np.int64(600), np.int64(200**3), np.array([200, 400, 600]), pixels.max()],
    )


def test_a_diagonal_may_lie_far_outside():
    matrix, k = tgjit.tensor(X[0, 0]), tgjit.size("k")
    triangles = tgjit.compile([], [matrix.tril(k), matrix.triu(-k)])
    for diagonal in (1, 2**63 - 1):
        lower, upper = triangles(k=diagonal)
        assert_array_equal(lower, np.tril(X[0, 0], min(diagonal, 9)))
        assert_array_equal(upper, np.triu(X[0, 0], -min(diagonal, 9)))


def test_a_product_whose_depth_is_known_to_be_zero():
    a, b = tgjit.input("a", "n, k"), tgjit.input("b", "k, 3")
    program = tgjit.compile([a, b], a @ b, facts="k == 0")
    assert program(np.ones((2, 0), "f4"), np.ones((0, 3), "f4")).tolist() == [[0, 0, 0]] * 2
