"""From a file, a DataFrame or a graph to the module for its format.

A file's kind is told by its content. Names mislead: an ".xls" is often a web page.
"""

import gzip
import io
import re
import sys
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, NamedTuple

from veilmesh.peers.tables import delimited, limits
from veilmesh.peers.tables.headers import ColumnSpec
from veilmesh.peers.tables.memory import Cells
from veilmesh.peers.tables.shard_file import SHARD_MAGIC, SHARD_SUFFIX, read_shard
from veilmesh.peers.tables.source import ParseError, RawTable
from veilmesh.peers.tables.typed import read_frame, read_json_lines

_ENCODINGS = ["ascii", "utf_8", "utf_16", "utf_32", "cp1252"]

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
    (r"nodedef>", "a GDF graph", _REDRAW),
    (r"dl[\s,]+n\s*=", "a UCINET graph", _REDRAW),
    (r"@relation\s", "an ARFF file", _EXPORT),
    (r"(strict\s+)?(di)?graph(\s+[\w\"]+)?\s*\{\s*[^\s}']", "a Graphviz graph", _REDRAW),
    (r"<(!doctype html|html[\s>]|table[\s>])", "a web page", f"download the table, or {_SAVE}"),
    (r"<\?xml", "XML, but not GraphML", _EXPORT),
    (r"\{\\rtf", "rich text", "save it as plain text"),
    (
        r"[\[\s]*+\{\s*\"|\[\s*\[\s*[\d\"-]|\[\s*\]\s*\Z",
        "JSON",
        f"{_EXPORT}, as pandas.read_json can, or write one record on each line",
    ),
    (
        r"[\[\s]*+\{\s*u?'[^']*+'\s*:",
        "JSON with single quotes, as Python prints it",
        f"{_EXPORT}, or write each record on a line with json.dumps",
    ),
    (r"version https://git-lfs", "a Git LFS pointer", "fetch the file with `git lfs pull`"),
)
# A line that is one record, and then another, or the end if nothing is nested in it.
_JSON_LINES = re.compile(
    r'\s*+\{[ \t]*"(?:[^\r\n]*+(?<=[} \t])\s++\{|[^{\[\r\n]*+(?<=[} \t])\s*+\Z)'
)
_REMARKS = re.compile(r"(?:(?:[%#]|//|```)[^\r\n]*+\s*+)*+")
_LONE_HASH = re.compile(r"\n#\r?\n")
_GRAPHML = re.compile(r"(<[?!].*?)?<graphml[\s>]", re.DOTALL)
GML_OPENING = re.compile(
    r'(?:\s++|#[^\r\n]*+|(?!graph\b)\w++[ \t]++(?:"[^"]*+"|[\d.]++))*+'
    r"graph\s*\[(?=\s*(?:\w+[\s\[]|[\]#]|\Z))"
)


class _File(NamedTuple):
    data: bytes
    is_shard: bool  # by its name, which is all that an emptied one has


def load(content: object) -> object:
    """What `open_table` takes. It may be opened twice, and a pipe can be read only once."""
    if isinstance(content, Path):
        return _File(_load_bytes(content), content.suffix == SHARD_SUFFIX)
    return content


def open_table(content: Any, spec: ColumnSpec) -> RawTable | None:
    """networkx and pyarrow are imported only when their formats are met."""
    if isinstance(content, _File):
        if content.is_shard or content.data.startswith(SHARD_MAGIC):
            return read_shard(content.data, spec)
        return _open_file(content.data, spec)
    if isinstance(content, Cells):
        return content.raw()
    if _is_a(content, "pandas", "DataFrame"):
        return read_frame(content, spec)
    if _is_a(content, "networkx", "Graph"):
        from veilmesh.peers.tables.graphs import read_graph

        return read_graph(content, spec)
    kind = type(content)
    name = f"{kind.__module__.partition('.')[0]}.{kind.__name__}".removeprefix("builtins.")
    cause = f"give a path, a pandas DataFrame or a networkx graph, not {name}"
    if _is_a(content, "pandas", "Series"):
        cause += f"; .reset_index() makes a DataFrame, whose columns can be {spec.header}"
    raise ParseError(None, cause)


def _is_a(content: object, library: str, name: str) -> bool:
    return library in sys.modules and isinstance(content, getattr(sys.modules[library], name))


def _open_file(data: bytes, spec: ColumnSpec) -> RawTable | None:
    if data.startswith(b"PAR1\x15") or (data.startswith(b"PAR1") and data.endswith(b"\0PAR1")):
        from veilmesh.peers.tables.parquet import read_parquet

        return read_parquet(data, spec)
    for pattern, kind, advice in _BINARY:
        if re.match(pattern, data[:_TOP], re.DOTALL):
            raise ParseError(1, f"this is {kind}; {advice}")
    text, encoding = _decode(data)
    notes = [" is not UTF-8, so it was read as Windows-1252"] * (encoding == "cp1252")
    if (kind := _text_format(text)) in ("delimited", "json"):
        delimited.check_lines(data)
        raw = read_json_lines(text) if kind == "json" else delimited.read_text(text, spec)
    else:
        limits.check_bytes(len(data), "this graph file", limits.MAX_GRAPH_BYTES)
        from veilmesh.peers.tables.graphs import parse_graph, read_graph

        graph, remarks = parse_graph(text, kind)
        notes += remarks
        raw = read_graph(graph, spec)
    return raw and replace(raw, notes=[*notes, *raw.notes])


def _decode(data: bytes) -> tuple[str, str]:
    """The text and its encoding."""
    if data.isascii() and b"\0" not in data:
        return data.decode(), "ascii"
    import charset_normalizer  # slow to import

    # Ids are not prose, and scoring them as prose mistakes UTF-8 for other encodings. With no
    # sample to score, the first encoding that fits every byte wins.
    match = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        raise ParseError(None, "this is not text in a known encoding; save it as UTF-8")
    return str(match), match.encoding


def _load_bytes(path: Path) -> bytes:
    try:
        if path.is_dir():
            raise ParseError(None, "this is a folder, not a file")
        limits.check_bytes(path.stat().st_size, "the file")
        with path.open("rb") as file:
            data = file.read(limits.MAX_BYTES + 1)  # a pipe has no size to check beforehand
    except (FileNotFoundError, ValueError):  # the second for a name that no file can have
        raise ParseError(None, "no such file") from None
    except OSError as error:
        raise ParseError(None, f"cannot be read: {error.strerror}") from None
    limits.check_bytes(len(data), "the file")
    if data.startswith(b"\x1f\x8b"):
        try:
            with gzip.GzipFile(fileobj=io.BytesIO(data)) as archive:
                data = archive.read(limits.MAX_BYTES + 1)
        except (OSError, EOFError, zlib.error):
            raise ParseError(None, "the gzip data is cut off or damaged") from None
        limits.check_bytes(len(data), "the decompressed file")
    return data


def _text_format(text: str) -> Literal["graphml", "gml", "json", "delimited"]:
    top = text[:_TOP].lstrip()
    if _GRAPHML.match(top):
        return "graphml"
    if GML_OPENING.match(top):
        return "gml"
    remarks = _REMARKS.match(top)
    assert remarks is not None  # the pattern also matches nothing
    top = top[remarks.end() :]
    if _JSON_LINES.match(text.lstrip(), remarks.end()):
        return "json"
    if _is_trivial_graph_format(text):
        raise ParseError(1, f"this is a TGF graph; {_REDRAW}")
    for pattern, kind, advice in _TEXT:
        if re.match(pattern, top, re.DOTALL | re.IGNORECASE):
            raise ParseError(1, f"this is {kind}; {advice}")
    return "delimited"


def _is_trivial_graph_format(text: str) -> bool:
    """Nodes with their captions, a lone #, and edges among those nodes."""
    if text.startswith("#") or not (mark := _LONE_HASH.search(text)):
        return False
    listed = [line.split(None, 1) for line in text[: mark.start()].splitlines() if line.strip()]
    nodes = {cells[0] for cells in listed}
    edges = [
        line.split()[:2] for line in text[mark.end() :][:_TOP].split("\n")[:-1] if line.strip()
    ]
    captions = {caption.strip() for cells in listed for caption in cells[1:]}
    is_list = len(nodes) == len(listed) and (
        nodes.isdisjoint(captions) or all(cells[0] == cells[-1] for cells in listed)
    )
    return (
        is_list and bool(edges) and all(len(ends) == 2 and nodes.issuperset(ends) for ends in edges)
    )
