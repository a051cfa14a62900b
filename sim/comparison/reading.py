"""A comparison's tables, read as each of its runs will read them."""

from collections.abc import Mapping
from pathlib import Path

import msgspec

from veilmesh.protocols.core.tables import Table
from veilmesh.sim.comparison.fingerprint import check_plain_file
from veilmesh.sim.comparison.grid import Point
from veilmesh.sim.experiment.central import check_options
from veilmesh.sim.experiment.inputs import DATA, Inputs, follow_undirected
from veilmesh.sim.experiment.prepare import prepare
from veilmesh.sim.tasks.base import Task


class Tables:
    def __init__(self, data: Path, in_memory: Mapping[str, object]) -> None:
        """`in_memory` has the DataFrames and graphs, by option."""
        self._data, self._in_memory = data, in_memory
        self.data = in_memory.get(DATA, data)

    def side(self, point: Point) -> dict[str, object]:
        return {option: table for option, table in self._in_memory.items() if option in point.given}

    def read(self, point: Point) -> tuple[Inputs, Table]:
        for option, value in {DATA: self._data, **msgspec.structs.asdict(point.options)}.items():
            if isinstance(value, Path) and option not in ("out", *self._in_memory):
                check_plain_file(value)
        inputs = Inputs(point.options, self.side(point))
        return inputs, inputs.read_data(self.data, point.protocol.schema)

    def prepare(self, point: Point, inputs: Inputs, table: Table) -> Task:
        check_options(point.protocol, point.options)
        table, settings = follow_undirected(table, point.settings)
        return prepare(point.protocol, table, point.options, settings, inputs)[0]
