"""Resizing filters, grids, boxes, deformable convolutions and the inverses of windows."""

import numpy as np
from onnx.reference import ReferenceEvaluator

import tgjit
from onnx_peer import Input, check_all, floats, ints, node_model, weights

SIZES = [
    {"n": 2, "c": 3, "d": 2, "h": 7, "w": 9, "p": 5, "q": 19},
    {"n": 1, "c": 1, "d": 3, "h": 12, "w": 5, "p": 1, "q": 2},
]
IMAGE = Input("n", "c", "h", "w")
CROP = {"coordinate_transformation_mode": "tf_crop_and_resize", "extrapolation_value": 7.0}


def resize(roi=None, scales=None, sizes=None, coordinates="half_pixel", **attributes):
    return "Resize", [IMAGE, roi, scales, sizes], {"coordinate_transformation_mode": coordinates} | attributes


def test_resizing_filters():
    stretch, axes = floats(1, 1, 0.6, 1.7), [3, 2]
    check_all(
        [
            resize(scales=stretch, mode="cubic"),
            resize(
                scales=stretch, mode="cubic", cubic_coeff_a=-0.5, exclude_outside=1, coordinates="asymmetric"
            ),
            resize(scales=stretch, mode="linear", coordinates="align_corners"),
            resize(scales=floats(1, 1, 0.3, 0.7), mode="linear", antialias=1),
            resize(sizes=ints(4, 3), axes=axes, mode="cubic", antialias=1, exclude_outside=1),
            resize(sizes=ints(8, 6), axes=axes, keep_aspect_ratio_policy="not_larger"),
            resize(sizes=ints(8, 6), axes=axes, keep_aspect_ratio_policy="not_smaller", mode="linear"),
            resize(floats(0, 0, -0.21, 0.33, 1, 1, 0.9, 1.27), stretch, mode="linear", **CROP),
            resize(floats(0.13, 0.2, 0.77, 0.95), sizes=ints(6, 1), axes=axes, **CROP),
        ],
        SIZES,
    )


def test_early_resizing():
    check_all([("Resize", [IMAGE, floats(1, 1, 0.6, 1.7)], {})], SIZES, opset=10)
    check_all([resize(floats(), floats(1, 1, 0.5, 2), coordinates="tf_half_pixel_for_nn")], SIZES, opset=11)


def test_scales_from_data():
    scales, axes = Input(2, low=0.3, high=2.5), [2, 3]
    check_all(
        [
            resize(scales=scales, axes=axes, nearest_mode="floor", coordinates="asymmetric"),
            resize(scales=scales, axes=axes, mode="linear", coordinates="half_pixel_symmetric"),
        ],
        SIZES * 2,
    )
    # onnxruntime leaves an axis alone if its size happens to stay.
    smooth = ("Resize", [Input("w"), None, Input(1, low=0.3, high=1.5)], {"mode": "cubic", "antialias": 1})
    check_all([smooth], SIZES * 2, peer=ReferenceEvaluator)


def test_a_nan_stays_in_its_item_when_the_sizes_come_from_data():
    model = node_model("Resize", [Input(2, 2), None, None, Input(2, dtype=np.int64)], mode="linear")
    x = np.array([[1, 3], [np.nan, 0]], np.float32)
    (y,) = tgjit.Session(model.SerializeToString()).run(None, {"x0": x, "x3": ints(2, 4)})
    assert y[0].tolist() == [1, 1.5, 2.5, 3]


def test_grids():
    grid = Input("n", "p", "q", 2, low=-3, high=3)
    choices = [
        ("linear", "zeros", 0),
        ("linear", "reflection", 1),
        ("nearest", "border", 1),
        ("nearest", "reflection", 0),
        ("cubic", "border", 0),
        ("cubic", "zeros", 1),
    ]
    cases = [
        ("GridSample", [IMAGE, grid], {"mode": mode, "padding_mode": padding, "align_corners": align})
        for mode, padding, align in choices
    ]
    cases += [
        ("GridSample", [Input("n", "c", "d", "h", "w"), Input("n", "p", 2, "q", 3)], {}),
        ("AffineGrid", [Input(2, 2, 3), ints(2, 1, 5, 4)], {}),
        ("AffineGrid", [Input(2, 3, 4), ints(2, 1, 3, 5, 4)], {"align_corners": 1}),
    ]
    check_all(cases, [*SIZES, SIZES[0] | {"h": 1, "w": 2}, SIZES[0] | {"p": 0}])


def test_boxes():
    corners = Input("q", 4, low=[-4, -4, 8, 8], high=[8, 8, 24, 24])
    operands = [Input(2, "c", "h", "w"), corners, Input("q", dtype=np.int64, low=0)]
    bins = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    boxes = np.array(
        [[0, 1, 1, 9, 11], [1, -3, 2.5, 30, 5], [1, 7, 7, 2, 2], [0, 40, 40, 50, 50]], np.float32
    )
    check_all(
        [
            ("RoiAlign", operands, bins),
            ("RoiAlign", operands, bins | {"sampling_ratio": 2}),
            (
                "RoiAlign",
                operands,
                bins | {"mode": "max", "coordinate_transformation_mode": "output_half_pixel"},
            ),
            ("MaxRoiPool", [operands[0], boxes], {"pooled_shape": [2, 3], "spatial_scale": 0.5}),
        ],
        [*SIZES, SIZES[0] | {"q": 0}],
        opset=16,
    )


def test_deformable_convolutions():
    operands = [
        Input("n", 4, "h", "w"),
        weights(6, 2, 3, 2),
        Input("n", 24, "p", "q"),
        weights(6),
        Input("n", 12, "p", "q"),
    ]
    attributes = {"group": 2, "offset_group": 2, "pads": [1, 0, 1, 1], "strides": [2, 1], "dilations": [1, 2]}
    sizes = [{"n": 2, "h": 5, "w": 4, "p": 3, "q": 3}, {"n": 1, "h": 2, "w": 2, "p": 1, "q": 1}]
    check_all([("DeformConv", operands, attributes)], sizes)


def test_windows_and_back():
    ties = Input("n", "c", "h", "w", dtype=np.int8, low=0, high=4)
    pool = {"kernel_shape": [3, 2], "strides": [2, 2], "pads": [1, 0, 1, 1]}
    columns = {"strides": [2, 1], "pads": [1, 0, 0, 2], "dilations": [1, 2]}
    places = np.random.default_rng(0).permutation(40)[:8].reshape(1, 2, 2, 2)
    check_all(
        [
            ("MaxPool", [ties], pool, 2),
            ("MaxPool", [IMAGE], pool | {"storage_order": 1, "ceil_mode": 1}, 2),
            ("MaxPool", [Input("n", "c", "d", "h", "w")], {"kernel_shape": [2, 2, 3], "storage_order": 1}, 2),
            ("MaxUnpool", [Input(1, 2, 2, 2), places], {"kernel_shape": [3, 2], "strides": [2, 2]}),
            (
                "MaxUnpool",
                [Input(1, 2, 2, 2), places, ints(1, 2, 5, 5)],
                {"kernel_shape": [2, 2], "strides": [2, 2]},
            ),
            ("Col2Im", [Input("n", 12, 9), ints(5, 5), ints(2, 3)], columns),
            ("Pad", [IMAGE, ints(-1, 2, 3, -2), None, ints(2, 3)], {"mode": "wrap"}),
            ("CenterCropPad", [IMAGE, ints(8, 8)], {"axes": [-1, 2]}),
        ],
        SIZES,
    )


def test_linear_resizing_rounds_integers():
    image = Input(1, 1, "h", "w", dtype=np.uint8, low=0, high=256)
    case = ("Resize", [image, None, floats(1, 1, 2, 0.5)], {"mode": "cubic"})
    check_all([case], SIZES[:1], peer=ReferenceEvaluator)
