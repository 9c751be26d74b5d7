"""Trains a small transformer to continue counting, on batches whose size and length change at every step.

The model is a function of a tree of arrays, and so is Adam. The whole step is compiled once.
"""

import sys
from typing import Any

import numpy as np

import tgjit
from tgjit import array_api as xp

Array = Tree = Any
TOKENS, WIDTH, HEADS, LAYERS, LONGEST = 64, 64, 4, 2, 64


def initial_parameters(random: np.random.Generator) -> Tree:
    def matrix(rows: int, columns: int) -> Array:
        return (random.standard_normal((rows, columns)) / np.sqrt(rows)).astype(np.float32)

    def block() -> Tree:
        return {
            "attention_scale": np.ones(WIDTH, np.float32),
            "qkv": matrix(WIDTH, 3 * WIDTH),
            "out": matrix(WIDTH, WIDTH),
            "mlp_scale": np.ones(WIDTH, np.float32),
            "up": matrix(WIDTH, 4 * WIDTH),
            "down": matrix(4 * WIDTH, WIDTH),
        }

    return {
        "tokens": matrix(TOKENS, WIDTH),
        "positions": matrix(LONGEST, WIDTH),
        "blocks": [block() for _ in range(LAYERS)],
        "head": matrix(WIDTH, TOKENS),
    }


def normalize(x: Array, scale: Array) -> Array:
    return x * scale / xp.sqrt(xp.mean(x * x, axis=-1, keepdims=True) + 1e-6)


def attend(block: Tree, x: Array) -> Array:
    """For one sequence, [length, width]."""
    length, depth = x.shape[0], WIDTH // HEADS
    q, k, v = (x @ block["qkv"]).reshape(length, 3, HEADS, depth).transpose(1, 2, 0, 3)
    is_seen = xp.arange(length)[:, None] >= xp.arange(length)
    weights = tgjit.softmax(xp.where(is_seen, q @ k.mT / depth**0.5, -xp.inf), axis=-1)
    return (weights @ v).transpose(1, 0, 2).reshape(length, WIDTH) @ block["out"]


def logits_of(parameters: Tree, tokens: Array) -> Array:
    x = parameters["tokens"][tokens] + parameters["positions"][: tokens.shape[0]]
    for block in parameters["blocks"]:
        x = x + attend(block, normalize(x, block["attention_scale"]))
        x = x + tgjit.relu(normalize(x, block["mlp_scale"]) @ block["up"]) @ block["down"]
    return x @ parameters["head"]


def loss_of(parameters: Tree, batch: Array) -> Array:
    logits = tgjit.vmap(logits_of, in_axes=(None, 0))(parameters, batch[:, :-1])
    return -xp.mean(xp.take_along_axis(tgjit.log_softmax(logits, axis=-1), batch[:, 1:, None], axis=-1))


@tgjit.jit
def step(parameters: Tree, moments: Tree, batch: Array, count: int, rate: float) -> tuple[Tree, Tree, Array]:
    """One step of Adam; `count` numbers the steps from 1."""
    loss, gradients = tgjit.value_and_grad(loss_of)(parameters, batch)
    means = tgjit.tree_map(lambda m, g: 0.9 * m + 0.1 * g, moments[0], gradients)
    squares = tgjit.tree_map(lambda s, g: 0.999 * s + 0.001 * g * g, moments[1], gradients)

    def update(parameter: Array, mean: Array, square: Array) -> Array:
        return parameter - rate * mean / (1 - 0.9**count) / (xp.sqrt(square / (1 - 0.999**count)) + 1e-8)

    return tgjit.tree_map(update, parameters, means, squares), (means, squares), loss


def counting(random: np.random.Generator) -> Array:
    """Each row counts in steps of 1 to 4, which only its earlier tokens reveal."""
    rows, length = random.integers(8, 33), random.integers(16, LONGEST + 1)
    starts, strides = random.integers(TOKENS, size=(rows, 1)), random.integers(1, 5, size=(rows, 1))
    return (starts + strides * np.arange(length)) % TOKENS


def main(steps: int) -> None:
    random = np.random.default_rng(0)
    parameters = initial_parameters(random)
    moments = (tgjit.tree_map(np.zeros_like, parameters),) * 2
    for count in range(1, steps + 1):
        batch = counting(random)
        parameters, moments, loss = step(parameters, moments, batch, count, 5e-3 * (1 - count / steps))
        if count == 1 or count % 100 == 0:
            print(f"step {count:4}: a batch of {batch.shape[0]} by {batch.shape[1]}, loss {loss:.3f}")
    print("compilations:", step.stats()["compilations"])


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 600)
