"""What the comments above a SNAP, KONECT or Matrix Market file say about its rows."""

import re
from dataclasses import dataclass

from veilmesh.peers.tables.problems import Unreadable

_MATRIX = re.compile(r"%%?MatrixMarket matrix +(\w+)(.*)", re.IGNORECASE)
_SIZES = re.compile(r"(?:[ \t]*+(?:%[^\r\n]*+)?[\r\n])*+[ \t]*(\d+[ \t]+\d+[ \t]+(\d{1,18}))\s")
_REMARKS = {
    r"% *sym\b|#.*\bundirected\b": "its comments call the graph undirected; to read each row as a "
    "friendship, and not as one arc, a run needs --undirected",
    r"% *bip\b": "its comments call the graph bipartite, but one id in both columns is one node",
}


@dataclass(frozen=True)
class Matrix:
    text: str  # without the line of sizes, which would pass for a row
    entries: int
    symmetric: bool


def matrix_market(text: str) -> Matrix | None:
    if not (banner := _MATRIX.match(text[:200])):
        return None
    if banner[1].lower() != "coordinate":
        raise Unreadable(1, "this is a dense Matrix Market array; save it in coordinate form")
    if not (sizes := _SIZES.match(text)):
        raise Unreadable(1, "this Matrix Market file lacks its line of rows, columns and entries")
    rest = text[: sizes.start(1)] + text[sizes.end(1) :]
    return Matrix(rest, int(sizes[2]), "symmetric" in banner[2].lower())


def remarks_on_graph(text: str) -> list[str]:
    top = text[:1000].splitlines()[:3]
    return [
        remark
        for pattern, remark in _REMARKS.items()
        if any(re.match(pattern, line, re.IGNORECASE) for line in top)
    ]
