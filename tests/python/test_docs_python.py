"""Runs the examples that the pages of docs/ have in Python, and those of docs/files.md in C."""

import re
import subprocess
import sys

import pytest


def examples(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)
    assert found
    return "\n".join(found)


@pytest.mark.parametrize("page", ["python.md", "array-api.md", "jit.md", "devices.md"])
def test_python(root, tmp_path, page):
    (tmp_path / "page.py").write_text(examples(root / "docs" / page, "python"))
    subprocess.run([sys.executable, "page.py"], cwd=tmp_path, check=True, timeout=120)


def test_files(root, build, tmp_path):
    (tmp_path / "page.c").write_text(examples(root / "docs/files.md", "c"))
    linking = [f"-L{build}", "-ltgjit", f"-Wl,-rpath,{build}"]
    subprocess.run(
        ["cc", "-Wall", "-Werror", f"-I{root}/include", "page.c", *linking], cwd=tmp_path, check=True
    )
    assert (
        subprocess.check_output(["./a.out"], cwd=tmp_path, text=True) == "[[1.  2.  3. ]\n [4.  5.  6.5]]\n"
    )
