"""What kind of file this is, by its content. Names mislead: an ".xls" is often a web page."""

import re
from typing import Literal

from veilmesh.peers.tables.problems import Unreadable

_TOP = 1 << 16
_SAVE = "save the sheet as CSV"
_UNPACK = "unpack it and give the table itself, plain or gzipped"
_EXPORT = "export the table as CSV or Parquet"
_REDRAW = "export it as GraphML, GML or a list of edges"

_BINARY = (
    (rb"PK\x03\x04.*?(xl/|\[Content_Types\]\.xml)", "an Excel workbook or Office file", _SAVE),
    (rb"PK\x03\x04.*?opendocument", "an OpenDocument workbook", _SAVE),
    (rb"PK(\x03\x04|\x05\x06)", "a zip archive or a workbook", f"{_UNPACK}, or {_SAVE}"),
    (rb"\xd0\xcf\x11\xe0", "an Excel workbook", _SAVE),
    (rb"\x1f\x8b", "gzipped twice", _UNPACK),
    (rb"\xfd7zXZ\x00", "an xz archive", _UNPACK),
    (rb"BZh[1-9]1AY&SY", "a bzip2 archive", _UNPACK),
    (rb"\x28\xb5\x2f\xfd", "a Zstandard archive", _UNPACK),
    (rb"7z\xbc\xaf|Rar!\x1a", "a 7-Zip or RAR archive", _UNPACK),
    (rb".{257}ustar(\x0000|  \x00)", "a tar archive", _UNPACK),
    (rb"%PDF-", "a PDF", _EXPORT),
    (rb"SQLite format 3\x00", "an SQLite database", _EXPORT),
    (rb"ARROW1\x00|FEA1\x00", "an Arrow or Feather file", _EXPORT),
    (rb"\x93NUMPY", "a NumPy array", _EXPORT),
    (rb"\x80[\x02-\x05]", "a Python pickle, which could run code", _EXPORT),
    (rb"\x89HDF|MATLAB \d\.\d MAT-file", "an HDF5 or MATLAB file", _EXPORT),
    (rb"(RDX[23]\n)?X\n\x00", "an R data file", _EXPORT),
    (rb"\x89PNG|\xff\xd8\xff", "a picture", "give a table"),
)
_TEXT = (
    (r"(<\?xml.*?)?<gexf\b", "a GEXF graph", _REDRAW),
    (r"\*(vertices|network)\s", "a Pajek graph", _REDRAW),
    (r"(strict\s+)?(di)?graph(\s+[\w\"]+)?\s*\{\s*[^\s}']", "a Graphviz graph", _REDRAW),
    (r"<(!doctype html|html[\s>]|table[\s>])", "a web page", f"download the table, or {_SAVE}"),
    (r"<\?xml", "XML, but not GraphML", _EXPORT),
    (r"\{\\rtf", "rich text", "save it as plain text"),
    (
        r"[\[\s]*+\{\s*\"|\[\s*\[\s*[\d\"-]|\[\s*\]\s*\Z",
        "JSON",
        f"{_EXPORT}, as pandas.read_json can",
    ),
    (r"version https://git-lfs", "a Git LFS pointer", "fetch the file with `git lfs pull`"),
)
_GRAPHML = re.compile(r"(<[?!].*?)?<graphml[\s>]", re.DOTALL)
GML_OPENING = re.compile(
    r'(?:\s++|#[^\r\n]*+|(?!graph\b)\w++[ \t]++(?:"[^"]*+"|[\d.]++))*+'
    r"graph\s*\[(?=\s*(?:\w+[\s\[]|[\]#]|\Z))"
)


def is_parquet(data: bytes) -> bool:
    return data.startswith(b"PAR1\x15") or (data.startswith(b"PAR1") and data.endswith(b"\0PAR1"))


def refuse_other_binary(data: bytes) -> None:
    for pattern, kind, advice in _BINARY:
        if re.match(pattern, data[:_TOP], re.DOTALL):
            raise Unreadable(1, f"this is {kind}; {advice}")


def text_format(text: str) -> Literal["graphml", "gml", "delimited"]:
    top = text[:_TOP].lstrip()
    if _GRAPHML.match(top):
        return "graphml"
    if GML_OPENING.match(top):
        return "gml"
    for pattern, kind, advice in _TEXT:
        if re.match(pattern, top, re.DOTALL | re.IGNORECASE):
            raise Unreadable(1, f"this is {kind}; {advice}")
    return "delimited"
