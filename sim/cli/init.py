"""`veilmesh init`."""

import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, cast

import typer
from msgspec.structs import replace

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import InputError, Refused, listed
from veilmesh.sim.cli.console import printable
from veilmesh.sim.cli.policy_flags import (
    Accept,
    Allow,
    Budget,
    Noise,
    OneExactRelease,
    RequireEpsilon,
    policy_changes,
)
from veilmesh.sim.cli.reading_flags import DateOrder, Layout, SkipBadRows
from veilmesh.sim.options.columns import COLUMNS_HELP
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.options.resolve import resolve

_DEFAULT_PEERS = 3
_ONLY_WITH_EPSILON = "They refuse every run that has no epsilon."
_ALSO_WITHOUT_EPSILON = (
    "That budget does not limit runs that have no epsilon, and some of those can expose a named "
    "user. Recommended: give `--require-epsilon` to `init` or `peer`, to refuse them."
)


def init(
    folder: Annotated[Path, typer.Argument(help="Where the processes' folders go.")] = Path(
        "cluster"
    ),
    keyserver: Annotated[
        list[str] | None,
        typer.Option(
            metavar="HOST:PORT",
            help="Repeat it for each key server. Default: 127.0.0.1:7401, then 7403 and up.",
        ),
    ] = None,
    keyservers: Annotated[
        int | None,
        typer.Option(
            metavar="K",
            help="How many key servers share the pads of secure sums, up to 5. "
            "cdmf uses only the first.",
        ),
    ] = None,
    noise: Annotated[
        Noise | None,
        typer.Option(
            help="Who adds the noise to secure sums. With every-server, epsilon holds if any one "
            "server is honest, and peers refuse other sums."
        ),
    ] = None,
    collector: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Default: 127.0.0.1:7402.")
    ] = None,
    peer: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[=HOST:PORT]",
            help="Add a peer. Repeatable. With --data the default is three, on this machine.",
        ),
    ] = None,
    outbound_only: Annotated[
        bool,
        typer.Option("--outbound-only", help="Peers that are named with no address only call out."),
    ] = False,
    user: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID",
            help="A user of the one --peer, who brings their own file. Default: the peer's name.",
        ),
    ] = None,
    operator: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Add an operator, such as after revoking one."),
    ] = None,
    data: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A table to deal among the peers.")
    ] = None,
    protocol: Annotated[
        str | None, typer.Option(metavar="NAME", help="The protocol that will read --data.")
    ] = None,
    dataset: Annotated[
        str | None, typer.Option(metavar="NAME", help="What runs call --data. Default: its name.")
    ] = None,
    items: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The catalogue to check --data against.")
    ] = None,
    scale: Annotated[
        str | None, typer.Option(metavar="LOW:HIGH", help="The scale to check --data against.")
    ] = None,
    undirected: Annotated[
        bool, typer.Option("--undirected", help="Give each row of --data to both of its ends.")
    ] = False,
    columns: Annotated[
        str | None, typer.Option(metavar="NAME=COLUMN,...", help=COLUMNS_HELP)
    ] = None,
    layout: Layout = None,
    skip_bad_rows: SkipBadRows = False,
    date_order: DateOrder = None,
    budget: Budget = None,
    accept: Accept = None,
    allow: Allow = None,
    require_epsilon: RequireEpsilon = None,
    one_exact_release: OneExactRelease = None,
) -> None:
    """Make a certificate authority and a folder for each process, or add to them."""
    from veilmesh.peers.policy import DEFAULT_BUDGET
    from veilmesh.protocols.runtime.wire.plan import RELAYED
    from veilmesh.sim.cluster.roles import role_of_process
    from veilmesh.sim.deploy.provision import Provisioner
    from veilmesh.sim.deploy.register import usual_settings
    from veilmesh.sim.experiment.inputs import Inputs, follow_undirected
    from veilmesh.sim.experiment.prepare import side_inputs
    from veilmesh.sim.tasks import task_kind

    changes = policy_changes(budget, accept, allow, require_epsilon, one_exact_release)
    given = {
        "undirected": undirected or None,
        "items": items,
        "scale": scale,
        "columns": columns,
        "layout": layout,
        "skip_bad_rows": skip_bad_rows or None,
        "date_order": date_order and date_order.value,
    }
    if (data is None) != (protocol is None) or (not data and (dataset or any(given.values()))):
        raise InputError("--data and --protocol go together, and the flags about --data need them")
    if outbound_only and not (peer or data):
        raise InputError("--outbound-only is about the peers that --peer or --data adds")
    if user and (data or len(peer or ()) != 1):
        raise InputError("--user needs exactly one --peer, and no --data")
    first, *further = keyserver or [""]
    cluster = Provisioner(folder, first or None, collector)
    cluster.set_servers(keyservers, further, cast(Any, noise and noise.value))
    changes |= cluster.register.demands() if noise else {}
    for name in operator or ():
        cluster.add_operator(name)
    unplaced = RELAYED if outbound_only else None
    if data and not peer:
        cluster.add_usual_peers({f"peer-{n + 1}": unplaced for n in range(_DEFAULT_PEERS)})
    for entry in peer or ():
        name, _, address = entry.partition("=")
        own_name = [] if data or name in cluster.register.peers else [name]
        cluster.add_peer(name, address or unplaced, user or own_name)
    if data and protocol:
        description = registry.find(protocol)
        options, settings = resolve(description, RunOptions, given)
        dataset = dataset or re.sub(r"[^A-Za-z0-9_-]", "-", data.name.partition(".")[0])
        inputs = Inputs(options, to_deal=True)
        table, settings = follow_undirected(inputs.read_data(data, description.schema), settings)
        undirected = getattr(settings, "undirected", False)
        side = side_inputs(description, options, inputs)
        task = cluster.deal(dataset, table, description, settings, side)
        inputs.check_columns_used()
        for line in inputs.understood(task.table, task.notes):
            print(printable(line), file=sys.stderr)
    try:
        written = cluster.apply(changes)
    except OSError as error:
        raise InputError(f"{error.filename or folder}: {error.strerror}") from None

    if left_out := cluster.left_out:
        whose = printable(listed(left_out))
        print(f"The rows of {whose} were not dealt: their peers are revoked, or were invited.")
    if new := cluster.new_peers():
        epsilon = f"{DEFAULT_BUDGET:g}, the default" if budget is None else f"{budget:g}"
        print(
            f"Each user of {listed(new)} has a lifetime budget of epsilon {epsilon}. "
            "`--budget` sets it, for the peers that one `init` names."
        )
        print(_ONLY_WITH_EPSILON if require_epsilon else _ALSO_WITHOUT_EPSILON)
        if protocol:
            usual = usual_settings(cluster.register, description)
            _say_if_refused(description, settings, usual, cluster.register.demands() | changes)
    if noise or keyservers or further:
        print(_whom_sums_trust(cluster.register.keyservers, cluster.register.noise))
    print(f"Keep {printable(str(folder / 'authority'))} secret, and off the running machines.")
    for name in written:
        path = printable(shlex.quote(str(folder / name)))
        if member := cluster.register.peers.get(name):
            place = member.address or "outbound-only"
            print(f"  veilmesh peer {path}  # {place}, users: {len(member.users):,}")
        elif name in cluster.register.servers:
            print(f"  veilmesh {role_of_process(name)} {path}  # {cluster.register.servers[name]}")
    if not (operators := operator or cluster.operators()):
        print("Every operator has been revoked. `veilmesh init --operator NAME` adds one.")
        return
    submitter = printable(shlex.quote(str(folder / operators[0])))
    run = f"{protocol or 'PROTOCOL'} {dataset or 'DATASET'}{' --undirected' * undirected}"
    if protocol:
        taken = task_kind(registry.find(protocol)).side_inputs
        run += " --items FILE" * ("items" in taken) + f" --scale {scale or 'LOW:HIGH'}" * (
            "scale" in taken
        )
    print(f"  veilmesh submit {run} --operator {submitter}")


def _whom_sums_trust(keyservers: int, noise: str) -> str:
    whom = f"any one of the {keyservers} key servers" if keyservers > 1 else "the key server"
    whom += ", or else the collector," * (noise == "every-server")
    text = f"A secure sum holds if {whom} is honest, so give each server to a separate owner."
    if noise == "every-server":
        text += " New peers refuse any weaker sum, as do those named together with `--noise`."
    return text + " cdmf still trusts the first key server alone."


def _say_if_refused(
    protocol: Protocol[Any], settings: Any, usual: Mapping[str, object], changes: Mapping[str, Any]
) -> None:
    from veilmesh.peers.policy import Policy

    policy = Policy(**{"protocols": list(registry.LOCATIONS), **changes})
    try:
        policy.check(protocol.name, protocol.privacy(replace(settings, **usual)))
    except (Refused, InputError) as error:
        print(f"Each will refuse {protocol.name} with its default settings: {error}.")
