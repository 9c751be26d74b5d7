"""The examples that need no download."""

import json
import re
import struct
import subprocess
import sys

import numpy as np
import onnx

from onnx_peer import text_model


def test_dynamic_batch_answers_at_each_size(build):
    printed = subprocess.check_output([build / "examples/dynamic_batch"], text=True, timeout=120)
    sizes = re.findall(r"batch +(\d+):.*y is \[ *(\d+), 10\].*p = ([\d.]+)", printed)
    assert len(sizes) == 6
    assert all(batch == rows and 0.1 <= float(best) <= 1 for batch, rows, best in sizes)
    assert printed.endswith("compilations: 1\n")


def write_noisy_patterns(folder, prefix, count, random):
    """Ten fixed patterns under noise stand in for the digits, in MNIST's format."""
    patterns = np.random.default_rng(0).integers(0, 2, (10, 9, 8)) * 150
    labels = random.integers(0, 10, count, np.uint8)
    images = (patterns[labels] + random.integers(0, 100, (count, 9, 8))).astype(np.uint8)
    (folder / f"{prefix}-images-idx3-ubyte").write_bytes(
        struct.pack(">4I", 0x803, *images.shape) + images.tobytes()
    )
    (folder / f"{prefix}-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, count) + labels.tobytes())


def test_train_digits_learns_with_one_compilation(build, tmp_path):
    random = np.random.default_rng(1)
    write_noisy_patterns(tmp_path, "train", 700, random)
    write_noisy_patterns(tmp_path, "t10k", 100, random)
    printed = subprocess.check_output(
        [build / "examples/train_digits", tmp_path, "5"], text=True, timeout=120
    )
    accuracies = re.findall(r"epoch .* held out ([\d.]+)%", printed)
    assert "the last of 60" in printed
    assert len(accuracies) == 5
    assert float(accuracies[-1]) >= 97
    assert printed.endswith("compilations of the step: 1\n")


def test_train_digits_names_a_file_that_is_cut_short(build, tmp_path):
    (tmp_path / "train-images-idx3-ubyte").write_bytes(struct.pack(">4I", 0x803, 2, 8, 8))
    done = subprocess.run(
        [build / "examples/train_digits", tmp_path], text=True, capture_output=True, timeout=120
    )
    assert done.returncode == 1
    assert "train-images-idx3-ubyte is cut short" in done.stderr


def test_generate_writes_on_a_stream(build, tmp_path):
    # The next token is the sum of all so far, modulo 7. Token 2 ends the text.
    model = """(int64[b, n] input_ids, int64[b, t] attention_mask, int64[b, p] past) => (logits, present)
        <int64 one = {1}, int64 seven = {7}, float[2] levels = {0, 1}> {
        present = Concat<axis = 1>(past, input_ids) seen = Mul(present, attention_mask)
        sums = CumSum(seen, one) next = Mod(sums, seven) logits = OneHot(next, seven, levels) }"""
    onnx.save(text_model(model), tmp_path / "model.onnx")
    vocabulary = {"a": 0, "Ġ": 1, "<end>": 2, "b": 3, "Ġb": 4, "Ã©": 5, "Ċ": 6}
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": {"vocab": vocabulary}}))
    command = [build / "examples/generate", tmp_path]
    assert subprocess.check_output([*command, "ab", "4"], timeout=120).decode() == "abb\néb\n"
    assert subprocess.check_output([*command, "a b"], timeout=120).decode() == "a b b \n"


def run_example(root, name, *arguments):
    command = [sys.executable, root / f"examples/{name}.py", *arguments]
    printed = subprocess.check_output(command, text=True, timeout=120)
    assert printed.endswith("compilations: 1\n")
    return printed


def test_kmeans_finds_the_clusters(root):
    left = re.findall(r"([\d.]+)% of the variance", run_example(root, "kmeans"))
    assert len(left) == 3
    assert max(map(float, left)) < 30


def test_spectrogram_finds_the_tones(root):
    found = re.findall(r"at (\d+) Hz: .* band at (\d+) Hz", run_example(root, "spectrogram"))
    assert len(found) == 3
    assert all(abs(int(tone) - int(band)) <= 40 for tone, band in found)


def test_train_transformer_learns_to_count(root):
    first, *_, last = map(float, re.findall(r"loss ([\d.]+)", run_example(root, "train_transformer", "200")))
    assert (first > 4, last < 0.3) == (True, True)
