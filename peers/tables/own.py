"""One user's own table, which may leave out the column that says whose each row is.

Taking other people's rows for the user's own would do more harm than a refusal, so a table counts
as lacking that column only if its header or its cells show it. No catalogue has a say on a peer:
the operator chooses it, and could learn of the rows from whether they were read.
"""

from collections.abc import Container, Sequence
from dataclasses import replace

from veilmesh.peers.tables import headers
from veilmesh.peers.tables.cells import is_number
from veilmesh.peers.tables.headers import ColumnSpec, kind_of
from veilmesh.peers.tables.opening import load, open_table
from veilmesh.peers.tables.reader import named_errors, read_table
from veilmesh.peers.tables.source import ParseError, RawTable, Source
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.schemas import FEEDBACK, RATINGS
from veilmesh.protocols.core.tables import Column, Schema, Table

# Columns that say something of an item, and so are not users under an unknown name.
_DESCRIPTIONS = Column(
    "title",
    synonyms=(
        *("genre", "genres", "year", "category", "course", "tag", "tags", "url", "price"),
        *("review", "comment", "comments", "note", "notes", "remark", "remarks", "description"),
    ),
)
_HIGHEST_USUAL_RATING = 10
_UNIX_YEARS = (6e8, 2.2e9)  # 1989 to 2039, in seconds


def read_own(
    source: Source, schema: Schema, owners: Sequence[str], user: str, known: Container[str] = ()
) -> Table:
    """`read_table`, except that rows with no column for the first of `owners` are `user`'s.

    That column is then missing from `Table.taken`. `known` items may settle a doubt. A
    newcomer has no id, so their `user` is empty.
    """
    owner, options = owners[0], source.options
    with named_errors(source.name):
        source = replace(source, content=load(source.content))
    if options.given.get(owner) == "":
        return _as_own(source, schema, owner, user)
    if owner in options.given or options.layout in ("lists", "matrix") or len(schema.columns) < 2:
        return read_table(source, schema, allow_empty=True)
    advice = f"if every row is one user's, give --columns {options.prefix}{owner}=, or a header"
    advice += f" of just {_own_spec(source, schema, owner).header}"
    try:
        shared = read_table(source, schema, allow_empty=True)
    except InputError as error:
        has_users = _has_users(source, schema, owner, user, known)
        if has_users is None:
            raise InputError(f"{error}. Or, {advice}") from None
        if has_users:
            raise
        return _as_own(source, schema, owner, user)

    if not shared or _is_named(_column(schema, owner), [shared.taken[owner]]):
        return shared
    has_users = _has_users(source, schema, owner, user, known)
    is_of_use = schema.name != RATINGS.name or len(shared.columns) > 2
    is_listed = is_of_use and any(user in shared.columns[name] for name in owners)
    if (has_users and not user) or (is_listed and has_users is not False):
        return shared
    if has_users is False and not is_listed:
        try:
            return _as_own(source, schema, owner, user)
        except InputError:
            if not is_of_use:
                raise
    doubt = f"{source}: it was read as having a {owner} column; {advice}."
    return replace(shared, notes=(*shared.notes, doubt), warnings=(*shared.warnings, doubt))


def _column(schema: Schema, name: str) -> Column:
    return next(column for column in schema.columns if column.name == name)


def _is_named(column: Column, names: Sequence[str | int]) -> bool:
    return any(isinstance(name, str) and headers.is_name_of(column, name) for name in names)


def _own_spec(source: Source, schema: Schema, owner: str) -> ColumnSpec:
    """A bare list is often headed in the plural."""
    first, *others = (column for column in schema.columns if column.name != owner)
    plurals = (f"{name}s" for name in (first.name, *first.synonyms, *first.fallbacks))
    columns = (replace(first, fallbacks=(*first.fallbacks, *plurals)), *others)
    key = tuple(name for name in schema.key if name != owner)
    given = {name: at for name, at in source.options.given.items() if name != owner}
    options = replace(source.options, given=given, lacks_owner=True)
    return ColumnSpec(replace(schema, columns=columns, key=key), options)


def _as_own(source: Source, schema: Schema, owner: str, user: str) -> Table:
    spec = _own_spec(source, schema, owner)
    table = read_table(replace(source, options=spec.options), spec.schema, allow_empty=True)
    if schema is FEEDBACK and table.taken.get("rating") == 2:  # optional here, but no guess
        options = replace(spec.options, hints={"rating": 2})
        table = read_table(replace(source, options=options), spec.schema, allow_empty=True)
    note = f"{source} has no {owner} column, so all its rows were taken as one user's."
    columns = {owner: [user] * len(table), **table.columns}
    return replace(table, columns=columns, notes=(note, *table.notes))


def _has_users(
    source: Source, schema: Schema, owner: str, user: str, known: Container[str]
) -> bool | None:
    """None if the table does not show it."""
    spec = _own_spec(source, schema, owner)
    if source.options.has_catalogue:
        kept = [replace(c, required=c.required and not c.in_catalogue) for c in spec.schema.columns]
        spec = replace(spec, schema=replace(spec.schema, columns=tuple(kept)))
    try:
        raw = open_table(source.content, spec)
    except ParseError:
        return True
    if raw is None or raw.positions is not None or raw.parsed:
        return True
    if raw.has_header:
        return _by_header(raw, _column(schema, owner), spec)
    if len(raw.names) == 1:
        return None if _may_be_spaced_columns(raw, known) else False
    if 2 * raw.sample(0).count(user) > len(raw.sample(0)):
        return True
    if (shown := _by_cells(raw, spec)) is not None:
        return shown
    first, *later = (any(cell in known for cell in raw.sample(at)) for at in range(len(raw.names)))
    return any(later) if first != any(later) else None


def _may_be_spaced_columns(raw: RawTable, known: Container[str]) -> bool:
    lines = raw.sample(0)
    spaced = [words for line in lines if len(words := line.split()) > 1]
    if raw.unit != "line" or any(line in known for line in lines if " " in line):
        return False
    return 2 * len(spaced) >= len(lines) or any(all(map(is_number, words)) for words in spaced)


def _by_header(raw: RawTable, owner: Column, spec: ColumnSpec) -> bool | None:
    # A header between spaces is one name to a reader that expects a list.
    if _is_named(owner, raw.names if len(raw.names) > 1 else str(raw.names[0]).split()):
        return True
    meant = (*spec.schema.columns, _DESCRIPTIONS)
    unknown = [
        name
        for name in map(str, raw.names)
        if headers.may_name_ids(name) and not any(_is_named(column, [name]) for column in meant)
    ]
    lacking = [c for c in spec.required if c.kind == "id" and not _is_named(c, raw.names)]
    # With a title at hand, the one unknown column could be either the item or the user.
    spare = len(lacking) - _is_named(_DESCRIPTIONS, raw.names) if lacking else 0
    return False if len(unknown) <= spare else None


def _by_cells(raw: RawTable, spec: ColumnSpec) -> bool | None:
    """With no header, it turns on whether any column but the first can hold ids."""
    first = raw.sample(0)
    repeats = 2 * len(set(first)) <= len(first)  # as users do, and one user's items seldom
    later = [[cell for cell in raw.sample(at) if cell] for at in range(1, len(raw.names))]
    kinds = [kind_of(cells) for cells in later]
    if "text" in kinds:
        return True if kinds[0] == "text" else None
    unix, numbers = (
        [_numbers(cells) for cells, its in zip(later, kinds, strict=True) if its == kind]
        for kind in ("unix", "number")
    )
    seconds = (each / 1000 if each > 1e11 else each for column in unix for each in column)
    are_times = all(_UNIX_YEARS[0] < each < _UNIX_YEARS[1] for each in seconds)
    if numbers and (shown := _by_numbers(numbers, first, repeats, spec.schema)) is not False:
        return shown if kinds[0] == "number" else None
    if not are_times or len(unix) + kinds.count("time") > 1 or (kinds[0] == "unix" and repeats):
        return None
    return False


def _by_numbers(
    columns: list[list[float]], first: Sequence[str], repeats: bool, schema: Schema
) -> bool | None:
    """One user's table has one such column for a rating, or two for a place."""
    measures = [column for column in schema.columns if column.kind == "number"]
    numbers, is_placed = columns[0], any(column.in_catalogue for column in measures)
    are_whole = all(number.is_integer() for number in numbers)
    if not measures or len(columns) != 1 + is_placed or (repeats and not is_placed):
        return True if are_whole or not measures else None
    if is_placed or not are_whole:
        return are_whole
    high = sum(abs(number) > _HIGHEST_USUAL_RATING for number in numbers)
    if schema.name == RATINGS.name:  # users and items alone would be of no use
        return False if 4 * high < len(numbers) else None
    is_each_once = len(set(first)) == len(first)
    return False if not high and is_each_once and len(set(numbers)) < len(numbers) else None


def _numbers(cells: Sequence[str]) -> list[float]:
    return [float(cell.replace(",", ".")) for cell in cells if _is_plain_number(cell)]


def _is_plain_number(cell: str) -> bool:
    return is_number(cell) and cell.lstrip("-").replace(",", ".").replace(".", "", 1).isdecimal()
