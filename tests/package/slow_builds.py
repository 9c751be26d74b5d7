"""Ways to build that compile everything again. tools/test-builds runs them; pytest alone does not."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from outside import run

UNOPTIMISED = {"SKBUILD_CMAKE_BUILD_TYPE": "None"}


@pytest.fixture(scope="module")
def repository(root, tmp_path_factory):
    """The checkout as it is now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=root).split("\0")
    for name in filter(lambda name: (root / name).is_file(), names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(root / name, folder / name)
    run("git", "init", "--initial-branch=main", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=",
        "commit",
        "--no-gpg-sign",
        "-m",
        "Test",
        cwd=folder,
    )
    return folder


def check_pip_install(consumer, requirement):
    scripts = consumer.folder / "venv/bin"
    consumer.run(sys.executable, "-m", "venv", "venv")
    consumer.run(scripts / "pip", "install", "--no-cache-dir", requirement, **UNOPTIMISED)
    consumer.check_python(scripts / "python", scripts / "tgjit")


def check_another_build(root, folder, *options):
    run("cmake", "-S", root, "-B", folder, "-DCMAKE_BUILD_TYPE=None", "-DCMAKE_C_FLAGS=-O1", *options)
    run("cmake", "--build", folder)
    run("ctest", "--test-dir", folder, "--output-on-failure", "--no-tests=error", "-R", "^(jit|engine)$")
    here = Path(__file__).parent
    run(
        sys.executable,
        "-m",
        "pytest",
        here / "test_installed.py",
        here / "test_symbols.py",
        TGJIT_BUILD=folder,
    )


def test_fetch_content(consumer, build, repository):
    consumer.export(build / "tgjit")
    targets = ["tgjit", "shared", "static", "runtime", "runtime_shared"]
    consumer.check_cmake(targets, REPOSITORY=repository.as_uri(), LANGUAGE="CXX")


def test_fetch_content_of_the_runtime_alone(consumer, build, repository):
    consumer.export(build / "tgjit")
    without = {f"CMAKE_DISABLE_FIND_PACKAGE_{name}": "ON" for name in ("LLVM", "PkgConfig")}
    consumer.check_cmake(
        ["runtime", "runtime_shared"], REPOSITORY=repository.as_uri(), TGJIT_RUNTIME_ONLY="ON", **without
    )


def test_pip_from_git(consumer, repository):
    check_pip_install(consumer, f"git+{repository.as_uri()}")


def test_sdist(consumer, repository, tmp_path):
    run(sys.executable, "-m", "build", "--sdist", "--outdir", tmp_path, repository)
    check_pip_install(consumer, *tmp_path.glob("tgjit-*.tar.gz"))


def test_debian_packages(consumer, build, tmp_path):
    run("cpack", "-B", tmp_path, cwd=build)
    packages = {path.name.split("_")[0]: path for path in tmp_path.glob("*.deb")}
    depends = {name: run("dpkg-deb", "--field", path, "Depends") for name, path in packages.items()}
    needs = {
        name: set(re.findall(r"lib(llvm|g?omp|jansson|edit|tgjit[\w-]*)", text))
        for name, text in depends.items()
    }
    assert needs == {
        "libtgjit-runtime0": {"gomp"},
        "libtgjit-runtime-dev": {"tgjit-runtime0"},
        "libtgjit0": {"gomp", "jansson", "llvm"},
        "libtgjit-dev": {"tgjit0", "tgjit-runtime-dev", "jansson"},
        "tgjit": {"gomp", "jansson", "llvm", "edit"},
    }
    run("apt-get", "install", "--simulate", *packages.values())

    for path in packages.values():
        run("dpkg-deb", "--extract", path, tmp_path / "root")
    consumer.check_cmake(["shared", "static", "runtime"], CMAKE_PREFIX_PATH=tmp_path / "root/usr")


def test_clang(root, build):
    check_another_build(root, build / "clang", "-DCMAKE_C_COMPILER=clang-19", "-DTGJIT_WERROR=ON")


def test_llvm_22(root, build):
    prefix = Path(os.environ.get("TGJIT_LLVM_22", build / "conda"))
    if "TGJIT_LLVM_22" not in os.environ and not prefix.exists():
        assert shutil.which("micromamba"), (
            "Install micromamba, or set TGJIT_LLVM_22 to the prefix of LLVM 22."
        )
        run("micromamba", "create", "--yes", "--prefix", prefix, "--channel", "conda-forge", "llvmdev=22")
    check_another_build(root, build / "llvm-22", f"-DLLVM_DIR={prefix}/lib/cmake/llvm")
    assert "libLLVM.so.22" in run("ldd", build / "llvm-22/tgjit")
