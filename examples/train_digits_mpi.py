"""Trains a small convolutional network on handwritten digits, with each batch shared among MPI's ranks.

    python3 examples/fetch_digits.py digits
    mpirun -n 2 python3 examples/train_digits_mpi.py digits run.safetensors

It saves the checkpoint after each epoch, and resumes from it on any number of ranks. The shares are uneven on
purpose: the weights still come out as those of one process.
"""

import argparse
import math
from pathlib import Path

import numpy as np

import tgjit

BATCH, CLASSES = 64, 10


def read_idx(path: Path, rank: int) -> np.ndarray:
    sizes = np.fromfile(path, ">u4", 1 + rank)[1:]
    return np.fromfile(path, np.uint8, offset=4 + 4 * rank).reshape(sizes)


def read_digits(folder: Path, name: str) -> tuple[np.ndarray, np.ndarray]:
    images, labels = folder / f"{name}-images-idx3-ubyte", folder / f"{name}-labels-idx1-ubyte"
    return read_idx(images, 3), read_idx(labels, 1)


def network(images: tgjit.Tensor, pixels: int) -> tgjit.Tensor:
    filters = tgjit.variable(tgjit.randn((16, 1, 3, 3)) / 3, "filters")
    weights = tgjit.variable(tgjit.randn((CLASSES, 16 * pixels)) / math.sqrt(16 * pixels), "weights")
    bias = tgjit.variable(tgjit.zeros(CLASSES), "bias")
    features = tgjit.gelu(tgjit.conv(images[:, None] / 255, filters, before=1, after=1))
    return tgjit.linear(tgjit.flatten(features, first=1, last=-1), weights, bias)


def own_share(batch: np.ndarray, ranks: tgjit.Ranks) -> np.ndarray:
    """Later ranks get more."""
    first, end = (len(batch) * edge**2 // ranks.count**2 for edge in (ranks.rank, ranks.rank + 1))
    return batch[first:end]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("checkpoint", type=Path)
    parser.add_argument("--epochs", type=int, default=20)
    arguments = parser.parse_args()

    ranks = tgjit.Ranks()
    with ranks.together():
        (x, y), (held_x, held_y) = (read_digits(arguments.folder, name) for name in ("train", "t10k"))
    images, labels = (
        tgjit.input("images", ("batch", *x.shape[1:]), "uint8"),
        tgjit.input("labels", "batch", "uint8"),
    )
    logits = network(images, x[0].size)
    optimizer = tgjit.SGD(tgjit.variables_of(logits), 0.05, momentum=0.9, max_norm=1.0, ranks=ranks)
    loss = tgjit.cross_entropy(logits, labels, label_smoothing=0.1)
    step = tgjit.compile([images, labels], optimizer.minimize(loss))
    count_right = tgjit.compile([images, labels], ranks.sum((logits.argmax(axis=1) == labels).sum()))

    epochs_done = tgjit.variable(0, "epochs_done")
    state = [*optimizer.variables, epochs_done]
    if ranks.sum(ranks.rank == 0 and arguments.checkpoint.exists()).item():
        ranks.load_checkpoint(arguments.checkpoint, state)

    for epoch in range(int(epochs_done), arguments.epochs):
        order = np.random.default_rng(epoch).permutation(len(y))
        shares = (own_share(order[first : first + BATCH], ranks) for first in range(0, len(y), BATCH))
        mean_loss = np.mean([step(x[rows], y[rows]) for rows in shares])
        right = count_right(own_share(held_x, ranks), own_share(held_y, ranks))
        epochs_done.write(epoch + 1)
        ranks.save_checkpoint(arguments.checkpoint, state)
        if ranks.rank == 0:
            print(
                f"epoch {epoch + 1:2}  loss {mean_loss:.4f}  held out {right / len(held_y):.2%}", flush=True
            )


if __name__ == "__main__":
    main()
