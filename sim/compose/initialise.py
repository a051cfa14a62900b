"""The `init` service: issue credentials, and deal each experiment's table among the peers."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.runtime.folder import write_private
from veilmesh.sim.compose.choices import Experiment
from veilmesh.sim.compose.tables import Tables, submit_options
from veilmesh.sim.deploy.provision import Provisioner
from veilmesh.sim.experiment.inputs import Inputs
from veilmesh.sim.experiment.prepare import side_inputs
from veilmesh.sim.tasks import SideInputs, find_task


def initialise(
    root: Path,
    work: Sequence[tuple[Experiment, Tables]],
    *,
    keyserver: str,
    collector: str,
    peers: Mapping[str, str],
    budget: float,
) -> None:
    cluster = Provisioner(root, keyserver, collector)
    for name, address in peers.items():
        cluster.add_peer(name, address)
    for experiment, tables in work:
        protocol, settings = experiment.protocol, experiment.settings
        # Read the files for scoring too, so that a bad one stops `up` before any role starts.
        options = submit_options(experiment, tables)
        inputs = Inputs(options)
        table = inputs.read_data(tables["data"], protocol.schema)
        side = side_inputs(protocol, options, inputs)
        find_task(protocol)(table, side, settings, None)
        inputs.check_columns_used()
        cluster.deal(experiment.dataset, table, protocol, settings, SideInputs(items=side.items))
    try:
        # The volumes may be older than the image, and than some of its protocols.
        cluster.apply({"budget": budget, "protocols": list(registry.LOCATIONS)})
        for experiment, tables in work:
            _forget_runs_on_other_data(root / "operator", experiment, tables["data"])
    except OSError as error:
        raise InputError(f"{error.filename or root}: {error.strerror}") from None
    for experiment, _ in work:
        shares = [len(cluster.register.peers[name].datasets[experiment.dataset]) for name in peers]
        print(f"Dealt {experiment.dataset}: {sum(shares):,} users among {len(peers)} peers.")


def _forget_runs_on_other_data(operator: Path, experiment: Experiment, data: Path) -> None:
    """An interrupted run is taken up by the next `up`, but must not pass for a run on new data."""
    record = operator / f"{experiment.dataset}.sha256"
    reading = repr(experiment.reading).encode() if experiment.reading else b""
    digest = hashlib.sha256(data.read_bytes() + reading).hexdigest().encode()
    if record.exists() and record.read_bytes() != digest:
        for pending in operator.glob("pending-*.msgpack"):
            pending.unlink()
    write_private(record, digest)
