"""Training over MPI, on this machine's shared memory. tools/test-mpi installs its needs, and runs it."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_allclose

SCENARIOS = [sys.executable, "-m", "mpi4py", Path(__file__).parent / "scenarios.py"]
ON_THIS_MACHINE = {
    "plm": "isolated",
    "pml": "ob1",
    "btl": "self,vader",
    "btl_vader_single_copy_mechanism": "none",  # which containers forbid
    "oob_tcp_if_include": "lo",
    "mpi_yield_when_idle": "1",
}


@pytest.fixture
def mpirun(tmp_path):
    def run(count, *command, fails=False, **variables):
        settings = {f"OMPI_MCA_{name}": value for name, value in ON_THIS_MACHINE.items()}
        options = ["--allow-run-as-root", "--oversubscribe", "--timeout", "120", "-n", str(count)]
        environment = {**os.environ, **settings, **variables}
        done = subprocess.run(
            ["mpirun", *options, *command], cwd=tmp_path, env=environment, text=True, capture_output=True
        )
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


@pytest.mark.parametrize("count", [2, 3])
def test_scenarios(mpirun, count):
    mpirun(count, *SCENARIOS)


def test_scenarios_on_opencl(mpirun, tmp_path):
    """The ranks build the same kernels at once, in caches that are empty."""
    caches = {"POCL_CACHE_DIR": str(tmp_path / "pocl"), "TGJIT_CACHE_DIR": str(tmp_path / "kernels")}
    names = ["a_failure_after_the_last_sum_counts_too", "broadcasts"]
    mpirun(2, *SCENARIOS, *names, TGJIT_DEVICE="opencl", **caches)


def test_digits_on_uneven_shards_and_resumed_elsewhere(mpirun, root, build, tmp_path):
    def train(count, checkpoint, epochs):
        example = root / "examples/train_digits_mpi.py"
        printed = mpirun(count, sys.executable, example, build / "digits", checkpoint, f"--epochs={epochs}")
        return safetensors.numpy.load_file(tmp_path / checkpoint), re.findall(r"held out ([\d.]+)%", printed)

    if not (build / "digits/t10k-labels-idx1-ubyte").exists():
        subprocess.check_call([sys.executable, root / "examples/fetch_digits.py", build / "digits"])
    expected, accuracies = train(1, "one", 20)
    assert float(accuracies[-1]) > 95
    train(2, "moved", 8)
    for (values, epochs), count in ((train(2, "two", 20), 20), (train(3, "moved", 20), 12)):
        assert (len(epochs), values.keys()) == (count, expected.keys())
        for name in expected:
            assert_allclose(values[name], expected[name], rtol=0, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("victim", [0, 1])
def test_a_killed_rank_leaves_the_last_checkpoint_whole(mpirun, tmp_path, victim):
    assert "signal 9" in mpirun(2, *SCENARIOS, "die", str(victim), fails=True)
    (value,) = np.unique(safetensors.numpy.load_file(tmp_path / "last")["w"])
    assert value <= -2


CONSUMER = """
cmake_minimum_required(VERSION 3.22)
project(train C)
find_package(tgjit REQUIRED COMPONENTS compiler mpi)
add_executable(train train.c)
target_compile_options(train PRIVATE -Wall -Werror)
target_link_libraries(train PRIVATE tgjit::mpi tgjit::tgjit)
"""


def test_the_documented_c_program_once_installed(mpirun, root, build, tmp_path):
    (code,) = re.findall(r"^```c mpi\n(.*?)^```$", (root / "docs/mpi.md").read_text(), re.M | re.S)
    (tmp_path / "train.c").write_text(code)
    (tmp_path / "CMakeLists.txt").write_text(CONSUMER)
    for component in ("runtime", "runtime_dev", "compiler", "compiler_dev", "mpi"):
        subprocess.check_call(["cmake", "--install", build, "--prefix", tmp_path, "--component", component])
    subprocess.check_call(["cmake", "-B", "made", f"-Dtgjit_ROOT={tmp_path}"], cwd=tmp_path)
    subprocess.check_call(["cmake", "--build", "made"], cwd=tmp_path)
    assert [mpirun(count, "made/train") for count in (1, 3)] == ["slope 1.9818\n"] * 2


def test_nothing_else_links_mpi(build):
    import tgjit

    for library in (build / "libtgjit.so", tgjit._core.__file__):
        assert "libmpi" not in subprocess.check_output(["ldd", library], text=True)
