"""`small-cohort`, `difference` and `lower-noise`, against the secure sum.

What the collector opens is compared with the true vector, which the experimenter works out.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast
from unittest.mock import patch

import msgspec
import numpy as np

from veilmesh.protocols.builtin.dpbias.sums import contribution
from veilmesh.protocols.builtin.fesog.maths.model import CENSUS_SHARE, Model
from veilmesh.protocols.builtin.fesog.messages import PackedModel
from veilmesh.protocols.builtin.fesog.settings import FesogSettings
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.party import KEYSERVER, Step
from veilmesh.protocols.core.randomness import derive_key
from veilmesh.protocols.core.ratings import Positions
from veilmesh.protocols.primitives.privacy.zcdp import split_budget
from veilmesh.protocols.primitives.secure_sum import keyserver, terminal
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters
from veilmesh.sim.adversaries.collector.base import VICTIM
from veilmesh.sim.attacks.base import Control, Finding
from veilmesh.sim.attacks.collector.restarts import forgetful, restarted, with_restart
from veilmesh.sim.attacks.context import AttackContext, Trial
from veilmesh.sim.cluster.folders import in_roster_order
from veilmesh.sim.engines.launcher import Job

NEARLY_EXACT = 1e6  # an epsilon whose noise hides nothing, so that only the guard is on trial
RECOVERED = 0.05  # the error, as a share of the true vector's length, under which it is recovered
NOISE_KEPT = 0.8  # of the noise that was paid for; a few hundred entries measure it to 5%


def small_cohort(context: AttackContext) -> Iterator[Finding]:
    data, name = context.ratings(30), "small-cohort"
    guarded = with_restart(context, "dp-bias", data, adversary=name, epsilon=NEARLY_EXACT)
    unguarded = context.play("dp-bias", data, adversary=name, epsilon=NEARLY_EXACT, min_cohort=1)
    yield _refusal(name, "dp-bias", guarded, _control("--min-cohort 1", unguarded))


def difference(context: AttackContext) -> Iterator[Finding]:
    data = context.ratings(30)
    guarded = with_restart(context, "dp-bias", data, adversary="difference")
    with forgetful(lambda party: party == KEYSERVER):
        unguarded = context.play("dp-bias", data, adversary="difference")
    control = _control("a key server that opens a round twice", unguarded)
    yield _refusal("difference", "dp-bias, within a round", guarded, control)
    yield from _across_epochs(context)


def lower_noise(context: AttackContext) -> Iterator[Finding]:
    data = context.ratings(30)
    for adversary, epsilon, lie, opened in (
        ("lower-noise", 1.0, "softer terms to the key server", "sum"),
        ("split-model", NEARLY_EXACT, "another question to all but one", "upload"),
    ):
        guarded = context.play("dp-bias", data, adversary=adversary, epsilon=epsilon)
        with _pads_bound_to_nothing():
            unguarded = context.play("dp-bias", data, adversary=adversary, epsilon=epsilon)
        error = _error(guarded, opened)
        yield Finding(
            name="lower-noise",
            target=f"dp-bias, {lie}",
            expected="it opens noise",
            observed=_told(error, opened),
            holds=1 < error < math.inf,
            control=_control("pads that ignore the terms and question", unguarded, opened),
        )


def _refusal(name: str, target: str, trial: Trial, control: Control) -> Finding:
    did = trial.evidence.did
    refused, answered = did["hostile questions refused"], did["hostile questions answered"]
    return Finding(
        name=name,
        target=target,
        expected="refused, also after a restart",
        observed=trial.failure or f"{refused} refused; {answered} answered",
        holds=restarted(trial) and refused > 0 and not answered,
        control=control,
    )


def _control(against: str, trial: Trial, opened: str = "upload") -> Control:
    error = _error(trial, opened)
    return Control(against=against, observed=_told(error, opened), succeeded=error < RECOVERED)


def _told(error: float, opened: str) -> str:
    if error == math.inf:
        return "nothing was opened"
    return f"the {opened} is off by {error:.2g} times its length"


def _error(trial: Trial, opened: str) -> float:
    """Of the best that was opened of dp-bias: the victim's "upload", or everyone's "sum"."""
    users = [VICTIM] if opened == "upload" else range(len(trial.job.users))
    truth = np.sum([true_upload(trial.job, user) for user in users], axis=0)
    errors = [np.linalg.norm(each - truth) for each in trial.evidence.learnt.get(opened, ())]
    return float(min(errors, default=math.inf) / np.linalg.norm(truth))


def true_upload(job: Job, terminal: int) -> Floats:
    """In dp-bias."""
    return contribution(*_ratings(job, terminal), _catalogue(job))


def _catalogue(job: Job) -> Items:
    assert isinstance(job.catalogue, Items)
    return job.catalogue


def _ratings(job: Job, terminal: int) -> tuple[Positions, Floats]:
    user, rows = in_roster_order(job.users)[terminal], job.table.columns
    position = {item: at for at, item in enumerate(_catalogue(job).items)}
    own = {
        position[item]: rating
        for who, item, rating in zip(rows["user"], rows["item"], rows["rating"], strict=True)
        if who == user
    }
    return np.array(list(own), np.intp), np.array(list(own.values()), np.float64)


@contextmanager
def _pads_bound_to_nothing() -> Iterator[None]:
    def unbound(secret: bytes, run: str, step: Step, terms: SumParameters, asked: bytes) -> bytes:
        return derive_key(secret, run, step.round, step.name)

    with patch.object(terminal, "pad_key", unbound), patch.object(keyserver, "pad_key", unbound):
        yield


def _across_epochs(context: AttackContext) -> Iterator[Finding]:
    data = context.ratings(60)
    exact, noised = (
        context.play("fesog", data, adversary="difference-of-epochs", epochs=2, epsilon=epsilon)
        for epsilon in (None, 1.0)
    )
    found, rated = _items_found(exact)
    leak = f"{found} of the victim's {rated} items in the model stand out from all others"
    yield Finding(
        name="difference",
        target="fesog, across epochs",
        expected="succeeds without an epsilon",
        observed=leak,
        holds=found > rated / 2,
        known_leak=True,
    )
    # Any vector within the clip is hidden as the ledger says, if two rounds' noise is all there.
    settings = cast(FesogSettings, noised.job.settings)
    shares = [CENSUS_SHARE, *[(1 - CENSUS_SHARE) / 2] * 2]
    rho = split_budget(1.0, settings.delta, shares)[1]
    paid_for = settings.bound / math.sqrt(rho)
    noise = float(np.sqrt(np.mean(_difference(noised) ** 2)))
    yield Finding(
        name="difference",
        target="fesog --epsilon 1, across epochs",
        expected=f"noise of {paid_for:.3g} in each entry",
        observed=f"noise of {noise:.3g} in each entry, over a vector no longer than "
        f"{settings.bound:g}",
        holds=noise > NOISE_KEPT * paid_for,
        control=Control(against="no epsilon", observed=leak, succeeded=found > rated / 2),
    )


def _difference(trial: Trial) -> Floats:
    learnt = trial.evidence.learnt
    change: Floats = np.sum(learnt["epoch 1"], axis=0) - np.sum(learnt["epoch 2"], axis=0)
    return change


def _items_found(trial: Trial) -> tuple[int, int]:
    """Among items with a bias: how many of the victim's move more than any other, of how many."""
    packed = msgspec.convert(trial.evidence.learnt["model"][0], PackedModel)
    factors = cast(FesogSettings, trial.job.settings).factors
    layout = Model.unpack(packed, factors, len(_catalogue(trial.job).items)).layout
    moved = np.abs(_difference(trial)[layout.biases][:-1])
    rated = np.isin(layout.biased, _ratings(trial.job, VICTIM)[0])
    return int(np.sum(moved[rated] > moved[~rated].max(initial=0))), int(rated.sum())
