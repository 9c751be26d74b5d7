"""Decides which weights are packed into a program, and when.

Packing takes a compilation, so it pays only for weights that stay. The first that a segment meets are packed at
once. After a change, and for other modules that share the graph, calls read the weights where they lie, until
a review finds them unchanged since the last. Each packing that is lost makes reviews rarer.
"""

import threading
import weakref
from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import torch

from tgjit.torch._watch import Snapshot

FIRST_PATIENCE = 8  # calls between reviews
Program = TypeVar("Program")


class _Owner(Generic[Program]):
    """The weights of one module."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        self.program: Program | None = None
        self.packed: set[int] = set()
        self.changed: set[int] = set()  # since the last review
        self.calls = 0  # likewise
        self.finalizers: list[weakref.ref[torch.UntypedStorage]] = []

    def look_again(self, weights: Sequence[torch.Tensor]) -> None:
        before, self.snapshot = self.snapshot.stamps, Snapshot(weights)
        self.changed |= {at for at, stamp in enumerate(self.snapshot.stamps) if stamp != before[at]}

    def watched(self) -> set[int]:
        return {at for at, stamp in enumerate(self.snapshot.stamps) if stamp}


class Packer(Generic[Program]):
    def __init__(self, compile: Callable[[dict[int, torch.Tensor]], Program], always_packs: bool) -> None:
        """`compile` takes the weights to pack, by their positions. Quantised weights are always packed."""
        self._compile, self._always_packs = compile, always_packs
        self._owners: dict[tuple[int, ...], _Owner[Program]] = {}
        self._unpacked: Program | None = None
        self._patience = FIRST_PATIENCE
        self._is_first = True
        self._lock = threading.Lock()

    def program_for(self, weights: Sequence[torch.Tensor]) -> Program:
        with self._lock:
            owner = self._owner_of(weights) if weights else None
            if owner and owner.program:
                return owner.program
            self._unpacked = self._unpacked or self._compile({})
            return self._unpacked

    def _owner_of(self, weights: Sequence[torch.Tensor]) -> _Owner[Program]:
        key = tuple(map(id, weights))
        owner = self._owners.get(key) or self._welcome(key, weights)
        if not owner.snapshot.is_surely_current(weights):
            self._drop_if_stale(owner, weights)
        owner.calls += 1
        if len(owner.packed) < len(weights) and owner.calls > self._patience:
            owner.look_again(weights)  # for those that could not be watched
            self._review(owner, weights)
        return owner

    def _welcome(self, key: tuple[int, ...], weights: Sequence[torch.Tensor]) -> _Owner[Program]:
        owner, owners = _Owner[Program](Snapshot(weights)), self._owners
        if self._is_first or self._always_packs:
            self._review(owner, weights)
        owner.finalizers = [
            weakref.ref(w.untyped_storage(), lambda _: owners.pop(key, None)) for w in weights
        ]
        self._is_first, owners[key] = False, owner
        return owner

    def _drop_if_stale(self, owner: _Owner[Program], weights: Sequence[torch.Tensor]) -> None:
        owner.look_again(weights)
        if owner.changed & owner.packed:
            owner.program, owner.packed, owner.calls = None, set(), 0
            self._patience *= 2
        if self._always_packs and not owner.packed:
            owner.changed.clear()
            self._review(owner, weights)

    def _review(self, owner: _Owner[Program], weights: Sequence[torch.Tensor]) -> None:
        steady = owner.watched() - owner.changed
        if steady != owner.packed:
            owner.program, owner.packed = None, set()  # so that both are never in memory, nor a stale one
            if steady:
                owner.program, owner.packed = self._compile({at: weights[at] for at in steady}), steady
        owner.changed, owner.calls = set(), 0
