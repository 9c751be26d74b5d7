"""Times an OpenCL device beside the peers that suit it, with all operands on the device.

usage: opencl.py [--device opencl] [--peers gpu|pocl|none] [products] [maps] [zoo] [MODEL...]

gpu:  products against cuBLAS without TF32, maps and norms against a copy's bandwidth, and the zoo
      against eager, all through PyTorch on CUDA. The zoo also needs torchvision and transformers.
pocl: products against CLBlast, and the zoo against tinygrad, both on the first OpenCL device.
A ratio is the peer's time over ours, and for a map the share of the copy's bytes a second.
"""

import argparse
import ctypes
import os
import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np

import contest
import zoo

Call = Callable[[int], object]
PRODUCTS = {
    "gpu": [(2048, 2048, 2048), (4096, 4096, 4096), (8192, 3072, 768), (8192, 768, 3072)],
    "pocl": [(512, 512, 512), (1024, 1024, 1024), (2048, 768, 3072)],
}
MAP_ELEMENTS = {"gpu": 1 << 27, "pocl": 1 << 23}
# By name: the width of a row, the arrays that it reads and writes, and the map.
MAPS: dict[str, tuple[int, int, Callable[[Any, Any, Any], Any]]] = {
    "add": (1024, 3, lambda tg, x, y: x + y),
    "gelu": (1024, 2, lambda tg, x, y: tg.gelu(x)),
    "transpose": (4096, 2, lambda tg, x, y: x.T),
    "sum": (4096, 1, lambda tg, x, y: tg.sum(x, axes=-1)),
    "softmax": (1024, 2, lambda tg, x, y: tg.softmax(x)),
    "layer_norm": (1024, 2, lambda tg, x, y: tg.layer_norm(x)),
    "rms_norm": (4096, 2, lambda tg, x, y: tg.rms_norm(x)),
}


def normal(*shape: int) -> np.ndarray:
    """Quick to make at any size."""
    return np.resize(np.random.default_rng(0).standard_normal(100_003, np.float32), shape)


class Timed:
    """Holds the case that was last set up, by the method of that name."""

    call: Call

    def set_up(self, kind: str, *case: Any) -> None:
        self.call = getattr(self, kind)(*case)
        for turn in range(3):
            self.call(turn)

    def time(self) -> float:
        return contest.median_seconds(self.call)


class Tgjit(Timed):
    def __init__(self, device: str) -> None:
        import tgjit

        self.tg, self.device, self.sessions = tgjit, device, {}

    def on_device(self, program: Any, feeds: zoo.Feeds, outputs: list[str]) -> Call:
        inputs = {name: self.tg.DeviceArray(value, self.device) for name, value in feeds.items()}
        into = {name: self.tg.DeviceArray(device=self.device) for name in outputs}
        return lambda _: program.run(None, inputs, into=into)

    def product(self, m: int, k: int, n: int) -> Call:
        a, b = self.tg.input("a", f"m, {k}"), self.tg.input("b", f"{k}, {n}")
        function = self.tg.compile([a, b], {"c": a @ b}, device=self.device)
        return self.on_device(function, {"a": normal(m, k), "b": normal(k, n)}, ["c"])

    def map(self, name: str, elements: int) -> Call:
        width, arrays, build = MAPS[name]
        x, y = (self.tg.input(each, f"rows, {width}") for each in "xy")
        inputs = [x, y][: max(arrays - 1, 1)]
        function = self.tg.compile(inputs, {"z": build(self.tg, x, y)}, device=self.device)
        return self.on_device(
            function, dict.fromkeys("xy"[: len(inputs)], normal(elements // width, width)), ["z"]
        )

    def load(self, name: str) -> float:
        start = time.perf_counter()
        self.sessions = {name: self.tg.Session(zoo.model_path(name), device=self.device)}
        return time.perf_counter() - start

    def model(self, name: str, dims: dict[str, int]) -> Call:
        session = self.sessions[name]
        return self.on_device(session, zoo.feeds(name, dims), [port.name for port in session.get_outputs()])


class Torch(Timed):
    def __init__(self) -> None:
        import torch

        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
        torch.set_grad_enabled(False)
        self.torch, self.models = torch, {}

    def waiting(self, function: Callable[..., object], *arrays: np.ndarray) -> Call:
        tensors = [self.torch.from_numpy(array).cuda() for array in arrays]
        return lambda _: (function(*tensors), self.torch.cuda.synchronize())

    def product(self, m: int, k: int, n: int) -> Call:
        return self.waiting(self.torch.matmul, normal(m, k), normal(k, n))

    def map(self, name: str, elements: int) -> Call:
        """A copy of as many bytes as the map moves."""
        half = normal(elements * MAPS[name][1] // 2)
        return self.waiting(self.torch.Tensor.copy_, half, half)

    def model(self, name: str, dims: dict[str, int]) -> Call:
        import export

        if name not in self.models:
            self.models = {name: export.enliven(export.ZOO[name][0]()[0]).cuda()}
        return self.waiting(self.models[name], *zoo.feeds(name, dims).values())


class Pocl(Timed):
    """CLBlast works in tinygrad's context and buffers."""

    def __init__(self) -> None:
        os.environ["DEV"] = "CL"
        import tinygrad

        self.tiny, self.device = tinygrad, tinygrad.Device["CL"]

    def product(self, m: int, k: int, n: int) -> Call:
        tensors = [self.tiny.Tensor(normal(*shape)).realize() for shape in ((m, k), (k, n), (m, n))]
        size, real, sgemm = ctypes.c_size_t, ctypes.c_float, ctypes.CDLL("libclblast.so.1").CLBlastSgemm
        a, b, c = ((t.uop.base.buffer._buf, size(0), size(t.shape[1])) for t in tensors)
        row_major, plain, queue = 101, 111, ctypes.byref(self.device.queue)

        def call(_: int, held: object = tensors) -> None:
            if status := sgemm(
                row_major, plain, plain, size(m), size(n), size(k), real(1), *a, *b, real(0), *c, queue, None
            ):
                raise RuntimeError(f"CLBlast's error {status}")
            self.device.synchronize()

        return call

    def model(self, name: str, dims: dict[str, int]) -> Call:
        from tinygrad.nn.onnx import OnnxRunner

        runner = OnnxRunner(zoo.model_path(name))
        inputs = {key: self.tiny.Tensor(value).realize() for key, value in zoo.feeds(name, dims).items()}
        run = self.tiny.TinyJit(lambda **feeds: [output.realize() for output in runner(feeds).values()])
        return lambda _: (run(**inputs), self.device.synchronize())


def race(remotes: list[contest.Remote], label: str, rate: tuple[float, str], *case: Any) -> list[float]:
    """Prints a line, and returns the ratio if there is one. `rate` is the work, and its unit a second."""
    remotes[0]("set_up", *case)
    try:
        for peer in remotes[1:]:
            peer("set_up", *case)
        times, ratio = contest.compare(remotes, "time") if remotes[1:] else ([remotes[0]("time")], 0.0)
        said = f"{times[1] * 1e3:10.3f} ms {ratio:6.2f}x" if ratio else ""
    except RuntimeError as error:
        times, ratio, said = [remotes[0]("time")], 0.0, f"  the peer fails: {str(error)[:60]}"
    speed = f"{rate[0] / times[0]:8.0f} {rate[1]}" if rate[0] else ""
    print(f"{label:44}{times[0] * 1e3:10.3f} ms{speed:18}{said}", flush=True)
    return [ratio] if ratio else []


def race_products(remotes: list[contest.Remote], scale: str) -> list[float]:
    return [
        ratio
        for m, k, n in PRODUCTS[scale]
        for ratio in race(remotes, f"{m} x {k} x {n}", (2e-9 * m * k * n, "GFLOP/s"), "product", m, k, n)
    ]


def race_maps(remotes: list[contest.Remote], scale: str) -> list[float]:
    elements = MAP_ELEMENTS[scale]
    remotes = remotes[: 2 if scale == "gpu" else 1]
    return [
        ratio
        for name, (_, arrays, _) in MAPS.items()
        for ratio in race(remotes, name, (4e-9 * elements * arrays, "GB/s"), "map", name, elements)
    ]


def race_models(remotes: list[contest.Remote], names: list[str]) -> list[float]:
    ratios = []
    for name in names:
        print(f"{name} loads in {remotes[0]('load', name):.1f} s")
        for case in zoo.CASES[name]["race"]:
            label = f"  {zoo.label(case['dims'])}"
            ratios += race(remotes, label, (case["gflop"], "GFLOP/s"), "model", name, case["dims"])
    return ratios


def summarize(part: str, ratios: list[float]) -> None:
    if ratios:
        mean = statistics.geometric_mean(ratios)
        print(f"{part}: geometric mean {mean:.2f}x, slowest {min(ratios):.2f}x over {len(ratios)} cases")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", default="opencl")
    parser.add_argument("--peers", choices=["gpu", "pocl", "none"], default="gpu")
    parser.add_argument("parts", nargs="*", default=["products", "maps", "zoo"])
    args = parser.parse_args()
    peer = {"gpu": Torch, "pocl": Pocl}.get(args.peers)
    remotes = [contest.Remote(Tgjit, args.device), *([contest.Remote(peer)] if peer else [])]
    scale = "pocl" if args.peers == "pocl" else "gpu"
    for part, race_part in (("products", race_products), ("maps", race_maps)):
        if part in args.parts:
            summarize(part, race_part(remotes, scale))
    summarize("zoo", race_models(remotes, [name for name in zoo.CASES if {name, "zoo"} & set(args.parts)]))


if __name__ == "__main__":
    main()
