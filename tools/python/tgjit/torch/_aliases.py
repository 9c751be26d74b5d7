"""Finds out whether a weight's memory is lent to another library, whose writes PyTorch would not notice.

A borrower keeps a tensor alive, as a state_dict does. The difference is that a DLPack capsule holds its
tensor from C++, and that NumPy makes the storage one of fixed size.
"""

import gc
import weakref
from collections import defaultdict
from typing import NamedTuple

import torch

_storage_of = torch._C._storage_address


class _Census(NamedTuple):
    holders: int
    aliases: list[weakref.ref[torch.Tensor]]  # those of the holders that Python can see


# Kept, since looking through all of Python's objects takes longer than a call.
_censuses: weakref.WeakKeyDictionary[torch.UntypedStorage, _Census] = weakref.WeakKeyDictionary()


def _tensors_by_storage() -> dict[int, list[torch.Tensor]]:
    found = defaultdict(list)
    for each in gc.get_objects():
        if type(each) in (torch.Tensor, torch.nn.Parameter) and torch._C._has_storage(each):
            found[_storage_of(each)].append(each)
    return found


def _may_be_in_capsule(tensor: torch.Tensor) -> bool:
    """Autograd holds what needs a gradient, and that cannot be exported."""
    return not tensor.requires_grad and tensor._use_count() > 1


class Loans:
    """Answers for one moment, with at most one look through Python's objects."""

    def __init__(self) -> None:
        self._tensors: dict[int, list[torch.Tensor]] | None = None

    def _aliases(self, storage: torch.UntypedStorage, holders: int) -> list[torch.Tensor]:
        if (census := _censuses.get(storage)) and census.holders == holders:
            alive = [alias for each in census.aliases if (alias := each()) is not None]
            if sum(_storage_of(alias) == storage._cdata for alias in alive) == len(census.aliases):
                return alive
        self._tensors = self._tensors or _tensors_by_storage()
        aliases = self._tensors[storage._cdata]
        _censuses[storage] = _Census(holders, [weakref.ref(alias) for alias in aliases])
        return aliases

    def may_include(self, tensor: torch.Tensor) -> bool:
        storage = tensor.untyped_storage()
        holders = torch._C._storage_Use_Count(storage._cdata) - 1  # one reference is `storage` itself
        if holders == 1:
            return _may_be_in_capsule(tensor)
        if not storage.resizable():
            return True
        aliases = self._aliases(storage, holders)
        return len(aliases) < holders or any(map(_may_be_in_capsule, aliases))
