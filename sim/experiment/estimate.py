"""What a run will cost, said before it starts."""

from dataclasses import dataclass

from veilmesh.sim.engines.launcher import Job
from veilmesh.sim.hooks import hooks_of
from veilmesh.sim.report import units
from veilmesh.sim.system.cpu import cores


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """For a whole run over processes on this machine's loopback, with nobody dropping out."""

    seconds: float  # from starting the roles to their last message
    bytes: int  # on the wire


def forecast(job: Job) -> str | None:
    """A sentence, for a protocol that has a model of its costs."""
    if (estimate := hooks_of(job.protocol).load("estimate")) is None:
        return None
    expected = estimate(
        job.settings,
        job.catalogue,
        job.table,
        job.users,
        hosts=job.hosts or max(2, cores()),
        cores=1 if job.engine == "virtual" else cores(),
        friends=job.friends,
    )
    size = f"{units.size(expected.bytes)} on the wire"
    if job.engine == "dask":
        return f"Estimate: about {size}."
    waits = "the network's waits and " if job.link_conditions and job.engine != "virtual" else ""
    return f"Estimate: about {units.duration(expected.seconds)} and {size}, {waits}scoring aside."
