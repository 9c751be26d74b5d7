"""The REPL as a program: scripts, commands, its manual, and a real terminal."""

import os
import pty
import re
import select
import subprocess
import time

import pytest

MODEL = """
(float[batch, seq] x) => (float[batch, seq] y, float[batch, 1] total) {
  y = Relu(x)
  total = ReduceMax<axes = [1]>(x)
}
"""
SCRIPT = "# é\ndef f(x):\n    if x:\n        return [x,\n            2]\n\nprint(f(1))\n:simplify 2 + 3\n"


@pytest.fixture
def pipe(build, tmp_path):
    """Runs text as piped input, with errors and output in one stream."""

    def run(text, *arguments):
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.run(
            [build / "tgjit", *arguments], input=text, text=True, cwd=tmp_path, timeout=120, **streams
        )

    return run


@pytest.mark.parametrize(
    "text",
    [
        SCRIPT,
        SCRIPT.replace("\n", "\r\n"),
        SCRIPT.replace("\n", "\r"),
        "\ufeff" + SCRIPT,
        SCRIPT.replace("    ", "\t"),
        SCRIPT.replace("\n", " \t\n"),
        SCRIPT.replace("\n", "\n  ").replace("#", "  #"),
        SCRIPT.rstrip(),
    ],
)
def test_scripts_run_however_they_were_saved(command, tmp_path, text):
    (tmp_path / "a b.tg").write_bytes(text.encode())
    assert command("a b.tg") == command("-e", ":source a b.tg  # a comment") == "[1, 2]\n5\n"


@pytest.mark.parametrize(
    ("data", "cause"),
    [(SCRIPT.encode("utf-16"), "not UTF-8"), (b"if 1:\n\tpass\n        pass\n", "tabs and spaces")],
)
def test_unclear_scripts_are_refused(command, tmp_path, data, cause):
    (tmp_path / "a.tg").write_bytes(data)
    assert cause in command("a.tg", status=1)


def test_exit_statuses(command, pipe, tmp_path):
    (tmp_path / "a.tg").write_text("x = 1\ndef f(): return x + y\n")
    assert command("a.tg", "-e", "x + 1", "-e", ":quit", "-e", "3") == "2\n"
    assert command("a.tg", "-e", "f()", status=1).startswith("a.tg:2:21: error: 'y' is not defined")
    assert "cannot read 'b.tg'" in command("b.tg", status=1)
    assert "-e needs" in command("-e", status=2)
    assert "is a model" in command("m.onnx", status=2)
    assert pipe("exit(3)").returncode == 3
    done = pipe("1\n\nnope\n2\n")
    assert (done.returncode, done.stdout[:21]) == (1, "1\n<stdin>:3:1: error:")


def test_every_function_has_help(command):
    names = command("-e", ":help ops").split()
    assert {"softmax", "concatenate", "grad", "linspace"} < set(names)
    for name, text in zip(
        names,
        command("-e", "".join(f":help {name}\nprint('@@')\n" for name in names)).split("@@\n"),
        strict=False,
    ):
        assert re.match(r"\w+\(.*\)\n  \S|\w+: |  :", text), name


def test_commands_on_a_model(command, save):
    save(MODEL)
    listed = re.findall(r"^  :(\w+) \[EXPR, ", command("-e", ":help"), re.MULTILINE)
    assert len(listed) == 12
    shown = command("-e", 'm = load("model.onnx")\n' + "".join(f":{name} m\n" for name in listed))
    assert shown.startswith("m: model(x: f32[batch, seq]) -> y: f32[batch, seq], total: f32[batch, 1]   (new")
    assert "digraph" in shown
    assert "[1, 128]" in command("-e", 'm = load("model.onnx");\n:table m batch=1 seq=128')


def test_measurements(command):
    output = command(
        "-e",
        """
x = input([n, m]);
:time exp(x), x * 2 n=1,64 m=range(2, 4) seconds=0.002
:profile softmax(x) seconds=0.002
:check softmax(x) n=0,1,9
:check x + x, 2 * x x=ones(2, 3)
""",
    )
    assert len(re.findall(r"^n=\d+ m=\d( +[\d.]+ [um]?s #+){2} +[\d.]+$", output, re.MULTILINE)) == 4
    assert "n=64 m=64: " in output
    assert output.count("agrees with the reference") == 3
    assert output.endswith("n=2 m=3: they agree; the largest difference is 0\n")
    assert "n=5: " in command("-e", "x = input([n])\n:check x, x + 0.01", status=1)


def test_text_from_files_cannot_steer_the_terminal(command, tmp_path):
    (tmp_path / "a.tg").write_text('print("\x1b[2J"); {"\x9b": 1}; input([1], name="\x1b")(y=1)')
    assert command("a.tg", status=1).replace("\n", "").isprintable()
    assert command("-e", 'print("\x1b[2J")') == "\\x1b[2J\n"


def test_the_tour_and_the_man_page(command, root):
    assert "compilations: " in command(root / "examples/tour.tg")
    page = (root / "docs/tgjit.1").read_text()
    for name in re.findall(r"^  (:\w+|[a-z]+ {2})", command("--help") + command("-e", ":help"), re.MULTILINE):
        assert name.strip() in page


# ---- The terminal ----


class Terminal:
    """tgjit on a pseudo-terminal that controls it, so that Ctrl-C is a signal."""

    def __init__(self, program, folder, **environment):
        self.master, slave = pty.openpty()
        environment = {
            **os.environ,
            "TERM": "xterm",
            "NO_COLOR": "",
            "TGJIT_HISTORY": f"{folder}/history",
            **environment,
        }
        self.process = subprocess.Popen(
            ["setsid", "--ctty", "--wait", program],
            stdin=slave,
            stdout=slave,
            stderr=slave,
            cwd=folder,
            env=environment,
        )
        os.close(slave)
        self.unread = b""
        self.expect(">>> ")

    def expect(self, pattern):
        """Returns what came before the pattern."""
        deadline = time.monotonic() + 60
        while not (match := re.search(pattern.encode(), self.unread)):
            assert select.select([self.master], [], [], max(deadline - time.monotonic(), 0))[0], self.unread
            self.unread += os.read(self.master, 65536).replace(b"\r", b"")
        before, self.unread = self.unread[: match.start()], self.unread[match.end() :]
        return before.decode()

    def press(self, keys):
        os.write(self.master, keys.encode())

    def enter(self, keys):
        """Returns what the line printed."""
        self.press(keys + "\r")
        return self.expect(r"(?<=\n)(>>>|\.\.\.) $").split("\n", 1)[1]

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self.master)


@pytest.fixture
def open_terminal(build, tmp_path):
    opened = []

    def start(**environment):
        opened.append(Terminal(build / "tgjit", tmp_path, **environment))
        return opened[-1]

    yield start
    for terminal in opened:
        terminal.close()


def test_completion(open_terminal, tmp_path):
    (tmp_path / "scripts").mkdir()
    (tmp_path / "scripts/answer.tg").write_text("42")
    terminal = open_terminal()
    terminal.enter("elephant = ones(2, 3)")
    assert terminal.enter("eleph\t.sha\t") == "(2, 3)\n"
    assert terminal.enter(":sou\t scr\tans\t") == "42\n"
    assert terminal.enter('"scripts/a\t"') == '"scripts/answer.tg"\n'
    terminal.press("log_s\t")
    terminal.expect("log_softmax  log_sum_exp")


def test_history_lasts(open_terminal):
    first = open_terminal()
    first.enter("6 * 7")
    assert first.enter("\x1b[A + 1") == "43\n"
    first.press("\x04")
    assert first.process.wait(60) == 0
    assert open_terminal().enter("\x1b[A\x1b[A") == "42\n"


def test_ctrl_c_keeps_the_state(open_terminal):
    terminal = open_terminal(NO_COLOR="1")
    terminal.enter("n = 0; x = input([k, k])")
    terminal.enter("for i in range(3):")
    terminal.press("    n = 99")
    terminal.expect("99")
    time.sleep(0.3)  # until the editor waits for a key again
    terminal.press("\x03")
    terminal.expect(">>> ")
    assert terminal.enter("n") == "0\n"
    for line in ("print(6 * 7)\nwhile True: n = 1\n", "print(6 * 7)\n:time x @ x k=300 seconds=100"):
        terminal.enter("if True:")
        for part in line.splitlines():
            terminal.enter("\t" + part)
        terminal.press("\r")
        terminal.expect("42\n")
        time.sleep(0.3)
        terminal.press("\x03")
        terminal.expect(r"(?s)error: interrupted.*>>> ")
    assert terminal.enter("n, ones(2) * 2") == "(1, [2. 2.])\n"


def test_errors_are_coloured_and_lose_nothing(open_terminal):
    terminal = open_terminal()
    terminal.enter("a = 1")
    assert "\x1b[1;31merror:" in terminal.enter("a = input([n]) @ None")
    assert terminal.enter(":vars") == "a: 1\n"
    assert "\x1b" not in open_terminal(NO_COLOR="1").enter("b")


def test_the_manuals_transcripts(open_terminal, root):
    """<...> stands for what varies, such as a time. Each block goes on where the last left off."""
    terminal = open_terminal(NO_COLOR="1")
    blocks = re.findall(
        r"^```text\n(>>> .*?)^```", (root / "docs/repl.md").read_text(), re.MULTILINE | re.DOTALL
    )
    assert len(blocks) > 5
    for line, expected in re.findall(
        r"^(?:>>>|\.\.\.) ?(.*)\n((?:(?!>>>|\.\.\.).*\n)*)", "".join(blocks), re.MULTILINE
    ):
        printed = re.sub(r" +$", "", terminal.enter(line), flags=re.MULTILINE)
        assert re.fullmatch(
            ".*".join(map(re.escape, re.split(r" *<[a-z ]+> *", expected))), printed, re.DOTALL
        ), (line, printed)
