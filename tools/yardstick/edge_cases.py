"""Cases for edges.py, which provides ERROR. Where ONNX leaves a result open, NumPy's stands."""

# ruff: noqa: F821
import numpy as np
from numpy import arange, full, inf, nan, ones, zeros

MIN, MAX = -(2**63), 2**63 - 1


def sliced(start: int, end: int, step: int) -> str:
    return (
        f"(float[N] x) => (float[?] y) <int64[1] s = {{{start}}}, int64[1] e = {{{end}}}, int64[1] a = {{0}}, int64[1] t = {{{step}}}>"
        "{ y = Slice(x, s, e, a, t) }"
    )


def unary(op: str) -> str:
    return f"(float[N] x) => (float[N] y) {{ y = {op}(x) }}"


CASES = {
    # Integer arithmetic on sizes and indices
    "division_truncates_on_a_symbolic_range": (
        """(float[N] x) => (int64[N] y) <int64 z = {0}, int64 one = {1}, int64 two = {2}, int64 three = {3}>
        { n = Size(x) r = Range(z, n, one) d = Mul(r, two) s = Sub(d, three) y = Div(s, two) }""",
        ([zeros(5)], [[-1, 0, 0, 1, 2]]),
    ),
    "both_kinds_of_modulo": (
        """(float[N] x) => (int64[N] a, int64[N] b) <int64 z = {0}, int64 one = {1}, int64 m = {-3}>
        { n = Size(x) r = Range(z, n, one) a = Mod<fmod = 1>(r, m) b = Mod(r, m) }""",
        ([zeros(5)], [[0, 1, 2, 0, 1], [0, -2, -1, 0, -2]]),
    ),
    "integer_division_never_traps": (
        "(int32[N] a, int32[N] b) => (int32[N] y) { y = Div(a, b) }",
        ([[7, -(2**31), -7], [0, -1, 2]], [[0, -(2**31), -3]]),
    ),
    "reshape_cancels_a_symbolic_factor": (
        """(float[P, T] a, float[T] b) => (float[?, ?] y) <int64[1] m = {-1}>
        { f = Reshape(a, m) c = Concat<axis = 0>(f, b) t = Shape(b) s = Concat<axis = 0>(m, t) y = Reshape(c, s) }""",
        ([[[0, 1], [2, 3]], [4, 5]], [arange(6).reshape(3, 2)]),
        ([[[0, 1, 2]], [3, 4, 5]], [arange(6).reshape(2, 3)]),
    ),
    "reshape_that_fits_only_some_sizes": (
        "(float[N] x) => (float[?, 3] y) <int64[2] s = {-1, 3}> { y = Reshape(x, s) }",
        ([arange(7)], ERROR),
        ([arange(6)], [arange(6).reshape(2, 3)]),
    ),
    "indices_past_32_bits": (
        """(float[N] a, float[M] b) => (float[2] y)
        <int64[1] one = {1}, int64[1] m = {-1}, int64[1] s = {-2}, int64[1] e = {9223372036854775807}>
        { c = Unsqueeze(a, one) g = Add(c, b) f = Reshape(g, m) y = Slice(f, s, e) }""",
        ([arange(50000), arange(50000)], [[99997, 99998]]),
    ),
    # Slices and padding
    "negative_step": (
        sliced(6, 1, -2),
        ([arange(8)], [[6, 4, 2]]),
        ([arange(4)], [[3]]),
        ([arange(2)], [[]]),
    ),
    "reversal_to_the_lowest_end": (sliced(-1, MIN, -1), ([[1, 2, 3]], [[3, 2, 1]]), ([[5]], [[5]])),
    "start_clamped_at_call_time": (
        sliced(-4, MAX, 1),
        ([arange(6)], [[2, 3, 4, 5]]),
        ([arange(2)], [[0, 1]]),
        ([[]], [[]]),
    ),
    "slice_keeps_the_pad_value": (
        """(float[N] x) => (float[1] y) <int64[2] p = {0, 1}, float v = {7}, int64[1] s = {-1}, int64[1] e = {9223372036854775807}>
        { q = Pad(x, p, v) y = Slice(q, s, e) }""",
        ([[1, 2]], [[7]]),
    ),
    "padding_a_slice_hides_what_was_cut": (
        """(float[N] x) => (float[?] y) <int64[2] p = {2, 2}, int64[1] s = {1}, int64[1] e = {-1}>
        { c = Slice(x, s, e) y = Pad(c, p) }""",
        ([[1, 2, 3, 4]], [[0, 0, 2, 3, 0, 0]]),
        ([[1]], [[0, 0, 0, 0]]),
    ),
    "negative_padding_crops": (
        "(float[N] x) => (float[?] y) <int64[2] p = {-1, 2}> { y = Pad(x, p) }",
        ([[1, 2, 3, 4]], [[2, 3, 4, 0, 0]]),
    ),
    "padding_stays_outside_a_division": (
        "(float[N] a, float[N] b) => (float[?] y) <int64[2] p = {1, 0}> { d = Div(a, b) y = Pad(d, p) }",
        ([[2, 4], [2, 2]], [[0, 1, 2]]),
    ),
    "zero_padding_counts_in_a_max_pool": (
        """(float[1, 1, N] x) => (float[1, 1, ?] y) <int64[6] p = {0, 0, 1, 0, 0, 1}>
        { q = Pad(x, p) y = MaxPool<kernel_shape = [2], strides = [2]>(q) }""",
        ([[[[-1, -2, -3, -4]]]], [[[[0, -2, 0]]]]),
    ),
    "vector_tail_stays_out_of_reductions": (
        "(float[N] x) => (float m, float s) { m = ReduceMax<keepdims = 0>(x) r = Reciprocal(x) s = ReduceSum<keepdims = 0>(r) }",
        ([full(17, -2)], [-2, -8.5]),
        ([full(3, -2)], [-2, -1.5]),
    ),
    "same_padding_on_a_dynamic_width": (
        """(float[1, 1, W] x) => (float[1, 1, ?] u, float[1, 1, ?] l) <float[1, 1, 3] w = {1, 1, 1}>
        { u = Conv<auto_pad = "SAME_UPPER", strides = [2]>(x, w) l = Conv<auto_pad = "SAME_LOWER", strides = [2]>(x, w) }""",
        ([[[[1, 2, 3, 4]]]], [[[[6, 7]]], [[[3, 9]]]]),
        ([[[[1, 2, 3, 4, 5]]]], [[[[3, 9, 9]]], [[[3, 9, 9]]]]),
    ),
    # Sizes 0 and 1, and names of dimensions
    "either_side_may_be_one_variant": (
        "(float[N] a, float[M] b) => (float[?] y) { y = Add(a, b) }",
        ([[1, 2], [3, 4]], [[4, 6]]),
        ([[10], [1, 2, 3]], [[11, 12, 13]]),
        ([[1, 2], [1, 2, 3]], ERROR),
        ([[1, 2, 3], [10]], [[11, 12, 13]]),
    ),
    "empty_inner_dimension": (
        "(float[M, K] a, float[K, 2] b) => (float[M, 2] y) <float[2] c = {1, 2}> { y = Gemm(a, b, c) }",
        ([zeros((2, 0)), zeros((0, 2))], [[[1, 2], [1, 2]]]),
    ),
    "reductions_of_nothing": (
        "(float[N] x) => (float[1] s, float[1] m) { s = ReduceSum(x) m = ReduceMax(x) }",
        ([[]], [[0], [-inf]]),
    ),
    "unnamed_dimensions_are_independent": (
        "(float[?] a, float[?] b) => (float[?] y) { y = Concat<axis = 0>(a, b) }",
        ([[1, 2], [3, 4, 5]], [[1, 2, 3, 4, 5]]),
    ),
    "one_name_is_one_size": (
        "(float[D] a, float[D] b) => (float[D] y) { y = Mul(a, b) }",
        ([[1, 2], [1, 2, 3]], ERROR),
        ([[1, 2], [3, 4]], [[3, 8]]),
    ),
    "input_and_constant_as_outputs": (
        "(float[N] x) => (float[N] x, float[2] c) { c = Constant<value = float[2] {5, 6}>() }",
        ([[1, 2, 3]], [[1, 2, 3], [5, 6]]),
    ),
    "gather_wraps_and_checks": (
        "(float[N] x, int64[M] i) => (float[M] y) { y = Gather(x, i) }",
        ([[10, 20, 30], [3]], ERROR),
        ([[10, 20, 30], [-4]], ERROR),
        ([[10, 20, 30], [-1, -3]], [[30, 10]]),
    ),
    # Floating point
    "nan_goes_through": (
        "(float[N] x) => (float[N] r, float m) { r = Relu(x) m = ReduceMax<keepdims = 0>(x) }",
        ([[nan, 1]], [[nan, 1], nan]),
        ([[1, nan]], [[1, nan], nan]),
    ),
    "times_zero_is_not_zero": (
        "(float[N] x) => (float[N] y) <float z = {0}> { y = Mul(x, z) }",
        ([[inf, nan, 2]], [[nan, nan, 0]]),
    ),
    "softmax_of_huge_scaled_values": (
        "(float[N] x) => (float[N] y) <float s = {1e14}> { h = Mul(x, s) y = Softmax(h) }",
        ([[1.1, 2.3, 0.7]], [[0, 1, 0]]),
    ),
    "softmax_with_masks": (
        unary("Softmax"),
        ([[-inf, 0, 0]], [[0, 0.5, 0.5]]),
        ([[-inf, -inf]], [[nan, nan]]),
    ),
    "tanh_saturates": (unary("Tanh"), ([[50, -50, 1e30, inf, 1e-6]], [[1, -1, 1, 1, 1e-6]])),
    "sigmoid_keeps_its_tail": (unary("Sigmoid"), ([[-18, -inf, 100]], [[1.522998e-8, 0, 1]])),
    "long_sums_do_not_drift": (
        "(float[N] x) => (float y) { y = ReduceSum<keepdims = 0>(x) }",
        ([full(2**24, 0.1, np.float32)], [1677721.625]),
    ),
    "layer_norm_far_from_zero": (
        "(float[N, 4] x) => (float[N, 4] y) <float[4] g = {1, 1, 1, 1}> { y = LayerNormalization(x, g) }",
        ([[50000 + arange(4), 3 * ones(4)]], [[[-1.341635, -0.447212, 0.447212, 1.341635], zeros(4)]]),
    ),
    "power_of_a_negative_base": (
        "(float[N] a, float[N] b) => (float[N] y) { y = Pow(a, b) }",
        ([[-3, -3, -3, 0], [3, 2, 0.5, 0]], [[-27, 9, nan, 1]]),
    ),
}
