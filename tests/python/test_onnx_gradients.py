"""Gradients through imported operators, against finite differences in f64."""

import ctypes
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_void_p

import numpy as np
import pytest

from library import Array, borrow
from onnx_peer import Input, bundle, floats, ints

SIGNATURES = {
    "tg_context_new": (c_void_p, c_void_p),
    "tg_onnx_load_bytes": (c_void_p, c_void_p, c_char_p, c_size_t, c_void_p, c_void_p),
    "tg_model_inputs": (POINTER(c_void_p), c_void_p),
    "tg_model_outputs": (POINTER(c_void_p), c_void_p),
    "tg_vjp": (c_void_p, c_void_p, c_void_p, c_void_p, c_int),
    "tg_result": (c_void_p, c_void_p, c_int),
    "tg_compile": (c_void_p, c_void_p, c_int, c_void_p, c_int, c_void_p, c_void_p),
    "tg_call_new": (c_void_p, c_void_p),
    "tg_call_set_input_at": (c_int, c_void_p, c_int, Array),
    "tg_call_run": (c_int, c_void_p, c_void_p),
    "tg_call_output": (POINTER(Array), c_void_p, c_int),
    "tg_call_free": (None, c_void_p),
    "tg_program_free": (None, c_void_p),
    "tg_context_free": (None, c_void_p),
}


@pytest.fixture(scope="module")
def tg(build):
    library = ctypes.CDLL(build / "libtgjit.so")
    for name, (result, *arguments) in SIGNATURES.items():
        getattr(library, name).restype, getattr(library, name).argtypes = result, arguments
    return library


def compile_with_gradients(tg, model, count):
    """The outputs are y, and the gradient of sum(y * y) / 2 for each input."""
    data, error, context = (
        model.SerializeToString(),
        ctypes.create_string_buffer(1024),
        tg.tg_context_new(None),
    )
    loaded = tg.tg_onnx_load_bytes(context, data, len(data), None, error)
    assert loaded, error.raw[4:].rstrip(b"\0")
    xs, y = tg.tg_model_inputs(loaded), tg.tg_model_outputs(loaded)[0]
    gradients = tg.tg_vjp(y, y, xs, count)
    outputs = (c_void_p * (count + 1))(y, *(tg.tg_result(gradients, i) for i in range(count)))
    program = tg.tg_compile(xs, count, outputs, count + 1, None, error)
    tg.tg_context_free(context)
    assert program, error.raw[4:].rstrip(b"\0")
    return program


def run(tg, call, xs):
    for i, x in enumerate(xs):
        tg.tg_call_set_input_at(call, i, borrow(x))
    assert tg.tg_call_run(call, None) == 0
    arrays = [tg.tg_call_output(call, i).contents for i in range(len(xs) + 1)]
    return [np.frombuffer(ctypes.string_at(a.data, 8 * int(np.prod(a.sizes[: a.rank])))) for a in arrays]


def real(*sizes, **bounds):
    return Input(*sizes, dtype=np.float64, **bounds)


IMAGE = real(2, 2, "h", 5)
BOXES = real(2, 4, low=[0, 0, 2.2, 2.2], high=[1.8, 1.8, 4, 4])
CASES = [
    ("Resize", [IMAGE, None, floats(1, 1, 0.6, 1.5)], {"mode": "cubic", "antialias": 1}),
    ("GridSample", [IMAGE, real(2, 3, 2, 2, low=-1.2, high=1.2)], {}),
    ("AffineGrid", [real(2, 2, 3), ints(2, 1, 3, 2)], {}),
    ("RoiAlign", [IMAGE, BOXES, ints(1, 0)], {"output_height": 2}),
    ("DeformConv", [IMAGE, real(3, 2, 1, 2), real(2, 4, "h", 4), real(3), real(2, 2, "h", 4)], {}),
    ("Col2Im", [real("h", 8, 4), ints(3, 3), ints(2, 2)], {}),
    ("DFT", [real(2, "h", 2)], {}),
    ("STFT", [real("h", 9, 1), np.int64(2), real(4)], {}),
    ("Det", [real(2, "h", "h")], {}),
    ("Compress", [real("h", 3), np.array([True, False, True])], {"axis": 1}),
    ("SoftmaxCrossEntropyLoss", [real(3, "h"), ints(0, -1, 2), real("h", low=1)], {"ignore_index": -1}),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case[0])
def test_slopes(tg, case):
    model, inputs = bundle([case], 21)
    program = compile_with_gradients(tg, model, len(inputs))
    call, random, step = tg.tg_call_new(program), np.random.default_rng(0), 1e-6
    xs = [x.draw(random, {"h": 4}) for x in inputs.values()]
    for i, gradient in enumerate(run(tg, call, xs)[1:]):
        direction = random.normal(size=xs[i].shape)
        ahead, behind = (
            run(tg, call, [*xs[:i], xs[i] + by * direction, *xs[i + 1 :]])[0] for by in (step, -step)
        )
        slope = (ahead @ ahead - behind @ behind) / (4 * step)
        assert gradient @ direction.ravel() == pytest.approx(slope, rel=1e-5), f"input {i}"
    tg.tg_call_free(call)
    tg.tg_program_free(program)
