"""`cmake --install`, and programs that link what it wrote after it has been moved."""

import shlex

import pytest

from outside import needed_libraries, run

RUNTIME = ["runtime", "runtime_shared"]


def install(build, folder, components):
    for options in [["--component", name] for name in components] or [[]]:
        run("cmake", "--install", build, "--prefix", folder / "first", *options)
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def everything(build, tmp_path_factory):
    return install(build, tmp_path_factory.mktemp("everything"), [])


@pytest.fixture(scope="module")
def runtime_alone(build, tmp_path_factory):
    return install(build, tmp_path_factory.mktemp("runtime"), ["runtime", "runtime_dev"])


def library_folder(prefix):
    return next(prefix.rglob("pkgconfig")).parent


def files(prefix):
    return {path.relative_to(prefix) for path in prefix.rglob("*") if not path.is_dir()}


def pkg_config(prefix, *arguments):
    folder = library_folder(prefix) / "pkgconfig"
    return shlex.split(run("pkg-config", "--cflags", "--libs", *arguments, PKG_CONFIG_LIBDIR=folder))


def test_the_components_are_all_of_it(build, everything, tmp_path):
    components = ["runtime", "runtime_dev", "compiler", "compiler_dev", "command", "mpi"]
    assert files(install(build, tmp_path, components)) == files(everything)


def test_the_command_comes_with_its_manual(root, everything):
    version = run(everything / "bin/tgjit", "--version").split()[1]
    assert (library_folder(everything) / "libtgjit.so").resolve().name == f"libtgjit.so.{version}"
    assert (everything / "share/man/man1/tgjit.1").read_text() == (root / "docs/tgjit.1").read_text()


def test_no_description_names_the_checkout_or_the_prefix(root, build, everything):
    descriptions = [*everything.rglob("*.cmake"), *everything.rglob("*.pc")]
    text = "".join(path.read_text() for path in descriptions)
    assert "tgjit::static" in text
    assert [path for path in (root / "include", root / "src", everything.parent) if str(path) in text] == []
    assert f"{build}/libtgjit" not in text


@pytest.mark.parametrize("language", ["C", "CXX"])
def test_cmake_package(consumer, everything, language):
    targets = ["tgjit", "shared", "static", *RUNTIME]
    consumer.check_cmake(
        targets, CMAKE_PREFIX_PATH=everything, LANGUAGE=language, COMPONENTS="compiler;command"
    )
    linked = {
        target: [name for name in needed_libraries(consumer.build / f"with_{target}") if "tgjit" in name]
        for target in targets
    }
    assert linked == {
        "tgjit": ["libtgjit.so.0"],
        "shared": ["libtgjit.so.0"],
        "static": [],
        "runtime": [],
        "runtime_shared": ["libtgjit_runtime.so.0"],
    }


def test_cmake_package_of_the_runtime_alone(consumer, everything, runtime_alone):
    consumer.export(everything / "bin/tgjit")
    consumer.check_cmake(RUNTIME, CMAKE_PREFIX_PATH=runtime_alone, COMPONENTS="runtime")
    for target in RUNTIME:
        assert "libLLVM" not in run("ldd", consumer.build / f"with_{target}")
    assert "LLVM_DIR" not in (consumer.build / "CMakeCache.txt").read_text()
    assert "has no component 'compiler'" in consumer.configure(COMPONENTS="compiler", fails=True)


def test_pkg_config(consumer, everything):
    consumer.run("cc", "-std=c99", "main.c", *pkg_config(everything, "tgjit"))
    consumer.check("./a.out", LD_LIBRARY_PATH=library_folder(everything))


def test_pkg_config_static(consumer, everything):
    flags = pkg_config(everything, "--static", "tgjit")
    consumer.run("cc", "main.c", "-Wl,--as-needed", "-l:libtgjit.a", *flags)
    assert "libtgjit.so.0" not in needed_libraries(consumer.folder / "a.out")
    consumer.check("./a.out", LD_LIBRARY_PATH=":".join(flag[2:] for flag in flags if flag.startswith("-L")))


def test_pkg_config_of_the_runtime_alone(consumer, everything, runtime_alone):
    consumer.export(everything / "bin/tgjit")
    command = ["cc", "-std=c99", "-DEXPORTED", "main.c", "model.o"]
    consumer.run(*command, *pkg_config(runtime_alone, "tgjit_runtime"))
    consumer.check("./a.out", LD_LIBRARY_PATH=library_folder(runtime_alone))

    flags = pkg_config(runtime_alone, "--static", "tgjit_runtime")
    if "-lgomp" in flags:  # LLVM's OpenMP has no static library
        consumer.run(*command, "-static", *flags)
        assert needed_libraries(consumer.folder / "a.out") == set()
        consumer.check("./a.out")
