"""Programs written against a release keep working: interface.txt has all that they may rely on."""

import runpy
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="module")
def tool(root):
    return SimpleNamespace(**runpy.run_path(root / "tools/record_interface.py"))


def test_nothing_recorded_has_changed(tool):
    assert tool.breaks(tool.recorded(), tool.present()) == []


def test_all_is_recorded(tool):
    assert tool.present() == tool.recorded(), "run python tools/record_interface.py"


@pytest.mark.parametrize(
    ("old", "new", "is_compatible"),
    [
        ("struct tg_o size_t size;", "struct tg_o size_t size; int more;", True),
        ("struct tg_o size_t size; int a;", "struct tg_o size_t size; int b; int a;", False),
        ("struct tg_array void *data;", "struct tg_array void *data; int more;", False),
        ("enum TG_A 1", "enum TG_A 10", False),
        ("function tg_f int (int)", "function tg_f int (int, int)", False),
        ("python f x", "python f x, *, y=1", True),
        ("python f x", "python f x, y", False),
        ("python f x=1", "python f x=10", False),
        ("python f x", "python g x", False),
    ],
)
def test_what_counts_as_a_break(tool, old, new, is_compatible):
    assert (not tool.breaks(tool.by_name([old]), tool.by_name([new]))) == is_compatible
