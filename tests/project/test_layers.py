"""Holds every #include to the layers that docs/architecture.md lists."""

import os
import re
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
    "src/jit",
    "src/io",
    "src/onnx",
    "src/display",
    "src/engine",
]
INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]', re.MULTILINE)


def layer(path):
    return next((index for index, folder in enumerate(LAYERS) if path.is_relative_to(folder)), None)


def resolve(root, source, name):
    candidates = (
        Path(os.path.normpath(folder / name)) for folder in (source.parent, Path("include"), Path("src"))
    )
    return next((path for path in candidates if (root / path).is_file()), None)


def is_allowed(source, name, header):
    """`header` is the project's file that `name` stands for, if any."""
    if name.startswith("llvm"):
        return source.is_relative_to("src/jit/llvm")
    if header is None:
        return True
    if layer(source) is None:
        return not header.is_relative_to("src") and not source.is_relative_to("src")
    return layer(header) is not None and layer(header) <= layer(source)


def test_includes_follow_the_layers(root):
    sources = [
        path.relative_to(root)
        for top in ("include", "src", "tools", "examples")
        for path in (root / top).rglob("*.[ch]")
    ]
    includes = [(source, name) for source in sources for name in INCLUDE.findall((root / source).read_text())]
    assert len(includes) > len(sources) > 0
    assert [
        f"{source}: {name}"
        for source, name in includes
        if not is_allowed(source, name, resolve(root, source, name))
    ] == []


def test_every_source_folder_has_a_layer(root):
    assert {f"src/{path.name}" for path in (root / "src").iterdir() if not path.name.startswith(".")} <= set(
        LAYERS
    )


@pytest.mark.parametrize(
    ("source", "name", "header"),
    [
        ("src/runtime/plan.c", "ops/graph.h", "src/ops/graph.h"),
        ("src/jit/fusion/group.c", "llvm-c/Core.h", None),
        ("include/tgjit/core.h", "base/error.h", "src/base/error.h"),
        ("tools/cli/main.c", "../../src/base/error.h", "src/base/error.h"),
    ],
)
def test_the_rule_refuses(source, name, header):
    assert not is_allowed(PurePath(source), name, header and PurePath(header))
