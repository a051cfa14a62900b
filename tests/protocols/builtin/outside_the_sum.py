"""All that leaves terminals in a run, other than what the noised sums hold."""

from dataclasses import replace

import msgspec

from veilmesh.protocols.core.party import COLLECTOR, KEYSERVER
from veilmesh.sim.engines.launcher import launch
from veilmesh.sim.experiment.transcripts import View


def outside_the_sum(job, folder):
    """Servers' messages from terminals, and what the operator is told. Pads hide uploads' bytes."""
    folder.mkdir()
    reports, delivered = launch(replace(job, transcripts=folder))
    assert len(delivered) == len(job.users)
    heard = [
        (server, entry.others[0], entry.round, entry.step, entry.kind, len(entry.body))
        + (entry.body,) * (entry.kind != "Upload")
        for server in (COLLECTOR, KEYSERVER)
        for entry in View(folder, server)
        if entry.event == "received" and entry.others[0] >= 0
    ]
    assert {each[1] for each in heard if each[4] == "Upload"} == set(range(len(job.users)))
    meters = {name: account.meter for name, account in reports.stats.items()}
    return {
        "heard": sorted(heard),
        "among terminals": [
            entry
            for me in range(len(job.users))
            for entry in View(folder, me)
            if max(entry.others) >= 0
        ],
        "friends": reports.plan.friends,
        "notes": reports.outcome.notes,
        "absences": reports.outcome.absences,
        "bytes": {name: (own.by_type, own.by_terminal) for name, own in meters.items()},
        "work": {name: own.work for name, own in meters.items()},
        "set aside": {name: (own.set_aside, own.rejected) for name, own in meters.items()},
        "ends": {name: (own.most_spent, own.undelivered) for name, own in reports.stats.items()},
        "rejected": reports.outcome.rejected,
        "rounds": [msgspec.structs.astuple(each)[:4] for each in reports.outcome.rounds],
    }
