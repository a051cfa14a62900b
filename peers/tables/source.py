"""A table to read, what each format makes of it, and how reading fails."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from veilmesh.protocols.core.tables import Column, Schema, Table


@dataclass(frozen=True)
class ReadOptions:
    """By the schema's names. An empty text leaves an optional column out."""

    given: Mapping[str, str] = field(default_factory=dict)  # a header, or a position from 1
    # From a related table. A header counts if this table has it, a position if it has no header.
    hints: Mapping[str, str | int] = field(default_factory=dict)
    prefix: str = ""  # what `--columns` needs before a name to mean this table


@dataclass(frozen=True, eq=False)
class Source:
    content: object  # a Path, a pandas DataFrame or a networkx graph
    name: str
    choices: ReadOptions = field(default_factory=ReadOptions)
    on_read: Callable[[Table, Schema], None] | None = None

    def __str__(self) -> str:
        return self.name


Readable = Path | Source


class ParseError(Exception):
    """What is wrong with a file, before the file's name is attached."""

    def __init__(self, line: int | None, cause: str) -> None:
        super().__init__(cause)
        self.line = line
        self.cause = cause


def show(cell: str) -> str:
    """A cell as a message quotes it: short, and with control characters escaped."""
    return repr(cell if len(cell) <= 40 else cell[:40] + "...")


def brief(error: Exception) -> str:
    """A library's complaint, which may quote much of a file."""
    text = " ".join(str(error)[:1000].split()) or type(error).__name__
    return text if len(text) <= 160 else f"{text[:110]} ... {text[-45:]}"


@dataclass(frozen=True, kw_only=True)
class RawTable:
    """What every format is turned into, so that all of them meet the same checks."""

    names: Sequence[str | int]  # each column's header, or without one its position from 1
    positions: Mapping[str, int]  # where the schema's columns are, from 0
    lines: Sequence[int]
    cells: Callable[[int, Column], list[str]] = lambda at, column: []  # as text; a gap is empty
    parsed: Callable[[int, Column], Sequence[Any]] | None = None  # a shard has these instead
    header_line: int | None = None
    unit: Literal["line", "row"] = "row"
    separator: str = ","
    dropped: Mapping[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()  # each goes after the table's name
    nodes: Sequence[str] = ()
    undirected: bool = False
