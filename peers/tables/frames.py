"""pandas DataFrames. A frame is only read."""

from typing import Any

import pandas

from veilmesh.peers.tables import limits
from veilmesh.peers.tables.headers import ColumnSpec
from veilmesh.peers.tables.source import ParseError, RawTable
from veilmesh.peers.tables.typed import UnnamedIndex, as_cells, read_typed
from veilmesh.protocols.core.tables import Column


def read_frame(frame: pandas.DataFrame, spec: ColumnSpec) -> RawTable:
    """Named levels of the index are columns too, and come first, as after `reset_index()`."""
    limits.check_shape(*frame.shape)
    if frame.columns.nlevels > 1:
        raise ParseError(None, "its columns have several levels of names; give each one name")
    labels = list(frame.columns)
    levels = [
        (at, str(name))
        for at, name in enumerate(frame.index.names)
        if name is not None and name not in labels
    ]
    names = [name for _, name in levels] + [str(label) for label in labels]
    for name, given in spec.given.items():
        number = int(given) if given.isdecimal() and len(given) < 10 else None
        if number in labels and labels.index(number) + len(levels) + 1 != number:
            cause = f"{given} may be a label or a position from 1; give the columns names"
            raise ParseError(None, f"--columns {spec.choices.prefix}{name}={given}: {cause}")

    def cells(at: int, column: Column) -> list[str]:
        if at < len(levels):
            return _cells(pandas.Series(frame.index.get_level_values(levels[at][0])), column)
        return _cells(frame.iloc[:, at - len(levels)], column)

    def index_cells(column: Column) -> list[str]:
        return _cells(pandas.Series(frame.index), column)

    index = None
    if frame.index.names == [None]:
        is_text = pandas.api.types.infer_dtype(frame.index) in ("string", "categorical")
        index = UnnamedIndex(index_cells if is_text else None)
    return read_typed(names, len(frame), cells, spec, index)


def _cells(series: Any, column: Column) -> list[str]:
    kind = series.dtype
    if isinstance(kind, pandas.CategoricalDtype):
        kind = kind.categories.dtype
    bits = min(8 * kind.itemsize, 64) if kind.kind == "f" and hasattr(kind, "itemsize") else 64
    missing = series.isna().tolist()
    values = series.astype(object).tolist()
    if bits < 64:  # 4.1 in single precision is 4.1, not 4.099999904632568
        values = series.to_numpy(f"float{bits}", na_value=float("nan")).astype(str).tolist()
        values = list(map(float, values))
    return as_cells(
        (None if gap else v for v, gap in zip(values, missing, strict=True)), column, bits
    )
