"""tgjit beside a libgomp from before OpenMP 5, such as PyTorch 2.6 brings."""

import ctypes
import re
import subprocess
import sys
from pathlib import Path

import pytest

import tgjit

# The parent, its child and its grandchild each run a call that needs two threads.
FORKS = """
import ctypes, os, signal, sys
ctypes.CDLL(sys.argv[1], int(sys.argv[2]))
import numpy as np, tgjit
x = tgjit.input("x", "n")
program = tgjit.compile([x], {"y": x.exp()}, threads=2)
for generation in range(3):
    signal.alarm(60)
    assert (program(np.zeros(1 << 21, "f"))["y"] == 1).all()
    if child := os.fork():
        os._exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != 0)
"""


@pytest.mark.parametrize("name", ["libtgjit.so", "libtgjit_runtime.so", "tgjit"])
def test_no_symbol_is_newer_than_openmp_4(build, name):
    needs = subprocess.run(["readelf", "-V", build / name], capture_output=True, text=True, check=True).stdout
    assert {version for version in re.findall(r"Name: G?OMP_([\d.]+)", needs) if version > "4.0"} == set()


@pytest.mark.parametrize("mode", [ctypes.RTLD_LOCAL, ctypes.RTLD_GLOBAL])
def test_forks_work_where_openmp_cannot_let_its_threads_go(tmp_path, mode):
    mapped = re.search(r"/\S*/libgomp\.so\S*", Path("/proc/self/maps").read_text())
    if not mapped:
        pytest.skip(f"{tgjit.__name__} was built with another OpenMP")
    older = Path(mapped[0]).read_bytes().replace(b"omp_pause_resource_all", b"omp_pause_resource_alt")
    (tmp_path / "libgomp.so.1").write_bytes(older)
    subprocess.run([sys.executable, "-c", FORKS, tmp_path / "libgomp.so.1", str(mode)], check=True)
