"""What a run will cost, said before it starts."""

import pkgutil
from typing import TYPE_CHECKING

from veilmesh.sim.engines.base import cores
from veilmesh.sim.report import units

if TYPE_CHECKING:
    from veilmesh.sim.launcher import Job

_ESTIMATORS = {
    "dgc-ldp": "clustering:dgc_ldp",
    "lf-gdpr": "clustering:lf_gdpr",
    "ldpgen": "clustering:ldpgen",
    "mirec": "mirec:estimate",
    "cdmf": "cdmf:estimate",
}


def forecast(job: "Job") -> str | None:
    """A sentence, for a protocol that has a model of its costs."""
    if job.protocol.name not in _ESTIMATORS:
        return None
    estimate = pkgutil.resolve_name(f"{__name__}.{_ESTIMATORS[job.protocol.name]}")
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
    waits = "the network's waits and " if job.weather and job.engine != "virtual" else ""
    return f"Estimate: about {units.duration(expected.seconds)} and {size}, {waits}scoring aside."
