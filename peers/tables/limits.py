"""How large a table may be. Below these, time and memory grow in step with its size."""

from veilmesh.peers.tables.source import ParseError

MAX_BYTES = 256 << 20  # packed or unpacked
MAX_GRAPH_BYTES = 64 << 20  # networkx needs many times a file's size in memory
MAX_GRAPH_TAGS = 4_000_000
MAX_LINE_BYTES = 1 << 20  # and so a cell
MAX_ROWS = 20_000_000
MAX_COLUMNS = 16_384  # as in a spreadsheet
MAX_CELLS = 100_000_000


def check_bytes(size: int, what: str, most: int | None = None) -> None:
    most = most or MAX_BYTES
    if size > most:
        raise ParseError(None, f"{what} is larger than the limit of {most >> 20} MiB")


def check_shape(rows: int, columns: int) -> None:
    for count, most, what in (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    ):
        if count > most:
            raise ParseError(None, f"has {count:,} {what}, more than the limit of {most:,}")
