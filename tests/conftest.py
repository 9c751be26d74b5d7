"""Where the tests find the sources, and what was built from them ($TGJIT_BUILD, else build)."""

import os
from pathlib import Path

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime, the tests' peer, reads this as it loads
os.environ["TGJIT_VERIFY"] = "1"
os.environ["POCL_WORK_GROUP_SPECIALIZATION"] = "0"  # or PoCL compiles each kernel again at its first launch


@pytest.fixture(scope="session")
def root():
    return Path(__file__).parents[1]


@pytest.fixture(scope="session")
def build(root):
    return Path(os.environ.get("TGJIT_BUILD", root / "build")).absolute()
