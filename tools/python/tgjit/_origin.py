"""What a session was loaded from, so that a pickle holds that very model, or fails."""

import contextlib
import os
import pickle
import time
from collections.abc import Iterable, Iterator
from typing import Any

Path = str | os.PathLike[str]
Stamp = tuple[int, int, int, int, int]


def _stamp(path: str) -> Stamp | None:
    """Any writing or replacing changes it."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digest(path: str) -> bytes:
    import hashlib  # which is slow to load

    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.digest()


class _File:
    """A file as it was when a model was loaded. A pickle has its path and its digest."""

    def __init__(self, path: str, opened: int | None = None) -> None:
        """If it has changed since the time at which it was `opened`, it is not what was loaded."""
        self.path = path if "\0" in path else os.path.realpath(path)
        stamp = _stamp(self.path)
        self._stamp = None if stamp and opened and stamp[-1] > opened else stamp
        self._digest: bytes | None = None

    def check(self, refusal: type[Exception]) -> None:
        if self._stamp is None or _stamp(self.path) != self._stamp:
            fate = "changed" if os.path.exists(self.path) else "been deleted"
            raise refusal(f"{self.path!r} has {fate} since the session was loaded from it")

    def read(self) -> bytes:
        self.check(pickle.PicklingError)
        with open(self.path, "rb") as file:
            contents = file.read()
        self.check(pickle.PicklingError)
        return contents

    def __getstate__(self) -> tuple[str, bytes]:
        self.check(pickle.PicklingError)
        digest = self._digest or _digest(self.path)
        self.check(pickle.PicklingError)
        self._digest = digest
        return self.path, digest

    def __setstate__(self, state: tuple[str, bytes]) -> None:
        self.path, self._digest = state
        stamp = _stamp(self.path)
        self._stamp = stamp if stamp and _digest(self.path) == self._digest else None
        self.check(pickle.UnpicklingError)


class Origin:
    """A pickle holds the model itself, and refers to its external data, which may be huge."""

    def __init__(self, model: Path | bytes, data_folder: Path | None) -> None:
        """Made before the model is loaded."""
        self._started = time.time_ns()
        self._model = model if isinstance(model, bytes) else _File(os.fsdecode(model))
        self._data: list[_File] = []
        if data_folder is None and not isinstance(model, bytes):
            data_folder = os.path.dirname(model)
        self.data_folder = None if data_folder is None else os.path.realpath(os.fsdecode(data_folder))

    def note_data(self, paths: Iterable[str]) -> None:
        self._data = [_File(path, self._started) for path in paths]

    def check_data(self, paths: Iterable[str]) -> None:
        """Raises unless another loading has read the same external data."""
        for file in self._data:
            file.check(pickle.UnpicklingError)
        if others := sorted(set(paths) - {file.path for file in self._data}):
            raise pickle.UnpicklingError(f"the model's external data has changed, and is now {others[0]!r}")

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_model": self.contents()}

    def contents(self) -> bytes:
        return self._model if isinstance(self._model, bytes) else self._model.read()

    @contextlib.contextmanager
    def on_disk(self) -> Iterator[str]:
        """A path to the model."""
        import tempfile  # which is slow to load

        if isinstance(self._model, _File):
            self._model.check(pickle.PicklingError)
            yield self._model.path
            return
        with tempfile.NamedTemporaryFile() as file:
            file.write(self._model)
            file.flush()
            yield file.name
