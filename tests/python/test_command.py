"""The tgjit command."""

import json
import re

import numpy as np
import pytest

import models

BRIEFLY = ("--seconds", "0.01")
AWKWARD = 'a"\\\x1b[2J\n\x9b\u202eé'


def is_plain_text(text):
    return text.replace("\n", "").isprintable()


def test_help_and_version(command):
    assert re.fullmatch(r"tgjit \d+\.\d+\.\d+\n", command("--version"))
    assert all(name in command("--help") for name in ("run", "bench", "profile"))
    assert "--output-dir" in command("run", "--help")
    assert "--output-dir" not in command("bench", "-h")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("walk", "unknown command 'walk'"),
        ("run", "needs a model"),
        ("run a b", "unexpected argument 'b'"),
        ("run a --steps", "does not take '--steps'"),
        ("run a -xy", "does not take '-xy'"),
        ("run a --dim", "--dim needs a value"),
        ("run a --output-dir=", "--output-dir needs DIR"),
        ("run a --dim batch", "NAME=SIZE"),
        ("run a --dim =3", "NAME=SIZE"),
        ("run a --dim batch=-1", "got '-1'"),
        ("run a --dim batch=1.5", "got '1.5'"),
        ("run a --dim batch=99999999999999999999", "expected a size"),
        ("run a --dim batch=1,2", "one size"),
        ("bench a --dim batch=1,", "got ''"),
        ("bench a --dim n=1 --dim n=2", "twice"),
        ("bench a --threads 0", "--threads"),
        ("bench a --seconds nan", "--seconds"),
    ],
)
def test_bad_usage(command, line, cause):
    assert cause in command(*line.split(), status=2)


@pytest.fixture
def pair(save, tmp_path):
    np.save(tmp_path / "a.npy", np.array([1, 2], np.float32))
    np.save(tmp_path / "b=1.npy", np.array([3, 4], np.float32))
    np.save(tmp_path / "long.npy", np.ones(3, np.float32))
    np.save(tmp_path / "wide.npy", np.ones(2, np.float64))
    return save(models.PAIR)


def test_run_reads_shows_and_writes(command, pair, tmp_path):
    printed = command(
        "run", "--input", "b=b=1.npy", pair, "--input=a=a.npy", "--output-dir", "new/out/", "--threads=2"
    )
    assert printed == "sum: f32[2] = 4 6 -> new/out/sum.npy\nproduct: f32[2] = 3 8 -> new/out/product.npy\n"
    assert np.load(tmp_path / "new/out/product.npy").tolist() == [3, 8]


def test_the_only_input_needs_no_name(command, pair, save):
    assert command("run", save(models.identity("float32", ["n"])), "--input", "a.npy") == "y: f32[2] = 1 2\n"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("--input a=a.npy", "missing input 'b'"),
        ("--input c=a.npy", "names no input; the model's inputs are: a, b"),
        ("--input a=absent.npy", "absent.npy: cannot open"),
        ("--input a=model.onnx", "not an .npy file"),
        ("--input a=a.npy --input b=wide.npy", "f64"),
        ("--input a=a.npy --input b=long.npy", "3"),
        ("--input a=a.npy --dim n=5", "5"),
        ("--dim batch=1", "names no symbol; the model's symbols are: n"),
        ("", "give sizes with --dim"),
        ("--dim n=1 --output-dir a.npy/out", "Not a directory"),
    ],
)
def test_failures(command, pair, line, cause):
    assert cause in command("run", pair, *line.split(), status=1)


def test_an_absent_model(command):
    assert "absent.onnx" in command("bench", "absent.onnx", status=1)


@pytest.mark.parametrize("dtype", models.DTYPES)
def test_generates_every_dtype(command, save, tmp_path, dtype):
    printed = command("run", save(models.identity(dtype, ["n"])), "--dim", "n=500", "--output-dir", ".")
    y = np.load(tmp_path / "y.npy").view(dtype).astype(float)
    assert y.shape == (500,)
    assert (y.min() >= -1 and y.max() < 1 and y.std() > 0.4) if "float" in dtype else (y == 1).all()
    shown = printed.splitlines()[-1].split(" = ")[1].replace("true", "1").split()[:6]
    np.testing.assert_allclose(list(map(float, shown)), y[:6], rtol=1e-2)


def test_files_size_what_is_generated(command, save, tmp_path):
    path = save("(float[n] x, int64[n, m] at) => (float[n, m] y) { y = Gather(x, at) }")
    np.save(tmp_path / "x.npy", np.array([5, 7], np.float32))
    assert command("run", path, "--input", "x=x.npy", "--dim", "m=1").endswith("y: f32[2, 1] = 7 7\n")


def test_output_names_stay_inside_the_folder_and_apart(command, save, tmp_path):
    names = [
        "../up",
        str(tmp_path / "absolute"),
        "a/b",
        "a:b",
        "a b",
        "a_b",
        "a_b-2",
        "..",
        "-rf",
        "é",
        "n" * 300,
        "n" * 301,
        AWKWARD,
    ]
    path = save(models.identity("float32", [1], names))
    for _ in range(2):  # the second run replaces the first one's files
        printed = command("run", path, "--output-dir", "out")
    assert is_plain_text(printed)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["model.onnx", "out"]
    files = dict(zip(names, re.findall(r" -> out/(.*)", printed), strict=True))
    assert sorted(files.values()) == sorted(file.name for file in (tmp_path / "out").iterdir())
    assert all(files[name] == f"{name}.npy" for name in ("a_b", "a_b-2", "é"))
    assert all(file.isprintable() and file[0] not in ".-" for file in files.values())


def test_an_output_does_not_write_through_a_link(command, save, tmp_path):
    (tmp_path / "precious").write_text("kept")
    (tmp_path / "y.npy").symlink_to("precious")
    command("run", save(models.DOUBLE), "--dim", "batch=1", "--output-dir", ".")
    assert (tmp_path / "precious").read_text() == "kept"


def test_bench_covers_each_combination_on_one_compilation(command, save):
    path = save(models.LOOKUP)
    report = json.loads(command("bench", path, "--dim", "n=2,9", "--dim", "m = 0, 64", "--json", *BRIEFLY))
    assert [case["dims"] for case in report["cases"]] == [{"n": n, "m": m} for n in (2, 9) for m in (0, 64)]
    assert all(
        0 < case["median_seconds"] <= case["p99_seconds"] and case["runs"] >= 5 for case in report["cases"]
    )
    assert report["stats"]["compilations"] == 1
    table = command("bench", path, "--dim", "n=2,9,m=3", *BRIEFLY).splitlines()
    assert [line.split()[:2] for line in table[:3]] == [["sizes", "median"], ["n=2", "m=3"], ["n=9", "m=3"]]


def test_profile_accounts_for_every_step(command, save):
    line = ("profile", save(models.DENSE), "--dim", "batch=100", *BRIEFLY)
    report = json.loads(command(*line, "--json"))
    kernels = report["cases"][0]["kernels"]
    assert sum(kernel["steps"] for kernel in kernels) == report["stats"]["steps"]
    assert sum(kernel["share"] for kernel in kernels) == pytest.approx(1, 1e-4)
    assert kernels == sorted(kernels, key=lambda kernel: -kernel["seconds"])
    assert (
        sum(kernel["gflop_per_second"] * kernel["seconds"] * 1e9 for kernel in kernels)
        > 0.99 * 4 * 100 * 64 * 64
    )
    assert {"first", "second", "share"} <= {name for kernel in kernels for name in kernel["layers"]}
    assert "contraction" in command(*line)
    steps = json.loads(command(*line, "--steps", "--json"))["cases"][0]["steps"]
    assert len(steps) == report["stats"]["steps"]
    assert "first" in steps[0]["layers"] and "share" in steps[-1]["layers"]


def test_layer_names_stay_text(command, tmp_path):
    model = models.parse(models.DOUBLE)
    model.graph.node[0].name = AWKWARD
    line = ("profile", "model.onnx", "--dim", "batch=1", *BRIEFLY)
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    table, report = command(*line), command(*line, "--json")
    assert is_plain_text(table + report) and "\\x1b[2J\\x0a" in table and "é" in table
    assert json.loads(report)["cases"][0]["kernels"][0]["layers"] == [AWKWARD]
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString().replace("é".encode(), b"\xff\xfe"))
    assert json.loads(command(*line, "--json"))["cases"][0]["kernels"][0]["layers"][0].endswith("\\xff\\xfe")


def test_errors_stay_text(command, save):
    model = models.parse(models.DOUBLE)
    model.graph.node[0].op_type = AWKWARD
    message = command("run", save(model), status=1)
    assert is_plain_text(message) and message.count("\n") == 1
