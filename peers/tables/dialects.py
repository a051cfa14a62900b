"""Lists of edges as SNAP, KONECT, Matrix Market and networkx write them."""

import re
from dataclasses import dataclass

from veilmesh.peers.tables.problems import Unreadable

_MATRIX = re.compile(r"%%?MatrixMarket matrix +(\w+)(.*)", re.IGNORECASE)
_SIZES = re.compile(r"(?:[ \t]*+(?:%[^\r\n]*+)?[\r\n])*+[ \t]*(\d+[ \t]+\d+[ \t]+(\d{1,18}))\s")
_REMARKS = {
    r"% *sym\b|#.*\bundirected\b": "its comments call the graph undirected; a "
    "row is a friendship with --undirected, and otherwise one arc",
    r"% *bip\b": "its comments call the graph bipartite, but one id in both columns is one node",
}
_FIRST_ROW = re.compile(r"(?:\s++|#[^\r\n]*+)*+([^\r\n]*+)")
_ENDS_IN_A_DICT = re.compile(r"[^{]*[ \t,;]\{('.*)?\}")
_DICTS = re.compile(r"^([^{\r\n]*+)\{[^\r\n]*\}(?=\r?$)", re.MULTILINE)
_TUPLES = re.compile(r"\([^(),]*+,[^()]*+\)[ ,]\(")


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


def without_edge_data(text: str) -> str:
    """`networkx.write_edgelist` ends each line in a dict, and quotes none of its separators."""
    first = _FIRST_ROW.match(text)
    assert first is not None  # the pattern also matches nothing
    if _TUPLES.match(first[1]):
        cause = "its nodes are tuples, which hold the separator; separate them with tabs"
        raise Unreadable(None, cause)
    return _DICTS.sub(r"\1", text) if _ENDS_IN_A_DICT.fullmatch(first[1]) else text


def remarks_on_graph(text: str) -> list[str]:
    top = text[:1000].splitlines()[:3]
    return [
        remark
        for pattern, remark in _REMARKS.items()
        if any(re.match(pattern, line, re.IGNORECASE) for line in top)
    ]
