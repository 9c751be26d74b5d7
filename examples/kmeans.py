"""Lloyd's k-means as one compiled loop, for any number of points, features and clusters."""

from typing import Any

import numpy as np

import tgjit
from tgjit import array_api as xp

Array = Any


def nearest(point: Array, centres: Array) -> Array:
    """The point's own square is part of every distance, so it is left out."""
    return xp.argmin(xp.sum(centres**2, axis=-1) - 2 * (centres @ point))


@tgjit.jit
def kmeans(
    points: Array, centres: Array, tolerance: float = 1e-4, most_rounds: int = 20
) -> tuple[Array, Array]:
    """The centres, once none moves further than the tolerance, and each point's cluster."""
    assign = tgjit.vmap(nearest, in_axes=(0, None))

    def improve(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        centres, _, rounds = state
        labels = assign(points, centres)
        sums = xp.zeros_like(centres).at[labels].add(points)
        counts = xp.zeros_like(centres[:, :1]).at[labels].add(1)
        moved = xp.where(counts > 0, sums / counts, centres)
        return moved, xp.max(xp.abs(moved - centres)), rounds + 1

    def is_moving(state: tuple[Array, Array, Array]) -> Array:
        _, shift, rounds = state
        return (shift > tolerance) & (rounds < most_rounds)

    centres, _, _ = tgjit.while_loop(is_moving, improve, (centres, xp.inf, 0))
    return centres, assign(points, centres)


def blobs(count: int, features: int, clusters: int, random: np.random.Generator) -> Array:
    means = random.uniform(-10, 10, (clusters, features))
    return (means[random.integers(clusters, size=count)] + random.normal(size=(count, features))).astype(
        np.float32
    )


def main() -> None:
    random = np.random.default_rng(0)
    for count, features, clusters in (1000, 2, 3), (20_000, 16, 10), (5000, 50, 32):
        points = blobs(count, features, clusters, random)
        centres, labels = kmeans(points, points[:clusters])
        spread = ((points - centres[labels]) ** 2).mean() / points.var(axis=0).mean()
        print(f"{count} by {features}: {clusters} clusters leave {spread:.1%} of the variance")
    print("compilations:", kmeans.stats()["compilations"])


if __name__ == "__main__":
    main()
