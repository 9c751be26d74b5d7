"""Windows larger than their image, and scales that a float cannot hold, beside onnxruntime."""

import numpy as np
import pytest

import tgjit
from onnx_peer import Input, check, check_all, floats, node_model

IMAGE = Input(1, 2, "h", "w")


def poolings(taps, stride, pad=0, **more):
    window = {"kernel_shape": [taps] * 2, "strides": [stride] * 2, "pads": [pad] * 4} | more
    return [
        ("MaxPool", [IMAGE], window, 2),
        ("MaxPool", [IMAGE], window),
        ("LpPool", [IMAGE], window),
        ("AveragePool", [IMAGE], window),
        ("AveragePool", [IMAGE], window | {"count_include_pad": 1}),
    ]


@pytest.mark.parametrize("ceil_mode", [0, 1])
@pytest.mark.parametrize(
    "window", [(2, 2), (3, 3), (7, 7, 1), (40, 40), (90, 60, 20), (120, 50, 100), (81, 1, 40)], ids=str
)
def test_a_window_that_overhangs_the_whole_image(window, ceil_mode):
    sizes = [{"h": 1, "w": 5}, {"h": 2, "w": 1}, {"h": 9, "w": 45}, {"h": 95, "w": 3}]
    check_all(poolings(*window, ceil_mode=ceil_mode), sizes, opset=19)


@pytest.mark.parametrize("pad", [0, 2**30 - 1])
def test_a_huge_window_reads_only_the_image(pad):
    window = {"kernel_shape": [2**30] * 2, "strides": [2**30] * 2, "pads": [pad] * 4}
    x = np.arange(2 * 20 * 20, dtype=np.float32).reshape(1, 2, 20, 20)
    (y,) = tgjit.Session(node_model("MaxPool", [IMAGE], **window).SerializeToString()).run(None, {"x0": x})
    np.testing.assert_array_equal(y[..., -1, -1], x.max((2, 3)))


@pytest.mark.parametrize("scale", [1.3, 0.7, 0.6, 1 / 3, 2.3, 1.1, 0.123456, 1.5])
def test_resized_lengths_follow_the_stored_scale(scale):
    lengths = [*range(10, 400, 10), 9, 33, 1000, 30000, 999990]
    model = node_model("Resize", [Input("w"), None, floats(scale)], opset=19)
    session = tgjit.Session(model.SerializeToString())
    for length in lengths:
        (y,) = session.run(None, {"x0": np.ones(length, np.float32)})
        assert len(y) == int(np.float32(length) * np.float32(scale)), length
    check(
        "Resize", [Input(1, 1, 2, "w"), None, floats(1, 1, 1, scale)], [{"w": 10}, {"w": 90}], mode="linear"
    )
