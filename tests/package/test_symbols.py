"""Holds the names that each library exports to the lists in symbols/."""

import re
from pathlib import Path

import pytest

from outside import run


@pytest.mark.parametrize("library", ["libtgjit", "libtgjit_runtime"])
@pytest.mark.parametrize(("suffix", "table"), [(".so", "--dynamic"), (".a", "--extern-only")])
def test_exports_are_the_listed_ones(build, tmp_path, library, suffix, table):
    listing = run("nm", table, "--defined-only", build / f"{library}{suffix}")
    exported = set(re.findall(r"^[0-9a-f]+ \w (\S+)$", listing, re.MULTILINE))
    assert [name for name in exported if not name.startswith("tg_")] == []

    kept, present = Path(__file__).parent / f"symbols/{library}.txt", tmp_path / "symbols.txt"
    listed = set(kept.read_text().split())
    present.write_text("".join(f"{name}\n" for name in sorted(exported)))
    assert (sorted(exported - listed), sorted(listed - exported)) == ([], []), (
        "These names are (new, gone). One that has been released must stay. "
        f"To accept the change: cp {present} {kept}"
    )
