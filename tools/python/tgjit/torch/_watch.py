"""Notices every write to a weight.

A tensor's version counter misses those through `.data`, and inference tensors have none. So its storage is
marked copy-on-write instead. PyTorch takes that mark off when anything asks for a pointer to write through,
which copies nothing, since no other storage shares the memory.
"""

import itertools
import threading
import weakref
from collections.abc import Sequence
from pathlib import Path

import torch

from tgjit.torch._aliases import Loans

_is_marked = torch._C._is_cow_tensor
_address = torch.Tensor.const_data_ptr

_lock = threading.Lock()
_numbers = itertools.count(1)
_markings: weakref.WeakKeyDictionary[torch.UntypedStorage, int] = weakref.WeakKeyDictionary()
_last_marking = 0
_foreign: weakref.WeakSet[torch.UntypedStorage] = weakref.WeakSet()  # their memory is another library's

Stamp = tuple[int, int]  # the address of the elements, and the number of the storage's marking


def _private_files() -> list[range]:
    """The addresses of files that are mapped for this process alone."""
    rows = [line.split() for line in Path("/proc/self/maps").read_bytes().splitlines()]
    spans = [row[0].split(b"-") for row in rows if row[1].endswith(b"p") and row[4] != b"0"]
    return [range(int(start, 16), int(end, 16)) for start, end in spans]


def _try_marking(tensor: torch.Tensor) -> bool:
    try:
        torch._lazy_clone(tensor.detach())
    except RuntimeError:  # the memory is not from PyTorch's allocator
        return False
    return True


class _Marker:
    def __init__(self) -> None:
        self._files: list[range] | None = None
        self._loans = Loans()

    def _is_in_private_file(self, tensor: torch.Tensor) -> bool:
        self._files = self._files or _private_files()
        return any(_address(tensor) in addresses for addresses in self._files)

    def _mark(self, tensor: torch.Tensor, storage: torch.UntypedStorage) -> bool:
        if storage in _foreign or storage.is_shared() or self._loans.may_include(tensor):
            return False
        if _try_marking(tensor):
            return True
        if not self._is_in_private_file(tensor):
            _foreign.add(storage)
            return False
        # As safetensors loads them. Nothing else can see such memory, so the storage can move out of it.
        storage._swap_data_ptr_(storage.clone())
        return _try_marking(tensor)

    def stamp(self, tensor: torch.Tensor) -> Stamp | None:
        global _last_marking
        storage = tensor.untyped_storage()
        if not _is_marked(tensor) or storage not in _markings:
            if not self._mark(tensor, storage):
                return None
            _markings[storage] = _last_marking = next(_numbers)
        return _address(tensor), _markings[storage]


class Snapshot:
    """The state of some weights. Equal stamps mean equal elements. A weight has none if it cannot be watched,
    since another library or process may write to it."""

    def __init__(self, weights: Sequence[torch.Tensor]) -> None:
        marker = _Marker()
        with _lock:
            self.stamps = [marker.stamp(weight) for weight in weights]
            self._last_marking = _last_marking
        self._are_watched = [stamp is not None for stamp in self.stamps]
        self._addresses = [stamp[0] for stamp in self.stamps if stamp]

    def is_surely_current(self, weights: Sequence[torch.Tensor]) -> bool:
        """The quick test. A mark that another snapshot renewed would hide a write, so any new one counts."""
        watched = list(itertools.compress(weights, self._are_watched))
        return (
            all(map(_is_marked, watched))
            and list(map(_address, watched)) == self._addresses
            and self._last_marking == _last_marking
        )
