"""The models and input shapes that tgjit is measured on.

A skeleton is a graph exactly as PyTorch exported it, with its large weights replaced by a note
of their mean and spread. `model_path` fills them with seeded values and keeps the result in a
cache folder ($TGJIT_ZOO, else tgjit-zoo in the temporary folder).
"""

import gzip
import hashlib
import json
import os
import tempfile
from pathlib import Path

import numpy as np
import onnx

# A folder with cases.json and skeletons/. Another set of models can be put in its place.
ROOT = Path(os.environ.get("TGJIT_ZOO_SOURCE", Path(__file__).parent))
CACHE = Path(os.environ.get("TGJIT_ZOO", Path(tempfile.gettempdir()) / "tgjit-zoo"))
TOLERANCE = 5e-5  # onnxruntime agrees with itself, optimised or not, to about 1e-6
CASES = json.loads((ROOT / "cases.json").read_text())

Feeds = dict[str, np.ndarray]


def skeleton(name: str) -> onnx.ModelProto:
    return onnx.load_from_string(gzip.decompress((ROOT / "skeletons" / f"{name}.skeleton.gz").read_bytes()))


def model_path(name: str) -> str:
    model = skeleton(name)
    path = CACHE / f"{name}-{hashlib.sha256(model.SerializeToString()).hexdigest()[:8]}.onnx"
    if not path.exists():
        rng = np.random.default_rng(0)
        for tensor in model.graph.initializer:
            if tensor.doc_string.startswith("normal "):
                mean, spread = map(np.float32, tensor.doc_string.split()[1:])
                tensor.raw_data = (
                    rng.standard_normal(tuple(tensor.dims), np.float32) * spread + mean
                ).tobytes()
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(f".{os.getpid()}")
        onnx.save(model, partial, format="protobuf")
        partial.rename(path)
    return str(path)


def feeds(name: str, dims: dict[str, int], seed: int = 0) -> Feeds:
    """Seeded inputs for the given sizes. Rows after the first end in masked padding."""
    rng = np.random.default_rng(seed)
    past = dims.get("past", 0)
    result = {}
    for spec in skeleton(name).graph.input:
        if spec.name == "attention_mask":
            mask = np.ones((dims["batch"], past + dims["seq"]), np.int64)
            mask[1:, mask.shape[1] - dims["seq"] // 4 :] = 0
            result[spec.name] = mask
            continue
        shape = [dims[d.dim_param] if d.dim_param else d.dim_value for d in spec.type.tensor_type.shape.dim]
        if spec.name == "input_ids":
            result[spec.name] = rng.integers(0, 8000, shape)
        elif spec.name == "position_ids":
            result[spec.name] = np.tile(np.arange(past, past + shape[1]), (shape[0], 1))
        else:
            result[spec.name] = rng.standard_normal(shape, np.float32)
    return result


def label(dims: dict[str, int]) -> str:
    return " ".join(f"{k}={v}" for k, v in dims.items())


def relative_error(got: list[np.ndarray], want: list[np.ndarray]) -> float:
    """Largest error of any output, as a share of that output's largest value."""
    if len(got) != len(want):
        return float("inf")
    worst = 0.0
    for g, w in zip(map(np.asarray, got), want, strict=True):
        if g.shape != w.shape or g.dtype != w.dtype or not np.isfinite(g).all():
            return float("inf")
        if w.size:
            worst = max(worst, float(np.abs(g - w).max() / max(np.abs(w).max(), 1e-30)))
    return worst


if __name__ == "__main__":
    for model_name in CASES:
        print(model_path(model_name))
