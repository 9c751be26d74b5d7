import subprocess

import onnx
import pytest

import models


@pytest.fixture
def save(tmp_path):
    """Writes a model, or a graph in text form, to model.onnx in the test's folder."""

    def write(model):
        onnx.save(models.parse(model) if isinstance(model, str) else model, tmp_path / "model.onnx")
        return tmp_path / "model.onnx"

    return write


@pytest.fixture
def command(build, tmp_path):
    """Runs tgjit in the test's folder, and returns its stdout, or its stderr where it is meant to fail."""

    def run(*arguments, status=0):
        done = subprocess.run([build / "tgjit", *arguments], cwd=tmp_path, capture_output=True, timeout=120)
        assert done.returncode == status, done.stderr
        assert (done.stderr == b"") == (status == 0)
        return (done.stderr if status else done.stdout).decode()

    return run
