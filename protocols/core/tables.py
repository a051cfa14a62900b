"""What a table must hold, and a table once read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

# One user's rows by column, in file order. An optional column that the file lacks is absent.
Rows = Mapping[str, Sequence[Any]]


@dataclass(frozen=True)
class Column:
    """Ids and text are read as `str`, numbers as `float`, and times as Unix seconds."""

    name: str
    kind: Literal["id", "text", "number", "time"] = "id"
    synonyms: tuple[str, ...] = ()
    required: bool = True  # blanks in an optional column are None
    bounds: tuple[float, float] | None = None
    fallbacks: tuple[str, ...] = ()  # vague headers, such as "id", used if no synonym is there
    ignored: bool = False  # files often have it, but the protocol has no use for it
    in_catalogue: bool = False  # the rows may lack it if there is a catalogue of items


@dataclass(frozen=True)
class Schema:
    name: str
    columns: tuple[Column, ...]
    key: tuple[str, ...] = ()  # one row is kept for each value of these columns
    on_conflict: Literal["last", "refuse"] = "refuse"  # when rows with one key differ
    attributes: bool = False  # keep every other column as text, under its own header
    ignores_attributes: bool = False  # the table has them, and they are not read


@dataclass(frozen=True)
class Table:
    source: str  # the file's name, for messages
    columns: Mapping[str, Sequence[Any]]
    lines: Sequence[int]  # the line of the file that each row came from
    dropped: Mapping[str, int] = field(default_factory=dict)  # rows left out, by reason
    notes: Sequence[str] = ()  # what the reader assumed, in sentences that name the file
    unit: Literal["line", "row"] = "line"  # what `lines` counts, from 1
    taken: Mapping[str, str | int] = field(default_factory=dict)  # a header, or a position from 1
    unused: Sequence[str | int] = ()  # the file's other columns, likewise
    nodes: Sequence[str] = ()  # all of a graph's, even those that no row names
    undirected: bool = False  # the file itself says that each row is a friendship
    warnings: Sequence[str] = ()  # those of the notes that say it may have been misread

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: Sequence[int]) -> "Table":
        columns = {name: [values[row] for row in rows] for name, values in self.columns.items()}
        lines = [self.lines[row] for row in rows]
        return replace(self, columns=columns, lines=lines)

    def where(self, row: int) -> str:
        return f"{self.source}, {self.unit} {self.lines[row]}"

    def both_ways(self) -> "Table":
        """A table of friendships, which has two columns, as one of arcs."""
        (first, ones), (second, others) = self.columns.items()
        back = [row for row, one in enumerate(ones) if one != others[row]]
        columns = {
            first: [*ones, *(others[row] for row in back)],
            second: [*others, *(ones[row] for row in back)],
        }
        lines = [*self.lines, *(self.lines[row] for row in back)]
        return replace(self, columns=columns, lines=lines, undirected=False)
