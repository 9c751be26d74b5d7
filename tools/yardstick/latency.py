"""How long the REPL takes to answer, from the Enter key to the next prompt, with the disk cache off."""

import argparse
import os
import pty
import statistics
import subprocess
import sys
import time
from collections import defaultdict

FIRST = [
    "w = randn([784, 10]) * 0.01",
    "x = input([batch, 784])",
    "y = softmax(relu(x @ w)[:, 2:])",
    "y(x = ones([3, 784]))",
    "sum(exp(randn(100, 30)) * 2, axis=0)",
]
AGAIN = ["y(x = ones([{n}, 784]))", "y(x = randn([{n}, 784]))", "sum(exp(randn({n}, 30)) * 2, axis=0)"]


def answer(terminal: int, line: str) -> float:
    """Types the line, and returns the milliseconds from Enter to the prompt."""
    os.write(terminal, line.encode())
    seen = b""
    while not seen.endswith(line[-8:].encode()):
        seen += os.read(terminal, 65536)
    start = time.perf_counter()
    os.write(terminal, b"\r")
    while not seen.endswith(b"\n>>> "):
        seen += os.read(terminal, 65536)
    elapsed = time.perf_counter() - start
    if b"error" in seen:
        sys.exit(seen.decode())
    return elapsed * 1e3


def run_session(command: str, times: dict[str, list[float]]) -> None:
    terminal, other_end = pty.openpty()
    environment = {**os.environ, "TGJIT_CACHE_MB": "0", "TGJIT_HISTORY": "", "TERM": "dumb"}
    with subprocess.Popen([command], stdin=other_end, stdout=other_end, stderr=other_end, env=environment):
        os.close(other_end)
        while not os.read(terminal, 65536).endswith(b">>> "):
            pass
        for line in FIRST:
            times[line].append(answer(terminal, line))
        for size in (500, 37, 128, 250):
            for line in AGAIN:
                times[line].append(answer(terminal, line.format(n=size)))
        os.write(terminal, b":quit\r")
    os.close(terminal)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("command", nargs="?", default="build/tgjit")
    parser.add_argument("--sessions", type=int, default=5)
    parser.add_argument("--first", type=float, default=100, help="the most ms for a first answer")
    parser.add_argument("--again", type=float, default=2, help="the most ms at a new size")
    options = parser.parse_args()
    times: dict[str, list[float]] = defaultdict(list)
    for _ in range(options.sessions):
        run_session(options.command, times)
    too_slow = False
    print("median ms    limit")
    for line, samples in times.items():
        median, limit = statistics.median(samples), options.first if line in FIRST else options.again
        too_slow |= median > limit
        print(f"{median:9.2f} {limit:8g}  {line}")
    sys.exit(too_slow)


if __name__ == "__main__":
    main()
