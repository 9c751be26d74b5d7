"""Processes that train together over MPI."""

import contextlib
import importlib
import os
from collections.abc import Iterable, Iterator
from typing import Any

from tgjit import _core
from tgjit._caller import position
from tgjit._context import current, using
from tgjit._errors import Error, Status
from tgjit._files import Path
from tgjit._tensor import Operand, Tensor, handles


class Ranks:
    """The processes of an mpi4py communicator, by default MPI.COMM_WORLD, for the current context.

    Making them is collective, as are their methods and whatever computes a `sum`: all ranks do the same ones
    in the same order. If one fails, all raise the same Error, with the code RANK, and no variable changes.
    """

    def __init__(self, communicator: Any = None) -> None:
        if communicator is None:
            communicator = importlib.import_module("mpi4py.MPI").COMM_WORLD
        if not hasattr(communicator, "Allreduce") or not communicator or communicator.Is_inter():
            raise TypeError(f"expected an intracommunicator of mpi4py, got {communicator!r}")
        self._rank, self._count = int(communicator.Get_rank()), int(communicator.Get_size())
        self._context = current()
        self._handle = _core.new_ranks(self._context, communicator.Dup(), self._rank, self._count)

    @property
    def rank(self) -> int:
        """This process's number, from 0."""
        return self._rank

    @property
    def count(self) -> int:
        return self._count

    def _handles(self, values: Iterable[Operand]) -> list[_core.Handle]:
        with using(self._context):
            return handles(values)[1]

    def sum(self, x: Operand) -> Tensor:
        """The sum of every rank's `x`, which has the same shape on all."""
        (own,) = self._handles([x])
        return Tensor(_core.sum_over_ranks(self._context, self._handle, own, position())[0])

    def broadcast(self, variables: Iterable[Tensor], root: int = 0) -> None:
        """Gives the variables the values that they have on rank `root`."""
        with self.together():
            _core.broadcast_variables(self._context, self._handle, self._handles(variables), root)

    def _checkpoint(self, path: Path, variables: Iterable[Tensor], saves: bool) -> None:
        with self.together():
            given = self._handles(variables)
            _core.checkpoint_of_ranks(self._context, self._handle, os.fsencode(path), given, saves)

    def save_checkpoint(self, path: Path, variables: Iterable[Tensor]) -> None:
        """Rank 0 writes an ordinary checkpoint, from which any number of ranks can resume."""
        self._checkpoint(path, variables, saves=True)

    def load_checkpoint(self, path: Path, variables: Iterable[Tensor]) -> None:
        """Rank 0 reads it, and all get its values."""
        self._checkpoint(path, variables, saves=False)

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """If the block raises on one rank, it raises on all, and none is left waiting."""
        try:
            yield
        except Exception as cause:
            if isinstance(cause, Error) and cause.code == Status.RANK:
                raise
            _core.agree(self._context, self._handle, repr(cause))
        else:
            _core.agree(self._context, self._handle, None)
