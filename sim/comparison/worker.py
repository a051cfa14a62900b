"""One run of a comparison, in a process of its own."""

from pathlib import Path
from typing import Any

import msgspec

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.sim.comparison.fingerprint import Fingerprinter
from veilmesh.sim.comparison.store import Finished, Store
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.options.resolve import resolve
from veilmesh.sim.system.worker import work


class Request(msgspec.Struct, frozen=True, kw_only=True):
    protocol: str
    location: str
    data: str
    given: dict[str, Any]
    fingerprint: str
    seed: int
    folder: str

    @property
    def key(self) -> str:
        return f"{self.fingerprint}-{self.seed}"


def carry_out(request: Request, jobs: int) -> None:
    from veilmesh.sim.experiment.run import run_experiment

    registry.register(request.protocol, request.location)
    protocol, data = registry.find(request.protocol), Path(request.data)
    options, settings = resolve(protocol, RunOptions, request.given)
    options = msgspec.structs.replace(options, out=None, seed=request.seed)

    def check_unchanged() -> None:
        if Fingerprinter().of(protocol.name, data, options, settings) != request.fingerprint:
            raise RunFailed("an input file, or veilmesh itself, changed during the comparison")

    check_unchanged()
    result = run_experiment(protocol, data, options, settings, lambda text: None, draws=False)
    check_unchanged()
    Store(Path(request.folder)).save(Finished(key=request.key, jobs=jobs, result=result.summary))


if __name__ == "__main__":
    work(lambda fields, jobs: carry_out(Request(**fields), jobs))
