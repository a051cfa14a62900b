"""A table that a run leaves, such as its clusters or recommendations."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Output:
    filename: str
    header: tuple[str, ...]
    rows: Sequence[tuple[str | int | float, ...]]
