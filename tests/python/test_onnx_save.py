"""What tgjit saves passes ONNX's checker, and gives the same results in onnxruntime."""

import os
import subprocess

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper


def without_bf16_ports(model):
    """onnxruntime exchanges no bf16 with NumPy, so such inputs and outputs go through f32."""
    graph = model.graph
    for ports, is_input in ((graph.input, True), (graph.output, False)):
        for port in ports:
            if port.type.tensor_type.elem_type == TensorProto.BFLOAT16:
                inner, port.name = port.name, f"{port.name}.f32"
                port.type.tensor_type.elem_type = TensorProto.FLOAT
                if is_input:
                    graph.node.insert(0, helper.make_node("Cast", [port.name], [inner], to=TensorProto.BFLOAT16))
                else:
                    graph.node.append(helper.make_node("Cast", [inner], [port.name], to=TensorProto.FLOAT))
    return model


def checked_session(path):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(without_bf16_ports(onnx.load(path)).SerializeToString(), options)


def load_array(path):
    array = np.load(path)
    return array.view(ml_dtypes.bfloat16).astype(np.float32) if array.dtype.kind == "V" else array


def difference(got, expected, slack):
    want = load_array(expected)
    if (got.shape, got.dtype) != (want.shape, want.dtype):
        return f"{got.dtype}{got.shape}, not {want.dtype}{want.shape}"
    same = (got == want) | ((got != got) & (want != want))
    if slack.exists() or (got.dtype.kind == "f" and not expected.name.startswith("random")):
        stored = np.load(expected).dtype
        step = 2**-7 if stored.kind == "V" else np.finfo(stored).eps * 8
        with np.errstate(invalid="ignore"):
            bound = np.load(slack) if slack.exists() else np.abs(np.nan_to_num(want)) * step
            same |= ~(np.abs(got.astype(float) - want) > bound) if slack.exists() else abs(got - want) <= bound
    return None if same.all() else f"{got[~same][:4]}, not {want[~same][:4]}"


def faults_of(path):
    session = checked_session(path)
    for first in sorted(path.parent.glob(f"{path.stem}.*.out0.npy")):
        stem = str(first).removesuffix("out0.npy")
        feeds = {port.name: load_array(f"{stem}in{i}.npy") for i, port in enumerate(session.get_inputs())}
        try:
            results = session.run(None, feeds)
        except Exception as error:
            if "running Conv node" not in str(error) or "Invalid input shape" not in str(error):
                yield f"{first.name}: {error}"
            continue  # onnxruntime refuses a convolution that has no results
        for i, (port, got) in enumerate(zip(session.get_outputs(), results, strict=True)):
            fault = difference(got, type(path)(f"{stem}out{i}.npy"), type(path)(f"{stem}slack{i}_0.npy"))
            if fault:
                yield f"{first.name}, {port.name}: {fault}"


def test_random_graphs_and_every_primitive_in_every_dtype(build, tmp_path):
    environment = os.environ | {"TGJIT_SAVED_CASES": str(tmp_path)}
    subprocess.run([build / "tests/test_onnx", "--filter", "save/*"], env=environment, check=True)
    paths = sorted(tmp_path.glob("*.onnx"))
    assert len(paths) > 13
    assert [fault for path in paths for fault in faults_of(path)] == []
