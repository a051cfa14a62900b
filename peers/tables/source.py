"""A table to read, with what its owner said about its columns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from veilmesh.protocols.core.tables import Schema, Table


@dataclass(frozen=True)
class Choices:
    """By the schema's names. An empty text leaves an optional column out."""

    given: Mapping[str, str] = field(default_factory=dict)  # a header, or a position from 1
    # From a related table. A header counts if this table has it, a position if it has no header.
    hints: Mapping[str, str | int] = field(default_factory=dict)
    prefix: str = ""  # what `--columns` needs before a name to mean this table


@dataclass(frozen=True, eq=False)
class Source:
    content: object  # a Path, a pandas DataFrame or a networkx graph
    name: str
    choices: Choices = field(default_factory=Choices)
    on_read: Callable[[Table, Schema], None] | None = None

    def __str__(self) -> str:
        return self.name


Readable = Path | Source
