"""The commands that run one role of a standing cluster, and check on it."""

import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.sim.cli.console import complain
from veilmesh.sim.cli.policy_flags import Accept, Allow, Budget, policy_changes
from veilmesh.sim.options.columns import parse_columns, split_columns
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


def _serve(name: str, make: Callable[["Machine"], "Node"]) -> None:
    from veilmesh.protocols.runtime.machine import RealMachine
    from veilmesh.protocols.runtime.service import serve
    from veilmesh.sim.engines.base import workers_of
    from veilmesh.sim.system.loop import check_room_for_loop

    check_room_for_loop()
    code = 0
    try:
        serve(lambda: make(RealMachine(workers_of(name))))
    except RunFailed as error:
        complain(str(error))
        code = 3
    os._exit(code)  # all is stored; do not wait for arithmetic that nobody will read


def keyserver(folder: Folder, seed: Seed = None) -> None:
    """Run the key server."""
    os.environ.update(ONE_THREAD)
    from veilmesh.keyserver.server import KeyServer

    _serve("keyserver", lambda machine: KeyServer(folder, machine, seed))


def collector(folder: Folder, seed: Seed = None) -> None:
    """Run the collector."""
    os.environ.update(ONE_THREAD)
    from veilmesh.collector.server import Collector

    _serve("collector", lambda machine: Collector(folder, machine, seed))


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
            help="Which column of --data is which, by header or by position from 1: "
            "user=uid,item=3. DATASET.user=id is for one file.",
        ),
    ] = None,
    budget: Budget = None,
    accept: Accept = None,
    allow: Allow = None,
    seed: Seed = None,
) -> None:
    """Run a peer: the terminals of one user, or of many. Flags win over its policy.toml."""
    os.environ.update(ONE_THREAD)
    from veilmesh.peers.host import Host
    from veilmesh.peers.policy import POLICY_FILE, Policy
    from veilmesh.peers.tables import Source
    from veilmesh.peers.tables.source import ReadOptions
    from veilmesh.protocols.runtime.folder import read_toml

    chosen = parse_columns(columns)
    files = {}
    for entry in data or ():
        dataset, _, path = entry.partition("=")
        if not dataset or not path:
            raise InputError(f"--data takes DATASET=FILE, not {entry!r}")
        if not Path(path).is_file():
            raise InputError(f"{path}: no such file")
        general, own = split_columns(chosen, dataset)
        files[dataset] = Source(Path(path), path, ReadOptions(general | own))
    _check_columns(chosen, files.keys())
    policy = read_toml(folder / POLICY_FILE, Policy)
    policy = msgspec.structs.replace(policy, **policy_changes(budget, accept, allow))
    _serve(
        "host",
        lambda machine: Host(
            folder, machine, seed, policy=policy, data=files, export=_export_table
        ),
    )


def _check_columns(chosen: Iterable[str], datasets: Collection[str]) -> None:
    """No run has said yet what kind of table each file is, so any protocol's names will do."""
    for key in chosen:
        dataset, _, name = key.rpartition(".")
        if not datasets or (dataset and dataset not in datasets):
            raise InputError(f"--columns: {key!r} is about no file of --data")
        schemas = (protocol.schema for protocol in registry.usable(complain))
        if not any(column.name == name for schema in schemas for column in schema.columns):
            raise InputError(f"--columns: no protocol reads a column {name!r}")


def _export_table(folder: Path, session: "Session", outputs: dict[str, object]) -> None:
    from veilmesh.protocols.runtime.folder import write_private
    from veilmesh.sim.report.files import csv_bytes
    from veilmesh.sim.tasks import find_task

    output = find_task(session.protocol).tabulate(list(outputs), None, outputs)
    write_private(folder / output.filename, csv_bytes(output))


def health(folder: Folder) -> None:
    """Exit 0 if the role of this folder answers, has its links and can read its data; else 3."""
    from veilmesh.sim.cli.health import report_health

    report_health(folder)
