from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike, NDArray

__version__: str
MAX_RANK: int

class Program:
    def __init__(
        self,
        source: bytes | bytearray | memoryview,
        source_is_path: bool,
        data_folder: bytes | None,
        threads: int,
        cpu: str | None,
        facts: str | None,
        forbid_variants: bool,
        /,
    ) -> None: ...
    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, ArrayLike]
    ) -> list[NDArray[Any]]: ...
    def stats(self) -> dict[str, int]: ...
    def _inputs(self) -> list[tuple[str, str, list[int | str]]]: ...
    def _outputs(self) -> list[tuple[str, str, list[int | str]]]: ...
