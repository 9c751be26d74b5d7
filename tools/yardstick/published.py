"""Runs published models, with their own weights, at several sizes on one session, beside onnxruntime.

usage: published.py [--folder DIR] [--exporter PYTHON] [MODEL...]      (needs huggingface_hub)
Models that the folder lacks are exported from Hugging Face, by export_published.py.
"""

import argparse
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

import engines
import isolate
import zoo
from zoo import Feeds

Rng = np.random.Generator
# Trained weights magnify rounding: on DETR, onnxruntime differs from itself, optimised or not, by 8e-5.
TOLERANCE = 1e-4


def padded_mask(batch: int, length: int) -> np.ndarray:
    """Rows after the first end in padding."""
    mask = np.ones((batch, length), np.int64)
    mask[1:, length - length // 4 :] = 0
    return mask


def text(rng: Rng, batch: int, seq: int) -> Feeds:
    return {"input_ids": rng.integers(0, 30000, (batch, seq)), "attention_mask": padded_mask(batch, seq)}


def distilgpt2(rng: Rng, batch: int, seq: int, past: int) -> Feeds:
    cache = {
        f"past.{layer}.{part}": rng.standard_normal((batch, 12, past, 64), np.float32)
        for layer in range(6)
        for part in ("key", "value")
    }
    positions = np.tile(np.arange(past, past + seq), (batch, 1))
    mask = padded_mask(batch, past + seq)
    return text(rng, batch, seq) | cache | {"attention_mask": mask, "position_ids": positions}


def t5(rng: Rng, batch: int, seq: int, target: int) -> Feeds:
    return text(rng, batch, seq) | {"decoder_input_ids": rng.integers(0, 30000, (batch, target))}


def whisper(rng: Rng, batch: int, target: int) -> Feeds:
    return {
        "input_features": rng.uniform(-1, 1, (batch, 80, 3000)).astype(np.float32),
        "decoder_input_ids": rng.integers(0, 50000, (batch, target)),
    }


def resnet(rng: Rng, batch: int, height: int, width: int) -> Feeds:
    return {"pixel_values": rng.standard_normal((batch, 3, height, width), np.float32)}


def detr(rng: Rng, batch: int, height: int, width: int) -> Feeds:
    mask = np.repeat(padded_mask(batch, width)[:, None], height, axis=1)
    return resnet(rng, batch, height, width) | {"pixel_mask": mask}


def minilm(rng: Rng, batch: int, seq: int) -> Feeds:
    return text(rng, batch, seq) | {"token_type_ids": np.zeros((batch, seq), np.int64)}


QUANTISED = "minilm-int8"
CASES: dict[str, tuple[Callable[..., Feeds], list[tuple[int, ...]]]] = {
    "distilgpt2": (distilgpt2, [(1, 7, 0), (1, 1, 7), (3, 5, 20), (2, 64, 100)]),
    "t5-small": (t5, [(1, 1, 1), (2, 17, 5), (3, 150, 40)]),
    "whisper-tiny": (whisper, [(1, 1), (1, 30), (2, 7)]),
    "resnet-50": (resnet, [(1, 224, 224), (3, 97, 130), (2, 32, 33)]),
    "detr-resnet-50": (detr, [(1, 320, 480), (2, 201, 167), (3, 64, 96)]),
    QUANTISED: (minilm, [(1, 1), (1, 9), (3, 40), (2, 200)]),
}


def model_path(name: str, folder: Path, exporter: str) -> str:
    if name == QUANTISED:
        from huggingface_hub import hf_hub_download

        return hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    path = folder / f"{name}.onnx"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        subprocess.run([exporter, Path(__file__).with_name("export_published.py"), folder, name], check=True)
    return str(path)


def cut_at_quantisers(path: str, cut_path: Path) -> tuple[list[str], engines.Run]:
    """Saves a model whose quantisers' results are outputs, and whose other nodes read inputs in their place.
    Returns those inputs' names, and what gives onnxruntime's values for them."""
    model = onnx.load(path)
    graph = model.graph
    made = [name for node in graph.node if node.op_type == "DynamicQuantizeLinear" for name in node.output]
    for index, name in enumerate(made):
        dtype = onnx.TensorProto.FLOAT if index % 3 == 1 else onnx.TensorProto.UINT8
        shape = [None] * 3 if index % 3 == 0 else []
        graph.output.append(onnx.helper.make_tensor_value_info(name, dtype, shape))
    onnx.save(model, cut_path)
    whole = engines.load("onnxruntime", str(cut_path), 2)
    given = {name: f"{name}.given" for name in made}
    for node in graph.node:
        node.input[:] = [given.get(name, name) for name in node.input]
    for output in graph.output[1:]:
        graph.input.append(onnx.helper.make_value_info(given[output.name], output.type))
    onnx.save(model, cut_path)
    return list(given.values()), whole


def errors_between_quantisers(path: str, calls: list[Feeds]) -> list[float]:
    """A value that rounds the other way changes all that follows by far more than the tolerance. So each
    stretch between quantisers starts from onnxruntime's values, and its integers may differ by one."""
    errors = []
    with tempfile.TemporaryDirectory() as folder:
        names, whole = cut_at_quantisers(path, Path(folder) / "cut.onnx")
        run = engines.load("tgjit", f"{folder}/cut.onnx", 2)
        for feeds in calls:
            want = whole(feeds)
            pairs = list(zip(run(feeds | dict(zip(names, want[1:], strict=True))), want, strict=True))
            if any(np.abs(g.astype(int) - w).max() > 1 for g, w in pairs if w.dtype == np.uint8):
                raise isolate.Wrong("a quantised value is off by more than one step")
            errors.append(max(zoo.relative_error([g], [w]) for g, w in pairs if w.dtype != np.uint8))
    return errors


def listed(errors: list[float]) -> str:
    return ", ".join(f"{error:.1e}" for error in errors)


def check(name: str, path: str) -> str:
    run, reference = engines.load("tgjit", path, 2), engines.load("onnxruntime", path, 2)
    loaded, (make_feeds, sizes) = run.compilations(), CASES[name]
    calls = [make_feeds(np.random.default_rng(seed), *size) for seed, size in enumerate(sizes)]
    errors = [zoo.relative_error(run(feeds), reference(feeds)) for feeds in calls]
    said = f"errors {listed(errors)}"
    if name == QUANTISED and np.isfinite(errors).all():
        errors = errors_between_quantisers(path, calls)
        said += f"; between quantisers {listed(errors)}"
    if max(errors) > TOLERANCE:
        raise isolate.Wrong(f"{said} at {sizes}")
    return f"{said}; {run.compilations() - loaded} later compilations"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=zoo.CACHE / "published")
    parser.add_argument("--exporter", default=sys.executable)
    parser.add_argument("models", nargs="*", default=list(CASES))
    args = parser.parse_args()
    paths = {name: model_path(name, args.folder, args.exporter) for name in args.models}
    sys.exit(isolate.report(lambda name: check(name, paths[name]), args.models) > 0)


if __name__ == "__main__":
    main()
