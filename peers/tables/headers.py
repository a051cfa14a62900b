"""Which column of a table is which: as its owner says, by name, or by position."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from veilmesh.peers.tables.cells import BLANKS, is_date, is_number
from veilmesh.peers.tables.source import ParseError, ReadOptions, show
from veilmesh.protocols.core.schemas import EDGES, FRIENDS, SCHEMAS
from veilmesh.protocols.core.tables import Column, Schema

Positions = dict[str, int]

# A unit in brackets, a type after a colon (`user_id:token`), and punctuation.
_DECORATION = re.compile(r"\(.*\)$|\[.*\]$|:(token|float)$|[\W_]")
_ROW_COUNTERS = ("", "unnamed0", "index")
_MOST_TRIED = 50  # columns that are sampled for an optional meaning
_POSITION = re.compile(r"[0-9]{1,9}")


@dataclass(frozen=True)
class ColumnSpec:
    schema: Schema
    options: ReadOptions

    @cached_property
    def required(self) -> list[Column]:
        return [column for column in self.columns if column.required]

    @cached_property
    def columns(self) -> list[Column]:
        """The schema's. One that holds lists is often named in the plural."""
        columns = list(self.schema.columns)
        if self.options.layout == "lists" and len(columns) > 1:
            names = (columns[1].name, *columns[1].synonyms, *columns[1].fallbacks)
            plurals = tuple(f"{name}s" for name in names)
            columns[1] = replace(columns[1], fallbacks=columns[1].fallbacks + plurals)
        return columns

    @property
    def is_graph(self) -> bool:
        return self.schema in (EDGES, FRIENDS)

    @property
    def is_of_pairs(self) -> bool:
        """Whether a row starts with two ids, so that the table may come as lists or a matrix."""
        return [column.kind for column in self.required[:2]] == ["id", "id"]

    @property
    def header(self) -> str:
        return ",".join(column.name for column in self.required)

    @cached_property
    def given(self) -> dict[str, str]:
        given = self.options.given
        return {c.name: given[c.name] for c in self.schema.columns if c.name in given}

    @cached_property
    def given_names(self) -> list[str]:
        return [name for name in self.given.values() if name and not _POSITION.fullmatch(name)]

    def advice(self, columns: Sequence[Column] = (), value: str = "NAME") -> str:
        pairs = [f"{self.options.prefix}{c.name}={value}" for c in columns or self.required]
        return f"say which is which with --columns {','.join(pairs)}"

    def layout_flag(self, layout: str) -> str:
        return f"--layout {self.options.prefix.replace('.', '=')}{layout}"

    def ignores(self, column: Column) -> bool:
        return column.ignored and not self.options.keeps_ignored

    def holds_ids(self, column: Column) -> bool:
        """A city groups rows, as an id does."""
        return column.kind == "id" or (column.name == "city" and not self.schema.attributes)

    def is_placed(self, name: str) -> bool:
        """Whether the owner has said where a column is, here or in the data."""
        return name in self.given or name in self.options.hints

    def count_named(self, cells: Sequence[str]) -> int:
        """How many required columns these cells name."""
        names = [_plain(cell) for cell in cells]
        return sum(
            bool(_candidates(column, names))
            or any(
                isinstance(name, str) and not name.isdecimal() and _called(name, cells)
                for name in (self.given.get(column.name), self.options.hints.get(column.name))
            )
            for column in self.required
        )

    def is_header(self, cells: Sequence[str]) -> bool:
        if self.given_names and all(_called(name, cells) for name in self.given_names):
            return True
        return self.count_named(cells) == len(self.required)

    def id_positions(self) -> list[int]:
        """Where the ids are if there is no header."""
        return [
            int(given) - 1 if _POSITION.fullmatch(given := self.given.get(column.name, "")) else at
            for at, column in enumerate(self.required)
            if column.kind == "id"
        ]


def _plain(name: str) -> str:
    return _DECORATION.sub("", name.casefold()) if len(name) < 100 else name


@cache
def _ranked_names(column: Column) -> tuple[frozenset[str], ...]:
    ranks = ((column.name,), column.synonyms, column.fallbacks)
    return tuple(frozenset(map(_plain, names)) for names in ranks)


def _candidates(column: Column, names: Sequence[str]) -> list[int]:
    for accepted in _ranked_names(column):
        if found := [position for position, name in enumerate(names) if name in accepted]:
            return found
    return []


def is_name_of(column: Column, header: str) -> bool:
    return bool(_candidates(column, [_plain(header)]))


def may_name_ids(header: str) -> bool:
    return _plain(header) not in _names_that_are_not_ids()


def _called(name: str, cells: Sequence[str]) -> list[int]:
    if not name:
        return []
    exact = [at for at, cell in enumerate(cells) if cell == name]
    plain = _plain(name)
    return exact or [at for at, cell in enumerate(cells) if plain and _plain(cell) == plain]


def is_numbering(cells: Sequence[str]) -> bool:
    """pandas numbers unnamed columns from 0."""
    return bool(cells) and all(cell == str(at) for at, cell in enumerate(cells))


def counts_rows(cells: Sequence[str]) -> bool:
    """pandas counts from 0, and R and spreadsheets from 1."""
    return is_numbering(cells) or (bool(cells) and is_numbering(["0", *cells]))


def _listed(cells: Sequence[str]) -> str:
    return ", ".join(map(show, cells[:12])) + ", ..." * (len(cells) > 12)


def _chosen(
    header: Sequence[str] | None, width: int, line: int | None, spec: ColumnSpec
) -> tuple[Positions, list[Column]]:
    """The columns that the owner placed, and those that are left to find."""
    positions: Positions = {}
    left = []
    for column in spec.columns:
        given, hint = spec.given.get(column.name), spec.options.hints.get(column.name)
        choice = f"--columns {spec.options.prefix}{column.name}={given}"
        if given is None and hint != "":
            if header is None and isinstance(hint, int) and hint <= width:
                positions[column.name] = hint - 1
            elif header is None and isinstance(hint, int) and column.required:
                cause = f"has no column {hint}, the data's {column.name}"
                raise ParseError(line, f"{cause}; {spec.advice(value='POSITION')}")
            elif header and isinstance(hint, str) and len(found := _called(hint, header)) == 1:
                positions[column.name] = found[0]
            else:
                left.append(column)
        elif not given:
            if column.required and given is None:
                left.append(column)
            elif column.required:
                raise ParseError(None, f"{choice}: the {column.name} cannot be left out")
        elif _POSITION.fullmatch(given) and 1 <= int(given) <= width:
            positions[column.name] = int(given) - 1
        elif header and len(found := _called(given, header)) == 1:
            positions[column.name] = found[0]
        elif _POSITION.fullmatch(given):
            raise ParseError(line, f"{choice}: positions here go from 1 to {width}")
        elif header is None:
            raise ParseError(line, f"{choice}: no header was found; give a position, from 1")
        elif found:
            raise ParseError(line, f"{choice}: several columns have that name; give a position")
        else:
            raise ParseError(line, f"{choice}: no such column in the header ({_listed(header)})")
    holders: dict[int, str] = {}
    for name, at in positions.items():
        if holders.setdefault(at, name) != name:
            raise ParseError(line, f"--columns gives column {at + 1} to {holders[at]} and {name}")
    return positions, left


def by_header(cells: Sequence[str], line: int | None, spec: ColumnSpec) -> tuple[Positions, str]:
    """The positions, and what was assumed if ids had to be placed by their order."""
    positions, left = _chosen(cells, len(cells), line, spec)
    chosen = set(positions.values())
    names = ["" if at in chosen else _plain(cell) for at, cell in enumerate(cells)]
    for column in left:
        found = _candidates(column, names)
        if len(found) > 1:  # an attribute may differ from the real column only in its spelling
            found = [position for position in found if cells[position] == column.name] or found
        if len(found) == 1:
            positions[column.name] = found[0]
        elif found and not column.ignored:
            both = " and ".join(show(cells[position]) for position in found[:2])
            value = "POSITION" if cells[found[0]] == cells[found[1]] else "NAME"
            cause = f"{both} could each be the {column.name} column"
            raise ParseError(line, f"{cause}; {spec.advice([column], value)}")
    missing = [column for column in spec.required if column.name not in positions]
    if not missing:
        return positions, ""
    # Ids may be placed by order if just enough columns are left. Numbers never are.
    unclaimed = [
        position
        for position, name in enumerate(names)
        if position not in positions.values() and name not in _names_that_are_not_ids()
    ]
    if len(unclaimed) != len(missing) or any(column.kind != "id" for column in missing):
        raise ParseError(
            line,
            f"no column for {' or '.join(column.name for column in missing)} in the header "
            f"({_listed(cells)}); a table of {spec.schema.name} needs {spec.header}, so "
            f"{spec.advice(missing)}",
        )
    guessed = {column.name: at for column, at in zip(missing, unclaimed, strict=True)}
    taken = ", ".join(f"{show(cells[at])} as {name}" for name, at in guessed.items())
    return positions | guessed, f"took {taken}; if that is wrong, {spec.advice(missing)}"


@cache
def _names_that_are_not_ids() -> frozenset[str]:
    measures = [c for schema in SCHEMAS for c in schema.columns if c.kind in ("number", "time")]
    names = [name for c in measures for name in (c.name, *c.synonyms)]
    return frozenset(map(_plain, (*names, *_ROW_COUNTERS, "weight", "count", "date")))


def by_position(
    sample: Callable[[int], Sequence[str]],
    width: int,
    skipped: Collection[int],
    line: int | None,
    spec: ColumnSpec,
) -> Positions:
    """Required columns come first. Each later one goes to the next optional column of its kind."""
    positions, left = _chosen(None, width, line, spec)
    if spec.schema.attributes and not positions:
        raise ParseError(
            line,
            f"needs a header that names {spec.header} and each other column; without one, "
            f"{spec.advice(value='POSITION')}",
        )
    needed = [column for column in left if column.required]
    rest = [at for at in range(width) if at not in skipped and at not in positions.values()]
    if len(rest) < len(needed):
        raise ParseError(line, f"has too few columns; {spec.header} are needed")
    for column, at in zip(needed, rest, strict=False):
        kind = kind_of(sample(at))
        if kind == "time" or (kind == "unix" and column.kind == "number"):
            raise ParseError(
                line,
                f"there is no header, and column {at + 1} holds times, not the {column.name}; "
                f"{spec.advice(value='POSITION')}",
            )
        positions[column.name] = at
    optional = [] if spec.schema.attributes else [c for c in left if not c.required]
    kinds = {
        at: kind_of(sample(at)).replace("unix", "time")
        for at in rest[len(needed) :][:_MOST_TRIED]
        if optional
    }
    for at, kind in kinds.items():
        # An owner who has placed columns would have said which of several was meant.
        if any(spec.given.values()) and list(kinds.values()).count(kind) > 1:
            continue
        if fitting := next((c for c in optional if kind in (c.kind, "blank")), None):
            positions[fitting.name] = at
            optional.remove(fitting)
    return positions


def kind_of(cells: Sequence[str]) -> str:
    """What most of a column's top holds: "unix" times, a "number", a "time", "text" or "blank"."""
    sample = [cell for cell in cells[:200] if cell.lower() not in BLANKS]
    if not sample:
        return "blank"
    for kind, fits in (("unix", _is_unix_time), ("number", is_number), ("time", is_date)):
        if 2 * sum(map(fits, sample)) > len(sample):
            return kind
    return "text"


def _is_unix_time(cell: str) -> bool:
    whole = cell.partition(".")[0]
    return whole.isdigit() and len(whole) >= 8
