"""Compares f32 training with PyTorch's in f64, in every combination of the loss's and the step's options.

Batches change in size. PyTorch takes accumulated batches as one large batch, which is what they should equal.
"""

import itertools
import sys
from typing import Any

import numpy as np
import torch
from torch.nn import functional

import tgjit

TOLERANCE = 2e-5  # of the largest element
FEATURES, CLASSES, UPDATES, IGNORED = 12, 5, 8, -100
METHODS = {"SGD": {"momentum": 0.9}, "Adam": {}, "AdamW": {"weight_decay": 0.1}}
random = np.random.default_rng(0)


def distance(ours: Any, theirs: torch.Tensor) -> float:
    expected = theirs.detach().numpy()
    return float(np.abs(np.asarray(ours) - expected).max() / np.abs(expected).max())


def draw_batch(targets: str) -> tuple[Any, Any]:
    rows = int(random.integers(2, 20))
    x = random.standard_normal((rows, FEATURES), np.float32)
    if targets == "probabilities":
        return x, random.dirichlet(np.ones(CLASSES), rows).astype(np.float32)
    labels = random.integers(CLASSES, size=rows)
    if targets == "ignoring":
        labels[1::3] = IGNORED
    return x, labels


def error_of(
    method: str, targets: str, smoothing: float, is_weighted: bool, max_norm: Any, calls: int
) -> float:
    starts = [random.standard_normal(shape, np.float32) for shape in ((CLASSES, FEATURES), CLASSES)]
    weights = random.uniform(0.2, 3, CLASSES) if is_weighted else None
    ours = [tgjit.variable(start) for start in starts]
    theirs = [torch.tensor(start, dtype=torch.float64, requires_grad=True) for start in starts]

    def groups(parameters: list[Any]) -> list[dict[str, Any]]:
        return [{"params": parameters[:1], "lr": 0.02}, {"params": parameters[1:], "weight_decay": 0.3}]

    x = tgjit.input("x", f"n, {FEATURES}")
    y = tgjit.input("y", f"n, {CLASSES}") if targets == "probabilities" else tgjit.input("y", "n", "i64")
    ignored = IGNORED if targets == "ignoring" else None
    loss = tgjit.cross_entropy(
        tgjit.linear(x, *ours), y, ignore_index=ignored, label_smoothing=smoothing, class_weights=weights
    )
    optimizer = getattr(tgjit, method)(
        groups(ours), 0.05, max_norm=max_norm, accumulate=calls, **METHODS[method]
    )
    step = tgjit.compile([x, y], optimizer.minimize(loss))
    peer = getattr(torch.optim, method)(groups(theirs), 0.05, **METHODS[method])
    schedule = torch.optim.lr_scheduler.ExponentialLR(peer, 0.9)
    errors = []
    for done in range(1, UPDATES + 1):
        batches = [draw_batch(targets) for _ in range(calls)]
        losses = [step(*batch) for batch in batches]
        optimizer.set_rate(0.05 * 0.9**done)
        rows, labels = (torch.tensor(np.concatenate(part)) for part in zip(*batches, strict=True))
        peer.zero_grad()
        expected = functional.cross_entropy(
            functional.linear(rows.double(), *theirs),
            labels.double() if targets == "probabilities" else labels,
            None if weights is None else torch.tensor(weights),
            label_smoothing=smoothing,
        )
        expected.backward()
        if max_norm:
            torch.nn.utils.clip_grad_norm_(theirs, max_norm)
        peer.step()
        schedule.step()
        errors += [*map(distance, ours, theirs), *([distance(losses[0], expected)] if calls == 1 else [])]
    return max(errors)


def main() -> None:
    cases = list(
        itertools.product(
            METHODS, ("numbers", "ignoring", "probabilities"), (0, 0.2), (False, True), (None, 1.0), (1, 3)
        )
    )
    errors = [error_of(*case) for case in cases]
    for case, error in zip(cases, errors, strict=True):
        if not error <= TOLERANCE:
            print(f"WRONG {error:7.1e}  {case}")
    agreeing = sum(error <= TOLERANCE for error in errors)
    print(f"{agreeing} of {len(cases)} agree with PyTorch {torch.__version__}, within {np.max(errors):.1e}")
    sys.exit(agreeing < len(cases))


if __name__ == "__main__":
    main()
