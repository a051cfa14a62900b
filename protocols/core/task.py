"""A task that a protocol brings with it: its own output table, and its own scorer."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from veilmesh.protocols.core.tables import Column, Rows, Schema

# A metric's name says which way it runs, so that a stored result can be read without its scorer.
ERROR_METRIC = re.compile(r"rmse|mae|(\w+_)?(error|loss)")
# These names become flags' values, columns, and labels in plots and LaTeX.
METRIC_NAME = re.compile(r"[a-z][a-z0-9_]{0,31}")
BASELINE_NAME = re.compile(r"[a-z][a-z0-9-]{0,31}")

Measures = Mapping[str, float | Mapping[str, float]]  # by metric: one score, or one for each user


@dataclass(frozen=True, kw_only=True)
class Truth:
    """What the experimenter knows, and no role does. Rows are by user."""

    settings: Any
    catalogue: Any
    data: Mapping[str, Rows]  # what each terminal was given
    test: Mapping[str, Rows]  # only of users who have test rows


@dataclass(frozen=True, kw_only=True, eq=False)
class Task:
    """Its functions run with the experimenter. Protocols that share one can be compared."""

    name: str
    output: type  # what the collector returns; with `per_user`, what each terminal returns
    columns: Sequence[str]
    table: Callable[[Any], Iterable[Sequence[object]]]  # the rows for one output
    per_user: bool = False
    metrics: Mapping[str, Literal["higher", "lower"]] = field(default_factory=dict)  # is better
    score: Callable[[Any, Truth], Measures] | None = None
    baselines: Callable[[Truth], Mapping[str, Any]] | None = None  # outputs to score likewise
    needs_test: bool = False  # whether it is scored on rows that terminals never get

    def __post_init__(self) -> None:
        header = ["user"] * self.per_user + list(self.columns)
        is_text = not isinstance(self.columns, str) and all(type(name) is str for name in header)
        if not (self.columns and is_text and len(set(header)) == len(header)):
            raise ValueError("a task's columns must be distinct names; per_user adds `user` itself")
        if bool(self.metrics) != bool(self.score):
            raise ValueError("a task's `metrics` and `score` go together")
        for name, better in self.metrics.items():
            if not METRIC_NAME.fullmatch(name):
                raise ValueError(f"a metric's name is up to 32 of a-z, 0-9 and _, not {name!r}")
            if better != ("lower" if ERROR_METRIC.fullmatch(name) else "higher"):
                raise ValueError(
                    f"the metric {name!r} cannot be {better!r}: one whose name is rmse or mae, or "
                    "ends in error or loss, is 'lower', and any other is 'higher'"
                )

    def __str__(self) -> str:
        return self.name


def schema(name: str, /, **columns: Literal["id", "text", "number", "time"]) -> Schema:
    """A kind of table, with each column's name and kind. A file may have further columns."""
    kinds = ("id", "text", "number", "time")
    if not columns or not all(kind in kinds for kind in columns.values()):
        raise ValueError(f"a schema needs columns, each one of {', '.join(kinds)}")
    return Schema(name, tuple(Column(column, kind) for column, kind in columns.items()))
