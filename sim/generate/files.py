"""Writing generated tables."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

_CHUNK = 1 << 16


@dataclass(frozen=True)
class GeneratedSplit:
    train: Path
    test: Path
    items: Path

    @property
    def tables(self) -> dict[str, Path]:
        return {"data": self.train, "items": self.items, "test": self.test}


def pair_lines(left: NDArray[np.integer], right: NDArray[np.integer]) -> Iterator[str]:
    for start in range(0, len(left), _CHUNK):
        part = slice(start, start + _CHUNK)
        yield "".join(map("{},{}\n".format, left[part].tolist(), right[part].tolist()))


def write_lines(folder: Path, name: str, header: str, lines: Iterable[str]) -> Path:
    path = Path(folder, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(f"{header}\n")
        file.writelines(lines)
    return path
