"""The `init` service: issue credentials, and deal each experiment's table among the peers."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.runtime.folder import write_private
from veilmesh.sim.compose.choices import Experiment
from veilmesh.sim.compose.tables import Tables, submit_options
from veilmesh.sim.conditions.topology import social_graph
from veilmesh.sim.deploy.pending import pending_files
from veilmesh.sim.deploy.provision import Provisioner
from veilmesh.sim.experiment.inputs import Inputs
from veilmesh.sim.experiment.prepare import side_inputs
from veilmesh.sim.tasks import SideInputs, find_task, friends_option


def initialise(
    root: Path,
    work: Sequence[tuple[Experiment, Tables]],
    *,
    keyserver: str,
    collector: str,
    peers: Mapping[str, str],
    budget: float,
    further: Sequence[str] = (),
) -> None:
    """`further` has an address for each key server after the first that a run could ask for."""
    cluster = Provisioner(root, keyserver, collector)
    promised = [each.protocol.privacy(each.settings) for each, _ in work]
    keyservers = max(privacy.keyservers for privacy in promised)
    is_strict = any(privacy.noise == "every-server" for privacy in promised)
    cluster.set_servers(
        None, further[: keyservers - 1], "every-server" if is_strict else "keyserver"
    )
    demands = cluster.register.demands() | {"min_keyservers": keyservers if is_strict else 1}
    names = cluster.add_usual_peers(peers)
    for experiment, tables in work:
        protocol, settings = experiment.protocol, experiment.settings
        # Read the files for scoring too, so that a bad one stops `up` before any role starts.
        options = submit_options(experiment, tables)
        inputs = Inputs(options)
        table = inputs.read_data(tables["data"], protocol.schema)
        side = side_inputs(protocol, options, inputs)
        if side.friends is not None and friends_option(protocol) != "friends":
            raise InputError(f"--friends is not an option of {protocol.name}")
        task = find_task(protocol)(table, side, settings, None)
        social_graph(side.friends, task.users)
        inputs.check_columns_used()
        if task.partner is None:
            public = SideInputs(items=side.items, friends=side.friends)
            cluster.deal(experiment.dataset, table, protocol, settings, public)
        else:
            cluster.hand_out(experiment.dataset, (table, task.partner), protocol)
    try:
        # The volumes may be older than the image, and than some of its protocols.
        cluster.apply({"budget": budget, "protocols": list(registry.LOCATIONS), **demands})
        for experiment, tables in work:
            _forget_runs_on_other_data(root / "operator", experiment, tables)
    except OSError as error:
        raise InputError(f"{error.filename or root}: {error.strerror}") from None
    for experiment, _ in work:
        dataset = experiment.dataset
        held = {name: cluster.register.peers[name].datasets.get(dataset, []) for name in names}
        if experiment.protocol.partner:
            where = (f"{user}'s table to {name}" for name in names for user in held[name])
            print(f"Dealt {dataset}: {' and '.join(where)}.")
        else:
            users = sum(map(len, held.values()))
            print(f"Dealt {dataset}: {users:,} users among {len(names)} peers.")
    if left_out := len(set(cluster.left_out)):
        print(f"Left out {left_out:,} users, whose peers are revoked or were invited.")


def _forget_runs_on_other_data(operator: Path, experiment: Experiment, tables: Tables) -> None:
    """An interrupted run is taken up by the next `up`, but must not pass for a run on new data."""
    record = operator / f"{experiment.dataset}.sha256"
    reading = repr(experiment.reading).encode() if experiment.reading else b""
    trained_on = (tables[name] for name in ("data", "partner", "friends") if name in tables)
    rows = b"".join(path.read_bytes() for path in trained_on)
    digest = hashlib.sha256(rows + reading).hexdigest().encode()
    if record.exists() and record.read_bytes() != digest:
        for pending in pending_files(operator):
            with suppress(InputError):  # a damaged one cannot be taken up
                if (plan := pending.load()) and plan.dataset == experiment.dataset:
                    pending.forget()
    write_private(record, digest)
