"""The item table as a catalogue: what kind each attribute is, and its values in words."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from veilmesh.peers.tables import Readable, read_table
from veilmesh.peers.tables.cells import BLANKS, typed_features
from veilmesh.protocols.builtin.mpa_frf.records import (
    MOST_VALUES,
    MOST_VALUES_IN_ALL,
    Attribute,
    Catalogue,
)
from veilmesh.protocols.core.errors import InputError, listed
from veilmesh.protocols.core.schemas import ITEMS
from veilmesh.protocols.core.tables import Table

Cells = Sequence[str | None]

_SCHEMA = replace(ITEMS, columns=ITEMS.columns[:2])  # here a course is an attribute like any other
_BINS = 8
_YES = frozenset({"yes", "y", "true", "t", "1", "1.0", "x"})
_NO = frozenset({"no", "n", "false", "f", "0", "0.0"})
_EMPTY = BLANKS - {"none"} | {"?", "(no genres listed)"}  # "none" is a fair value of a category
_DATE = re.compile(r"[0-9]{4}-[01][0-9]-[0-3][0-9]([ T].*)?")
_ID = re.compile(r".*([_ ](id|ID)|[a-z](Id|ID))|id|ID")
_KINDS = {"flag": "yes or no", "number": "numbers", "category": "categories"}
_UNUSED = "not used, being ids or the same for all items or for none"
_MOST_NAMED = 6


def read_catalogue(path: Readable | None, notes: list[str]) -> Catalogue:
    if path is None:
        raise InputError("give the items and their attributes with --items")
    table = read_table(path, _SCHEMA)
    table = table.take(sorted(range(len(table)), key=table.columns["item"].__getitem__))
    notes += table.notes
    attributes, read_as = [], defaultdict(list)
    for name, column in table.columns.items():
        if name in ("item", "name"):
            continue
        cells = [" ".join((cell or "").split()) for cell in column]
        known = [None if cell.lower() in _EMPTY else cell for cell in cells]
        found = _attributes(name, known, table, notes)
        attributes += found
        kind = _UNUSED if not found else _KINDS[found[0].kind] if found[0].name == name else "lists"
        read_as[kind].append(name)
    if not attributes:
        raise InputError(
            f"{table.source}: no attribute to learn tastes from; add a column, such as a genre or "
            "a price, whose values differ and are shared by several items"
        )
    if (values := sum(len(a.values) for a in attributes)) > MOST_VALUES_IN_ALL:
        raise InputError(
            f"{table.source}: the attributes have {values:,} values in all, where each yes or no "
            f"and each entry of a list has two. The limit is {MOST_VALUES_IN_ALL}; leave out some "
            "columns"
        )
    readings = "; ".join(f"{kind}: {listed(names, _MOST_NAMED)}" for kind, names in read_as.items())
    notes.append(f"{table.source}: {readings}.")
    return Catalogue(items=list(table.columns["item"]), attributes=attributes)


def _attributes(name: str, cells: Cells, table: Table, notes: list[str]) -> list[Attribute]:
    spelt = {cell.lower() for cell in cells if cell is not None}
    if spelt <= _YES | _NO:
        # Where only "yes" is ever written, a blank is how the file says no.
        blank = 2 if spelt & _NO else 0
        return _flag(name, [blank if c is None else int(c.lower() in _YES) for c in cells])
    if _ID.fullmatch(name) and len(spelt) == len(cells) - cells.count(None):
        return []
    if all(map(_DATE.fullmatch, filter(None, cells))):
        return _number(name, [float(cell[:4]) if cell else None for cell in cells])
    typed = typed_features(replace(table, columns={name: cells}), "items.")[name]
    if any(isinstance(cell, float) for cell in typed):
        return _number(name, typed)
    lists = _lists(cells)
    values = _commonest(name, lists, notes)
    if any(len(own) > 1 for own in lists):
        codes = {v: [int(v in own) if own else 2 for own in lists] for v in values}
        return [flag for value in values for flag in _flag(value, codes[value])]
    position = {value: at for at, value in enumerate(values)}
    coded = bytes(position.get(min(own, default=""), len(values)) for own in lists)
    if len(values) < 2:
        return _flag(values[0], [1 - code for code in coded]) if values else []
    return [Attribute(name=name, kind="category", values=values, codes=coded)]


def _lists(cells: Cells) -> list[set[str]]:
    """Commas separate only where that leaves fewer values, so "Paris, Texas" stays whole."""
    ways = [
        [{part.strip() for part in re.split(marks, cell or "")} - {""} for cell in cells]
        for marks in ("[|;]", "[|;,]")
    ]
    return min(ways, key=lambda lists: len(set().union(*lists)))


def _commonest(name: str, lists: Sequence[set[str]], notes: list[str]) -> list[str]:
    """A value that only one item has says nothing about any other."""
    counts = Counter(value for own in lists for value in own)
    shared = sorted((v for v in counts if counts[v] > 1), key=lambda v: (-counts[v], v))
    if len(shared) > MOST_VALUES:
        notes.append(f"Of the {len(shared):,} values of {name}, the commonest {MOST_VALUES} count.")
    return sorted(shared[:MOST_VALUES])


def _flag(name: str, codes: Sequence[int]) -> list[Attribute]:
    if not {0, 1} <= set(codes):
        return []
    return [Attribute(name=name, kind="flag", values=["no", "yes"], codes=bytes(codes))]


def _number(name: str, cells: Sequence[float | None]) -> list[Attribute]:
    """Bins of about equal size, each named by the least and greatest number in it."""
    numbers = np.array(cells, np.float64)
    known = numbers[~np.isnan(numbers)]
    floors = np.unique(known)
    if len(floors) < 2:
        return []
    if len(floors) > _BINS:
        cuts = np.sort(known)[np.arange(_BINS) * len(known) // _BINS]
        # A value that fills several bins, such as 0, gets one to itself.
        crowded, repeats = np.unique(cuts, return_counts=True)
        after = np.searchsorted(floors, crowded[repeats > 1], side="right")
        floors = np.union1d(cuts, floors[after[after < len(floors)]])
    codes = np.where(np.isnan(numbers), len(floors), np.digitize(numbers, floors) - 1)
    values = [
        _span(numbers[codes == at].min(), numbers[codes == at].max()) for at in range(len(floors))
    ]
    return [Attribute(name=name, kind="number", values=values, codes=bytes(codes.tolist()))]


def _span(low: float, high: float) -> str:
    ends = (f"{end:,.10g}" if abs(end) >= 10_000 else f"{end:.6g}" for end in (low, high))
    return " to ".join(dict.fromkeys(ends))
