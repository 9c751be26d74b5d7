"""The examples that need no download."""

import re
import subprocess


def test_dynamic_batch_answers_at_each_size(build):
    printed = subprocess.check_output([build / "examples/dynamic_batch"], text=True, timeout=120)
    sizes = re.findall(r"batch +(\d+):.*y is \[ *(\d+), 10\].*p = ([\d.]+)", printed)
    assert len(sizes) == 6
    assert all(batch == rows and 0.1 <= float(best) <= 1 for batch, rows, best in sizes)
    assert printed.endswith("compilations: 1\n")
