"""One run of a comparison, in a process of its own."""

from pathlib import Path
from typing import Any

import msgspec

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.sim.comparison import common, handover
from veilmesh.sim.comparison.evidence import Evidence
from veilmesh.sim.comparison.fingerprint import Fingerprinter
from veilmesh.sim.comparison.grid import Point
from veilmesh.sim.comparison.reading import Tables
from veilmesh.sim.comparison.store import Finished, Store
from veilmesh.sim.experiment.run import run_experiment
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.options.resolve import resolve
from veilmesh.sim.system.worker import work
from veilmesh.sim.tasks.base import Scores


class Request(msgspec.Struct, frozen=True, kw_only=True):
    protocol: str
    location: str
    data: str
    handed: dict[str, str]
    given: dict[str, Any]
    common_top: int | None
    fingerprint: str
    seed: int
    folder: str

    @property
    def key(self) -> str:
        return f"{self.fingerprint}-{self.seed}"


def carry_out(request: Request, jobs: int) -> None:
    registry.register(request.protocol, request.location)
    protocol, data = registry.find(request.protocol), Path(request.data)
    options, settings = resolve(protocol, RunOptions, request.given)
    options = msgspec.structs.replace(options, out=None, seed=request.seed)
    point = Point(protocol, {}, request.given, options, settings)
    handed = {option: Path(path) for option, path in request.handed.items()}

    def check_unchanged() -> None:
        found = Fingerprinter(handed, request.common_top).of(protocol.name, data, options, settings)
        if found != request.fingerprint:
            raise RunFailed("an input file, or veilmesh itself, changed during the comparison")

    check_unchanged()
    tables = Tables(data, {option: handover.load(path) for option, path in handed.items()})
    result = run_experiment(
        protocol,
        tables.data,
        options,
        settings,
        lambda _: None,
        tables.side(point),
        draws=False,
    )
    if request.common_top:
        inputs, table = tables.read(point)
        evidence = common.rescored(result, common.judge(inputs, table, options, request.common_top))
    else:
        evidence = Evidence.of(result._scores or Scores())
    check_unchanged()
    Store(Path(request.folder)).save(
        Finished(key=request.key, jobs=jobs, result=result.summary, evidence=evidence)
    )


if __name__ == "__main__":
    work(lambda fields, jobs: carry_out(Request(**fields), jobs))
