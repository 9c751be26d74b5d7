"""Holds every #include to the layers that docs/architecture.md lists, and allows no cycle within one."""

import graphlib
import os
import re
from collections import defaultdict
from pathlib import Path, PurePath

import pytest

# Each may include itself and those before it.
LAYERS = [
    "include",
    "src/base",
    "src/symbolic",
    "src/shape",
    "src/runtime",
    "src/ops",
    "src/context",
    "src/composite",
    "src/control",
    "src/gradient",
    "src/jit",
    "src/io",
    "src/onnx",
    "src/display",
    "src/engine",
]
# What each part of src/jit may include of the others.
PORTABLE = {"ir", "rewrite", "fusion"}
COMPILER = {
    "ir": set(),
    "rewrite": set(),
    "fusion": set(),
    "backend": PORTABLE,
    "emit": PORTABLE | {"backend"},
    "cache": {"ir"},
    "plan": PORTABLE | {"backend"},
    "cpu": PORTABLE | {"backend", "emit", "cache"},
    "opencl": PORTABLE | {"backend", "emit"},
    "devices": {"backend", "cpu", "opencl"},
    "compile": PORTABLE | {"backend", "cache", "plan", "devices"},
}
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def layer(path):
    return next((index for index, folder in enumerate(LAYERS) if path.is_relative_to(folder)), None)


def units(path):
    """Its folders, and last the module that a header makes with its source."""
    return path.with_suffix("").parts


def resolve(root, source, name):
    candidates = (
        Path(os.path.normpath(folder / name)) for folder in (source.parent, Path("include"), Path("src"))
    )
    return next((path for path in candidates if (root / path).is_file()), None)


def is_allowed(source, name, header):
    """`header` is the project's file that `name` stands for, if any."""
    if name.startswith("llvm"):
        return source.is_relative_to("src/jit/cpu/llvm")
    if header is None:
        return True
    if layer(source) is None:
        return not header.is_relative_to("src") and not source.is_relative_to("src")
    if source.is_relative_to("src/jit") and header.is_relative_to("src/jit"):
        user, used = units(source)[2], units(header)[2]
        return used == user or used in COMPILER[user]
    return layer(header) is not None and layer(header) <= layer(source)


def find_cycle(edges):
    """Among the subfolders and modules of a folder. Sources that lie side by side may call each other."""
    uses = defaultdict(set)
    for source, header in edges:
        depth = len(PurePath(os.path.commonpath([source, header])).parts) + 1
        user, used = ("/".join(units(path)[:depth]) for path in (source, header))
        if user != used and (source.suffix == ".h" or source.parent != header.parent):
            uses[user].add(used)
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        return error.args[1]
    return None


@pytest.fixture
def includes(root):
    found = [
        (source, name, resolve(root, source, name))
        for top in ("include", "src", "tools", "examples")
        for source in (path.relative_to(root) for path in (root / top).rglob("*.[ch]"))
        for name in INCLUDE.findall((root / source).read_text())
    ]
    assert found
    return found


def test_includes_follow_the_layers(includes):
    assert [
        f"{source}: {name}" for source, name, header in includes if not is_allowed(source, name, header)
    ] == []


def test_the_library_has_no_cycle(includes):
    edges = [(source, header) for source, _, header in includes if header and source.is_relative_to("src")]
    assert find_cycle(edges) is None


def test_every_source_folder_has_a_layer(root):
    assert {f"src/{path.name}" for path in (root / "src").glob("[!.]*")} <= set(LAYERS)
    assert {path.stem for path in (root / "src/jit").glob("[!.]*")} == set(COMPILER)


@pytest.mark.parametrize(
    ("source", "name", "header"),
    [
        ("src/runtime/plan.c", "ops/graph.h", "src/ops/graph.h"),
        ("src/jit/fusion/group.c", "llvm-c/Core.h", None),
        ("src/jit/fusion/group.c", "jit/cpu/target.h", "src/jit/cpu/target.h"),
        ("src/jit/rewrite/hoist.c", "jit/compile.h", "src/jit/compile.h"),
        ("include/tgjit/core.h", "base/error.h", "src/base/error.h"),
        ("tools/cli/main.c", "../../src/base/error.h", "src/base/error.h"),
    ],
)
def test_the_rule_refuses(source, name, header):
    assert not is_allowed(PurePath(source), name, header and PurePath(header))


def test_a_cycle_through_a_subfolder_is_found():
    edges = [("src/ops/graph.c", "src/ops/fold/fold.h"), ("src/ops/fold/movement.c", "src/ops/graph.h")]
    assert set(find_cycle([map(PurePath, edge) for edge in edges])) == {"src/ops/graph", "src/ops/fold"}
