"""The command's line of progress."""

import contextlib
import fcntl
import json
import os
import pty
import re
import struct
import subprocess
import termios

import onnx
import pytest

from onnx_peer import Input, node_model

ERASE = "\r\x1b[K"
LONG = ["bench", "model.onnx", "--dim", "n=3", "--seconds", "1.5", "--json"]


@pytest.fixture
def on_terminal(build, tmp_path):
    """Gives what a command has written to its standard output, and to the terminal that is its stderr."""
    onnx.save(node_model("Exp", [Input("n", 1 << 16)]), tmp_path / "model.onnx")

    def run(arguments, columns=80, term="xterm"):
        master, slave = pty.openpty()
        fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        options = {"cwd": tmp_path, "env": {**os.environ, "TERM": term}, "check": True}
        done = subprocess.run([build / "tgjit", *arguments], stdout=subprocess.PIPE, stderr=slave, **options)
        os.close(slave)
        shown = b""
        with contextlib.suppress(OSError):
            while more := os.read(master, 4096):
                shown += more
        os.close(master)
        return done.stdout, shown.decode()

    return run


def test_long_work_shows_a_line_and_erases_it(on_terminal):
    output, shown = on_terminal(LONG)
    assert json.loads(output)["cases"][0]["dims"] == {"n": 3}
    assert re.search(r"\[0:01\] timing 1 of 1: n ?= ?3", shown)
    assert shown.endswith(ERASE)
    assert "\n" not in shown


def test_the_line_fits_the_terminal(on_terminal):
    _, shown = on_terminal(LONG, columns=12)
    assert max(map(len, shown.split(ERASE))) == 11


def test_a_dumb_terminal_and_a_pipe_get_none(on_terminal, build, tmp_path):
    assert on_terminal(LONG, term="dumb")[1] == ""
    assert (
        subprocess.run([build / "tgjit", *LONG], cwd=tmp_path, capture_output=True, check=True).stderr == b""
    )
