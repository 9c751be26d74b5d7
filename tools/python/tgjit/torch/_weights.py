"""Decides which weights are packed into a program, and when.

Packing takes a compilation, so it pays only for weights that stay. The first that a segment meets are packed
at once. After a change, and for other modules that share the graph, calls read the weights where they lie,
until a review finds them unchanged since the last. Each packing that is lost makes reviews rarer.
"""

import threading
import weakref
from collections.abc import Callable, Collection, Sequence
from typing import Generic, TypeVar

import torch

from tgjit.torch._watch import Snapshot

FIRST_PATIENCE = 8  # calls between reviews
Program = TypeVar("Program")
Weights = Sequence[torch.Tensor]


class Owner(Generic[Program]):
    """What is known of one module's weights, by their positions."""

    def __init__(self, weights: Weights, on_death: Callable[[object], object]) -> None:
        self.snapshot = Snapshot(weights)
        self.program: Program | None = None
        self.packed: set[int] = set()
        self.changed: set[int] = set()  # since the last review
        self.calls = 0  # likewise
        self._life = weakref.ref(weights[0].untyped_storage(), on_death)

    def look_again(self, weights: Weights) -> None:
        before, self.snapshot = self.snapshot.stamps, Snapshot(weights)
        self.changed |= {at for at, stamp in enumerate(self.snapshot.stamps) if stamp != before[at]}

    def steady(self) -> set[int]:
        return {at for at, stamp in enumerate(self.snapshot.stamps) if stamp} - self.changed

    def unpack(self) -> None:
        self.program, self.packed = None, set()


class Packer(Generic[Program]):
    """The first weight of each call, which should be the largest, tells the modules apart."""

    def __init__(
        self, compile: Callable[[dict[int, torch.Tensor]], Program], urgent: Collection[int]
    ) -> None:
        """`compile` takes the weights to pack. The urgent ones wait for no review: packing rounds them."""
        self._compile, self._urgent = compile, set(urgent)
        self.owners: dict[int, Owner[Program]] = {}
        self._unpacked: Program | None = None
        self._patience = FIRST_PATIENCE
        self._is_first = True
        self._lock = threading.Lock()

    def program_for(self, weights: Weights) -> Program:
        with self._lock:
            owner = self._owner_of(weights) if weights else None
            if owner and owner.program:
                return owner.program
            self._unpacked = self._unpacked or self._compile({})
            return self._unpacked

    def _owner_of(self, weights: Weights) -> Owner[Program]:
        owner = self.owners.get(id(weights[0])) or self._welcome(weights)
        if not owner.snapshot.is_surely_current(weights):
            self._drop_if_stale(owner, weights)
        owner.calls += 1
        if len(owner.packed) < len(weights) and owner.calls > self._patience:
            owner.look_again(weights)  # for those that could not be watched
            self._review(owner, weights)
        return owner

    def _welcome(self, weights: Weights) -> Owner[Program]:
        key, owners = id(weights[0]), self.owners
        owner = Owner[Program](weights, lambda _: owners.pop(key, None))
        if self._is_first or self._urgent:
            self._review(owner, weights)
        self._is_first, owners[key] = False, owner
        return owner

    def _drop_if_stale(self, owner: Owner[Program], weights: Weights) -> None:
        owner.look_again(weights)
        if owner.changed & owner.packed:
            owner.unpack()
            owner.calls, self._patience = 0, 2 * self._patience
        if self._urgent and not owner.packed:
            owner.changed -= self._urgent
            self._review(owner, weights)

    def _review(self, owner: Owner[Program], weights: Weights) -> None:
        steady = owner.steady()
        if steady != owner.packed:
            owner.unpack()  # first, so that two are never in memory
            if steady:
                owner.program, owner.packed = self._compile({at: weights[at] for at in steady}), steady
        owner.changed, owner.calls = set(), 0
