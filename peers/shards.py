"""Whose rows are whose."""

from collections.abc import Iterable, Sequence

from veilmesh.protocols.core.tables import Rows, Table


def rows_by_owner(
    table: Table, owner_columns: Sequence[str], users: Iterable[str]
) -> dict[str, list[int]]:
    """Each user's row numbers. Rows that belong to none of `users` are left out."""
    owned: dict[str, list[int]] = {user: [] for user in users}
    for row, owners in enumerate(
        zip(*(table.columns[name] for name in owner_columns), strict=True)
    ):
        for owner in owners:
            rows = owned.get(owner)
            if rows is not None and (not rows or rows[-1] != row):
                rows.append(row)
    return owned


def split_rows(table: Table, owner_columns: Sequence[str], users: Iterable[str]) -> dict[str, Rows]:
    owned = rows_by_owner(table, owner_columns, users)
    columns = table.columns.items()
    return {
        user: {name: [values[row] for row in rows] for name, values in columns}
        for user, rows in owned.items()
    }
