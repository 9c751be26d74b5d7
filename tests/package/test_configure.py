"""Configuring, without compiling: as part of another project, and without a dependency."""

import json
import shlex
import shutil
import sys

import pytest

from outside import run


def test_a_parent_project_keeps_its_own_settings(root, consumer, tmp_path):
    definitions = {"REPOSITORY": "unused", "FETCHCONTENT_SOURCE_DIR_TGJIT": root, "TARGETS": "tgjit;static"}
    consumer.configure(**definitions)
    assert not (consumer.build / "compile_commands.json").exists()
    cache = (consumer.build / "CMakeCache.txt").read_text()
    assert "CMAKE_BUILD_TYPE:STRING=\n" in cache
    assert [
        name for name in ("CPACK_", "CMAKE_INSTALL_LIBDIR", "CRITERION", "LIBEDIT") if f"\n{name}" in cache
    ] == []

    consumer.run("cmake", "--install", consumer.build, "--prefix", tmp_path / "prefix")
    assert not (tmp_path / "prefix").exists()

    consumer.configure(CMAKE_EXPORT_COMPILE_COMMANDS="ON", CMAKE_C_FLAGS="")
    entries = json.loads((consumer.build / "compile_commands.json").read_text())
    commands = [
        shlex.split(entry["command"]) for entry in entries if entry["file"].endswith("consumer/main.c")
    ]
    flags = [[word for word in command if word.startswith("-")] for command in commands]
    assert flags == [[f"-I{root}/include", "-x", "-o", "-c"]] * 2


@pytest.mark.parametrize(("name", "package"), [("OpenMP", "libomp-19-dev"), ("LLVM", "llvm-19-dev")])
def test_a_missing_package_is_named(root, tmp_path, name, package):
    message = run("cmake", "-S", root, "-B", tmp_path, f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON", fails=True)
    assert f"tgjit needs {name}" in message
    assert f"apt-get install {package}" in message


def test_each_library_that_a_wheel_lacks_is_named(root, tmp_path):
    options = ["-DSKBUILD=2", "-DTGJIT_BUILD_PYTHON=ON", f"-DPython_EXECUTABLE={sys.executable}"]
    for name, package in [("jansson", "libjansson"), ("libxxhash", "libxxhash"), ("libedit", "libedit")]:
        message = run("cmake", "-S", root, "-B", tmp_path, *options, PKG_CONFIG_LIBDIR=tmp_path, fails=True)
        assert f"apt-get install {package}-dev" in message
        folder = run("pkg-config", "--variable=pcfiledir", name).strip()
        shutil.copy(f"{folder}/{name}.pc", tmp_path)
