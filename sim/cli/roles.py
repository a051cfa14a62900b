"""The commands that run one role of a standing cluster, and check on it."""

import os
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.protocols.core.party import KEYSERVERS
from veilmesh.sim.cli.console import complain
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
from veilmesh.sim.options.columns import parse_columns, parse_layouts, split_columns
from veilmesh.sim.system.cpu import ONE_THREAD

if TYPE_CHECKING:
    from veilmesh.protocols.runtime.machine import Machine
    from veilmesh.protocols.runtime.node import Node
    from veilmesh.protocols.runtime.session import Session

Folder = Annotated[Path, typer.Argument(help="This process's folder, from `veilmesh init`.")]
Seed = Annotated[
    int | None,
    typer.Option(min=0, help="Make its randomness repeatable. A seeded process protects no one."),
]
MetricsAt = Annotated[
    str | None,
    typer.Option(
        metavar="[HOST:]PORT",
        help="Serve Prometheus metrics, on 127.0.0.1 unless HOST is given. Needs an extra.",
    ),
]


def _serve(name: str, make: Callable[["Machine"], "Node"], metrics_at: str | None) -> None:
    from veilmesh.protocols.runtime.machine import RealMachine
    from veilmesh.protocols.runtime.metrics import Metrics
    from veilmesh.protocols.runtime.service import serve
    from veilmesh.sim.engines.base import workers_of
    from veilmesh.sim.system.loop import check_room_for_loop

    check_room_for_loop()
    metrics = None if metrics_at is None else Metrics(metrics_at)

    def make_node() -> "Node":
        node = make(RealMachine(workers_of(name)))
        if metrics:
            metrics.watch(node)
        return node

    code = 0
    try:
        serve(make_node)
    except RunFailed as error:
        complain(str(error))
        code = 3
    os._exit(code)  # all is stored; do not wait for arithmetic that nobody will read


def keyserver(folder: Folder, seed: Seed = None, metrics: MetricsAt = None) -> None:
    """Run a key server."""
    os.environ.update(ONE_THREAD)
    from veilmesh.keyserver.server import KeyServer

    _serve("keyserver", lambda machine: KeyServer(folder, machine, seed), metrics)


def collector(folder: Folder, seed: Seed = None, metrics: MetricsAt = None) -> None:
    """Run the collector."""
    os.environ.update(ONE_THREAD)
    from veilmesh.collector.server import Collector

    _serve("collector", lambda machine: Collector(folder, machine, seed), metrics)


def peer(
    folder: Folder,
    data: Annotated[
        list[str] | None,
        typer.Option(metavar="DATASET=FILE", help="A user's own file, or a shard. Repeatable."),
    ] = None,
    columns: Annotated[
        str | None,
        typer.Option(
            metavar="NAME=COLUMN,...",
            help="Which column of its files is which, by header or by position from 1: "
            "user=uid,item=3. DATASET.user=id is for one file.",
        ),
    ] = None,
    layout: Layout = None,
    skip_bad_rows: SkipBadRows = False,
    date_order: DateOrder = None,
    budget: Budget = None,
    accept: Accept = None,
    allow: Allow = None,
    require_epsilon: RequireEpsilon = None,
    one_exact_release: OneExactRelease = None,
    noise: Annotated[
        Noise | None,
        typer.Option(help="With every-server, refuse a secure sum unless every server adds noise."),
    ] = None,
    keyservers: Annotated[
        int | None,
        typer.Option(
            metavar="K",
            min=1,
            max=len(KEYSERVERS),
            help="Refuse a secure sum that has fewer key servers.",
        ),
    ] = None,
    outbound_only: Annotated[
        bool,
        typer.Option(
            "--outbound-only", help="Listen nowhere. Others reach it through the collector's relay."
        ),
    ] = False,
    seed: Seed = None,
    metrics: MetricsAt = None,
) -> None:
    """Run a peer: the terminals of one user, or of many. Flags win over its policy.toml."""
    os.environ.update(ONE_THREAD)
    from veilmesh.peers.holdings import DATA_FOLDER, data_files
    from veilmesh.peers.host import Host
    from veilmesh.peers.policy import POLICY_FILE, Policy
    from veilmesh.peers.tables import SHARD_SUFFIX, ReadOptions, Source
    from veilmesh.protocols.runtime.folder import read_toml

    chosen, layouts = parse_columns(columns), parse_layouts(layout)
    named = _named_files(data or ())
    paths = data_files(folder / DATA_FOLDER) | named
    files = {}
    for dataset, path in paths.items():
        if path.suffix == SHARD_SUFFIX and dataset not in named:
            continue
        general, own = split_columns(chosen, dataset)
        # What names no data set is about the files of --data, or else about those in the folder.
        is_meant = dataset in named or not named
        options = ReadOptions(
            given=general | own if is_meant else own,
            layout=layouts.get(dataset, layouts.get("") if is_meant else None),
            skip_bad_rows=skip_bad_rows,
            date_order=date_order and date_order.value,
        )
        files[dataset] = Source(path, str(path), options)
    _check_columns(chosen, files.keys())
    for dataset in layouts:
        if not (dataset in files if dataset else files):
            raise InputError(f"--layout: {dataset or layout!r} is about no file of --data")
    policy = read_toml(folder / POLICY_FILE, Policy)
    changes = policy_changes(budget, accept, allow, require_epsilon, one_exact_release)
    changes |= {"noise": noise.value} if noise else {}
    changes |= {"min_keyservers": keyservers} if keyservers else {}
    policy = msgspec.structs.replace(policy, **changes)
    _serve(
        "host",
        lambda machine: Host(
            folder,
            machine,
            seed,
            policy=policy,
            data=files,
            export=_export_table,
            outbound_only=outbound_only,
        ),
        metrics,
    )


def _named_files(entries: Iterable[str]) -> dict[str, Path]:
    files = {}
    for entry in entries:
        dataset, _, path = entry.partition("=")
        if not dataset or not path:
            raise InputError(f"--data takes DATASET=FILE, not {entry!r}")
        if not Path(path).is_file():
            raise InputError(f"{path}: no such file")
        files[dataset] = Path(path)
    return files


def _check_columns(chosen: Mapping[str, str], datasets: Collection[str]) -> None:
    """No run has said yet what kind of table each file is, so any protocol's names will do."""
    for key, given in chosen.items():
        dataset, _, name = key.rpartition(".")
        if not datasets or (dataset and dataset not in datasets):
            raise InputError(f"--columns: {key!r} is about no file of --data")
        schemas = (protocol.schema for protocol in registry.usable(complain))
        is_known = any(column.name == name for schema in schemas for column in schema.columns)
        if given and not is_known:  # one that is left out may be a partner's attribute
            raise InputError(f"--columns: no protocol reads a column {name!r}")


def _export_table(folder: Path, session: "Session", outputs: dict[str, object]) -> None:
    from veilmesh.protocols.runtime.folder import write_private
    from veilmesh.sim.report.files import csv_bytes
    from veilmesh.sim.tasks import find_task

    if (task := find_task(session.protocol)).delivered is None:
        return
    try:
        output = task.tabulate(list(outputs), None, outputs)
    except InputError as error:  # a plug-in's fault, whose text may quote an output
        write_private(folder / "table-problem.txt", f"{error}\n".encode(errors="replace"))
    else:
        write_private(folder / output.filename, csv_bytes(output))


def health(folder: Folder) -> None:
    """Exit 0 if the role of this folder answers, has its links and can read its data; else 3."""
    from veilmesh.sim.cli.health import report_health

    report_health(folder)
