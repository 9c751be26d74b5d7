"""tgjit cache."""

import re

import pytest

import models


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("TGJIT_CACHE_DIR", str(tmp_path / "kept"))
    monkeypatch.delenv("TGJIT_CACHE_MB", raising=False)
    return tmp_path / "kept"


def info(command):
    return dict(re.findall(r"(\w+): +(.*)", command("cache", "info")))


def test_it_counts_and_clears_only_kernels(command, save, folder):
    assert info(command) == {"folder": str(folder), "kernels": "0", "size": "0.0 MB", "limit": "128 MB"}
    assert "removed 0 kernels" in command("cache", "clear")
    assert not folder.exists()
    command("run", save(models.DOUBLE), "--dim", "batch=2")
    [entry] = folder.glob("*/*")
    entry.with_name("notes").write_text("mine")
    assert info(command)["kernels"] == "1"
    assert "removed 1 kernel " in command("cache", "clear")
    assert [path.name for path in folder.glob("*/*")] == ["notes"]


def test_it_says_when_there_is_no_cache(command, monkeypatch):
    monkeypatch.setenv("TGJIT_CACHE_MB", "0")
    assert "off" in info(command)["limit"]
    for name in ("TGJIT_CACHE_DIR", "XDG_CACHE_HOME", "HOME"):
        monkeypatch.delenv(name, raising=False)
    assert "there is no cache" in command("cache", "info")


def test_a_folder_that_is_a_file_is_named(command, folder):
    folder.write_text("")
    assert str(folder) in command("cache", "clear", status=1)


def test_usage(command):
    assert "TGJIT_CACHE_DIR" in command("cache", "--help")
    assert "info or clear" in command("cache", status=2)
    assert "got 'purge'" in command("cache", "purge", status=2)
    assert "unexpected argument 'all'" in command("cache", "clear", "all", status=2)
