"""A table to read, what each format makes of it, and how reading fails."""

from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from veilmesh.protocols.core.tables import Column, Schema, Table

SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class ReadOptions:
    """What a table's owner said about it, and what it is read for."""

    # By the schema's names: a header, a position from 1, or "" to leave an optional column out.
    given: Mapping[str, str] = field(default_factory=dict)
    # From a related table. A header counts if this table has it, a position if it has no header.
    hints: Mapping[str, str | int] = field(default_factory=dict)
    prefix: str = ""  # what `--columns` needs before a name to mean this table
    layout: str | None = None
    layout_is_hint: bool = False  # it was given for the data, and holds unless this is a table
    skip_bad_rows: bool = False
    date_order: str | None = None
    holds_everyone: bool = False  # an experiment's data, and not a test file or one user's rows
    has_catalogue: bool = False
    lacks_owner: bool = False  # one user's rows, with no column that names them
    keeps_ignored: bool = False  # it is being dealt, and another protocol may need those columns


@dataclass(frozen=True, eq=False)
class Source:
    content: object  # a Path, a pandas DataFrame or a networkx graph
    name: str
    options: ReadOptions = field(default_factory=ReadOptions)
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
    lines: Sequence[int]
    cells: Callable[[int, Column], list[str]] = lambda at, column: []  # as text; a gap is empty
    parsed: Callable[[int, Column], Sequence[Any]] | None = None  # a shard has these instead
    positions: Mapping[str, int] | None = None  # of the schema's columns, if the format fixes them
    is_table: bool = False  # the format has no other layout
    fillers: Sequence[int] = ()  # columns that hold no data, such as row numbers
    bad_rows: Mapping[int, str] = field(default_factory=dict)  # left out of `cells`: line and cause
    widths: Set[int] = frozenset()  # how many cells the rows have, if not all as many as `names`
    header_line: int | None = None
    unit: Literal["line", "row"] = "row"
    separator: str = ","
    dropped: Mapping[str, int] = field(default_factory=dict)
    notes: Sequence[str] = ()  # each goes after the table's name
    warnings: Sequence[str] = ()  # likewise
    nodes: Sequence[str] = ()
    undirected: bool = False

    @property
    def has_header(self) -> bool:
        return not self.names or isinstance(self.names[0], str)

    def texts(self, at: int) -> list[str]:
        return self.cells(at, Column(f"value in column {at + 1}", "text"))

    def sample(self, at: int) -> list[str]:
        """The top of a column that may not be needed, and so may hold anything."""
        try:
            return self.texts(at)[:SAMPLE_ROWS]
        except ParseError:
            return [""] * min(len(self.lines), SAMPLE_ROWS)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
