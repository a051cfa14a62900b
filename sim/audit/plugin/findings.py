"""A plug-in's claim beside the bound that the audit found for it."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any
from unittest.mock import patch

import msgspec
import numpy as np
from threadpoolctl import threadpool_limits

from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.description import Protocol
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto import encrypted
from veilmesh.protocols.primitives.crypto.keys import KeyKind, PrivateKey, generate_key
from veilmesh.sim.audit.bounds import RISK, clopper_pearson
from veilmesh.sim.audit.findings import Finding, judge
from veilmesh.sim.audit.plugin.features import Differences, row_of, with_shared_noise_cancelled
from veilmesh.sim.audit.plugin.inputs import Case, case_of
from veilmesh.sim.audit.plugin.trials import Replay
from veilmesh.sim.engines.virtual_loop import VirtualLoop
from veilmesh.sim.report.units import in_words
from veilmesh.sim.system.loop import run_to_end

_USUAL_QUESTIONS = 4000  # over all trials, so that a protocol of many rounds takes no longer
_FEWEST_TRIALS = 200
_OBSERVERS = {
    "collector": "the collector",
    "terminal": "other terminals",
    "keyserver": "key servers",
}


def measure(
    protocol: Protocol[Any],
    data: Path | None = None,
    config: Path | None = None,
    trials: int | None = None,
    seed: int = 0,
    progress: Callable[[str], None] = lambda _: None,
) -> Finding:
    progress(f"auditing {protocol.name}")
    case = case_of(protocol, data, config, seed)
    with threadpool_limits(1), _lasting_keys():
        work = _measure(case, trials, Random.from_seed(seed, "audit", protocol.name))
        return run_to_end(VirtualLoop, work)


def _lasting_keys() -> AbstractContextManager[object]:
    """One Paillier key serves every trial: making one would take most of a trial's time."""
    keys: dict[int, PrivateKey] = {}

    def once(kind: KeyKind, bits: int, random: Random) -> PrivateKey:
        if bits not in keys:
            keys[bits] = generate_key(kind, bits, random)
        return keys[bits]

    return patch.object(encrypted, "generate_key", once)


async def _measure(case: Case, trials: int | None, random: Random) -> Finding:
    name, replay = case.protocol.name, Replay(case)
    await replay.rehearse(random.token(32))
    questions = sum(map(len, replay.rounds)) if replay.plays_whole_runs else len(replay.rounds)
    trials = trials or max(_USUAL_QUESTIONS // max(questions, 1), _FEWEST_TRIALS)
    inputs = replay.adjacent.present, replay.adjacent.absent
    differences = Differences()
    for _ in range(trials // 4):
        secret = random.token(32)
        differences.add(*[(await replay.see(rows, secret)).view for rows in inputs])
    observers = in_words([_OBSERVERS[role] for role in replay.observers])
    if not (columns := differences.columns()):  # an audit of nothing must not pass
        raise InputError(
            f"{name} was not audited: what {observers} saw was the same for "
            f"{replay.adjacent.about}. Give --data on which that makes a difference"
        )
    seen: tuple[list[Floats], list[Floats]] = ([], [])
    noised: tuple[list[list[Floats]], list[list[Floats]]] = ([], [])
    for _ in range(trials):
        secret = random.token(32)
        for rows, views, gaussians in zip(inputs, seen, noised, strict=True):
            each = await replay.see(rows, secret)
            views.append(row_of(each.view, columns))
            gaussians.append(each.gaussian)
    # The sharper bound is only for what has the same shape in every trial.
    widths, *others = {tuple(map(len, parts)) for side in noised for parts in side}
    gaussian = None
    if widths and not others:
        present, absent = (np.array([np.concatenate(parts) for parts in side]) for side in noised)
        gaussian = present, absent, widths
    delta, half = case.budget.delta, trials - trials // 2
    sides = with_shared_noise_cancelled(np.array(seen[0]), np.array(seen[1]))
    finding = judge(name, replay.spent, *sides, delta, gaussian)
    reach = float(clopper_pearson(half, 0, half, delta, RISK))
    notes = [
        f"{name}: the inputs were {replay.adjacent.about}, in {case.table.source}. The audit "
        f"examined what {observers} received. It broke no encryption, and no servers colluded.",
        "The claim is refuted."
        if not finding.holds
        else f"This does not prove the claim. With {trials:,} trials, no bound by event can pass "
        f"{reach:.1f}{', so that test could not fail' * (reach <= replay.spent)}.",
    ]
    notes += [
        f"A role opened the random stream {purpose!r} twice, and drew the same numbers. If two "
        "releases share their noise, their difference has none."
        for purpose in list(replay.reopened)[:1]
    ]
    return msgspec.structs.replace(finding, notes=notes)
