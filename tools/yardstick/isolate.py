"""Runs one check in a forked child, so that a crash or a hang is one result among the others."""

import os
import signal
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np


class Wrong(Exception):
    """The engine answered, and the answer is not the right one."""


def expect(
    got: Sequence[Any], want: Sequence[Any], rtol: float = 1e-3, atol: float = 0.0, noise: float = 0.0
) -> None:
    """`noise` is a further absolute tolerance, as a share of the output's largest value."""
    if len(got) != len(want):
        raise Wrong(f"{len(got)} outputs, not {len(want)}")
    for index, (g, w) in enumerate(zip(map(np.asarray, got), map(np.asarray, want), strict=True)):
        if g.shape != w.shape or g.dtype != w.dtype:
            raise Wrong(f"output {index} is {g.dtype}{list(g.shape)}, not {w.dtype}{list(w.shape)}")
        if w.dtype.kind in "iub":
            same = np.array_equal(g, w)
        else:
            tolerance = max(rtol, {"bfloat16": 2**-6, "float16": 2**-8}.get(w.dtype.name, 0))
            g, w = g.astype(float), w.astype(float)
            largest = np.abs(w[np.isfinite(w)]).max(initial=0)
            same = np.allclose(g, w, tolerance, atol + noise * largest, equal_nan=True)
        if not same:
            raise Wrong(
                f"output {index} starts {g.ravel()[:8].tolist()}, should start {w.ravel()[:8].tolist()}"
            )


def attempt(check: Callable[[], str | None]) -> tuple[str, str]:
    """`outcome`, in this process."""
    try:
        kind, detail = "pass", check() or ""
    except Wrong as error:
        kind, detail = "wrong", str(error)
    except SystemError as error:
        kind, detail = "crash", str(error)
    except BaseException as error:
        kind, detail = "refused", str(error)
    return kind, " ".join(detail.split())[:200]


def outcome(check: Callable[[], str | None], seconds: int = 60) -> tuple[str, str]:
    """Returns ("pass" | "wrong" | "refused" | "crash", detail). A pass's detail is what `check` returned."""
    reader, writer = os.pipe()
    if (pid := os.fork()) == 0:
        signal.alarm(seconds)
        os.write(writer, " ".join(attempt(check)).encode())
        os._exit(0)
    os.close(writer)
    with os.fdopen(reader, errors="replace") as pipe:
        kind, _, detail = pipe.read().partition(" ")
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    return (
        (kind, detail)
        if kind
        else ("crash", "no answer in time" if status == -signal.SIGALRM else f"exit {status}")
    )


def report(check: Callable[[str], str | None], names: Sequence[str]) -> int:
    """Runs `check(name)` for each name, prints a line each, and returns how many failed."""
    failed = 0
    for name in names:
        kind, detail = outcome(partial(check, name), seconds=300)
        print(f"{kind:8}{name:16}{detail}", flush=True)
        failed += kind != "pass"
    print(f"{len(names) - failed} passed, {failed} failed")
    return failed
