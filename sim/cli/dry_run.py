"""What `veilmesh submit --dry-run` prints."""

import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from veilmesh.protocols.core.errors import listed
from veilmesh.sim.cli.console import RUN_FAILED, progress_display
from veilmesh.sim.cli.listing import failing_plainly, print_json, print_lines, table
from veilmesh.sim.deploy.dry_run import Charge, Cost, DryRun, PeerAnswer, dry_run
from veilmesh.sim.deploy.submission import Submission
from veilmesh.sim.report import units

_REASONS_SHOWN = 3
_VERDICTS = {
    True: "The run would begin",
    False: "The run would not begin",
    None: "Whether the run would begin rests on the peers that are unknown",
}


def report_dry_run(
    folder: Path, prepare: Callable[..., Submission], *, wait: float, as_json: bool
) -> None:
    with failing_plainly(), progress_display() as progress:
        found = dry_run(folder, prepare(progress=progress), wait, progress)
    if as_json:
        print_json(found)
    else:
        print_lines(_in_words(found))
    if not found.would_begin:
        sys.exit(RUN_FAILED)


def _in_words(found: DryRun) -> Iterator[str]:
    yield from table(("peer", "users", "can take part", "why not"), map(_peer, found.peers))
    yield ""
    unknown = f", and {found.unknown:,} are unknown" if found.unknown else ""
    cohort = f", and a sum needs {found.cohort:,}" if found.cohort else ""
    yield (
        f"{found.able:,} of {units.counted(found.users, 'user')} can take part{unknown}. "
        f"The quorum is {found.quorum:,}{cohort}."
    )
    yield from _cost(found.cost)
    yield from found.notes
    yield ""
    why = f": {'; '.join(found.obstacles)}" if found.obstacles else ""
    yield f"{_VERDICTS[found.would_begin]}{why}."
    yield "This was a dry run. Nothing was spent."


def _peer(peer: PeerAnswer) -> tuple[object, ...]:
    if peer.unknown:
        return peer.name, peer.users, "unknown", peer.unknown
    reasons = [
        why if len(users) == peer.users else f"{listed(users)}: {why}"
        for why, users in peer.unable.items()
    ]
    more = ["and others"] * (len(reasons) > _REASONS_SHOWN)
    return peer.name, peer.users, peer.able, "; ".join(reasons[:_REASONS_SHOWN] + more)


def _cost(cost: Cost) -> Iterator[str]:
    yield from map(_charge, cost.charges)
    if not any(charge.purpose == "run" for charge in cost.charges):
        yield f"The run has no epsilon, so no budget counts it. Its guarantee is {cost.guarantee}."
    yield f"A peer downloads a plan of at most {units.size(cost.plan_bytes)}."
    if cost.bytes is None or cost.seconds is None:
        yield f"There is no estimate of the run's bytes or time: {cost.no_estimate}."
    else:
        yield (
            f"Estimate: about {units.size(cost.bytes)} on the wire, and "
            f"{units.duration(cost.seconds)} if every process were on this machine."
        )


def _charge(charge: Charge) -> str:
    delta = f" and delta {charge.delta:g}" if charge.delta else ""
    once = ", unless it has answered the same question before" if charge.once else ""
    return (
        f"The {charge.purpose} costs {charge.payer or 'each user'} at most epsilon "
        f'{charge.epsilon:g}{delta}, in the unit "{charge.unit}"{once}.'
    )
