"""Runs in which the collector tries again after everyone else has crashed and come back."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from unittest.mock import patch

import msgspec

from veilmesh.protocols.runtime.party import NodeParty
from veilmesh.sim.attacks.context import AttackContext, Dataset, Trial, attempt
from veilmesh.sim.engines.base import Engine

# On the virtual clock. The collector's first try is long over by the crash.
_CRASH_S, _PAUSE_S = 10.0, 12.0


def with_restart(context: AttackContext, protocol: str, data: Dataset, **options: object) -> Trial:
    """Unseeded: under a seed, a party that forgot everything would still draw the same noise."""
    task, job = context.prepare(protocol, data, **options)
    pausing = [
        msgspec.structs.replace(each, options={"pause": _PAUSE_S}) for each in job.adversaries
    ]
    return attempt(task, replace(job, adversaries=pausing, seed=None, inject_faults=_crash_all))


def restarted(trial: Trial) -> bool:
    """Whether the run finished, and the victim's host had really been restarted."""
    return trial.reports is not None and trial.reports.stats["host-1"].meter.restarts > 0


async def _crash_all(engine: Engine) -> None:
    await asyncio.sleep(_CRASH_S)
    for name in ("keyserver", "host-1", "host-2"):
        await engine.kill(name)
        await engine.start(name)


@contextmanager
def forgetful(who: Callable[[int], bool]) -> Iterator[None]:
    """For a control: these parties find nothing of what they stored."""
    restore = NodeParty.restore

    def forget(party: NodeParty, key: str, kind: Any) -> Any:
        return None if who(party.me) else restore(party, key, kind)

    with patch.object(NodeParty, "restore", forget):
        yield
