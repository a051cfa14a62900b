"""`veilmesh status`."""

import sys
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from veilmesh.sim.cli.console import RUN_FAILED
from veilmesh.sim.cli.listing import (
    AsJson,
    failing_plainly,
    print_json,
    print_lines,
    shortened,
    table,
)

if TYPE_CHECKING:
    from veilmesh.sim.deploy.status import Peer, Run, Server, Status

_UNKNOWN = "?"


def status(
    operator: Annotated[Path, typer.Option(metavar="FOLDER", help="The operator's folder.")] = Path(
        "cluster/operator"
    ),
    as_json: AsJson = False,
) -> None:
    """List a cluster's servers, peers and runs. Exit 3 if a server does not answer."""
    from veilmesh.sim.deploy.status import read_status

    with failing_plainly():
        found = read_status(operator)
    if as_json:
        print_json(found)
    else:
        print_lines(_in_words(found))
    if not all(server.up for server in found.servers):
        sys.exit(RUN_FAILED)


def _in_words(found: "Status") -> Iterator[str]:
    up = {server.name for server in found.servers if server.up}
    yield from table(("server", "address", "state"), map(_server, found.servers))
    yield ""
    yield from _peers(found.peers, "keyserver" in up)
    if others := sorted(set(found.revoked).difference(peer.name for peer in found.peers)):
        yield f"Also revoked: {', '.join(others)}."
    yield ""
    if found.runs:
        head = ("run", "submitted (UTC)", "protocol", "data set", "users", "state")
        yield from table(head, map(_run, found.runs))
    if "collector" not in up:
        yield "Only the collector keeps the runs that have ended, and it does not answer."
    elif found.runs:
        yield "Runs are the collector's word. `veilmesh budget` shows what a peer was charged."
    else:
        yield "The collector keeps no runs."


def _server(server: "Server") -> tuple[str, ...]:
    state = f"up, version {server.version}" if server.up else f"down: {server.trouble}"
    in_run = f", in run {server.run}" if server.run else ""
    return server.name, server.address, shortened(state + in_run)


def _peers(peers: list["Peer"], has_roster: bool) -> Iterator[str]:
    from veilmesh.sim.report.units import counted

    reached = {True: "outbound-only", False: "listens", None: _UNKNOWN}
    rows = [
        (it.name, it.state, reached[it.outbound_only], it.users, shortened(", ".join(datasets)))
        for it in peers
        for datasets in [(f"{name} ({users:,})" for name, users in sorted(it.datasets.items()))]
    ]
    yield from table(("peer", "state", "link", "users", "data sets (users)"), rows)
    live = [peer for peer in peers if peer.state == "connected"]
    users = counted(sum(peer.users for peer in live), "user")
    witnesses = sorted({peer.connected_by for peer in peers if peer.connected_by})
    if witnesses:
        count = f"{len(live):,} of {counted(len(peers), 'peer')} connected, with {users}"
        yield f"{count}, by the {witnesses[0]}'s word."
    if not has_roster:
        yield "Without the key server's roster, these are the peers of this folder's register."


def _run(run: "Run") -> tuple[object, ...]:
    from veilmesh.sim.report.units import counted

    state: str = run.state
    if run.told_by == "keyserver":
        state += ", by the key server's word"
    elif run.state in ("open", "finished"):
        state += f", {counted(run.rounds, 'round')}"
        state += "" if run.seconds is None else f" in {run.seconds:.1f} s"
        state += f", {run.missing:,} missing" if run.missing else ""
    if run.pending and run.state != "open":
        state += ", not fetched (submit it again)"
    if said := run.failure or run.progress:
        state += f": {shortened(said)}"
    known = (run.protocol, run.dataset, run.users)
    plan = (_UNKNOWN if fact is None else shortened(str(fact)) for fact in known)
    return run.id, _when(run.issued), *plan, state


def _when(issued: float | None) -> str:
    try:
        return _UNKNOWN if issued is None else f"{datetime.fromtimestamp(issued, UTC):%F %T}"
    except (ValueError, OverflowError, OSError):  # it is the collector's number
        return _UNKNOWN
