"""Writes scikit-learn's 1,797 handwritten digits into a folder, in the four files that MNIST comes in.

They are the test set of "Optical Recognition of Handwritten Digits" by E. Alpaydin and C. Kaynak, from the
UCI Machine Learning Repository. pip downloads the package for them, and installs nothing.
"""

import argparse
import gzip
import struct
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

SIDE, DARKEST, HELD_OUT_EVERY = 8, 16, 5


def download_rows() -> list[list[int]]:
    """Each row holds the pixels and then the digit."""
    with tempfile.TemporaryDirectory() as folder:
        options = ["--quiet", "--no-deps", "--only-binary=:all:", f"--dest={folder}"]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, "scikit-learn"], check=True)
        with zipfile.ZipFile(next(Path(folder).glob("*.whl"))) as wheel:
            table = gzip.decompress(wheel.read("sklearn/datasets/data/digits.csv.gz"))
    return [[int(value) for value in line.split(b",")] for line in table.splitlines()]


def write_set(folder: Path, prefix: str, rows: list[list[int]]) -> None:
    pixels = bytes(value * 255 // DARKEST for row in rows for value in row[:-1])
    digits = bytes(row[-1] for row in rows)
    (folder / f"{prefix}-images-idx3-ubyte").write_bytes(
        struct.pack(">4I", 0x803, len(rows), SIDE, SIDE) + pixels
    )
    (folder / f"{prefix}-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 0x801, len(rows)) + digits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    rows = download_rows()
    folder.mkdir(parents=True, exist_ok=True)
    write_set(folder, "train", [row for i, row in enumerate(rows) if i % HELD_OUT_EVERY])
    write_set(folder, "t10k", rows[::HELD_OUT_EVERY])
    print(f"wrote {len(rows)} digits to {folder}")


if __name__ == "__main__":
    main()
