"""All servers but one pool what they saw and drew, and are told every other user's data.

What is left of the sum is then the victim's upload, under the noise that they could not remove.
"""

import math
from collections.abc import Collection, Iterator
from unittest.mock import patch

import numpy as np

from veilmesh.protocols.builtin.dpbias import sums
from veilmesh.protocols.core.arrays import Floats
from veilmesh.protocols.core.party import COLLECTOR, KEYSERVERS, Run, Step
from veilmesh.protocols.primitives.privacy.zcdp import split_budget
from veilmesh.protocols.primitives.secure_sum.messages import PadSecret, PadSum, PadSumQuery
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters, Words, pad, pad_key
from veilmesh.protocols.primitives.secure_sum.settings import SumSettings
from veilmesh.sim.adversaries.collector.base import VICTIM
from veilmesh.sim.attacks.base import Control, Finding
from veilmesh.sim.attacks.collector.sums import NOISE_KEPT, RECOVERED, true_upload
from veilmesh.sim.attacks.context import AttackContext
from veilmesh.sim.attacks.curious.sums import opened_sums
from veilmesh.sim.attacks.curious.watching import record
from veilmesh.sim.engines.launcher import Job
from veilmesh.sim.experiment.transcripts import View

_EPSILON, _KEYSERVERS = 1.0, 2


def attack(context: AttackContext) -> Iterator[Finding]:
    options = {"epsilon": _EPSILON, "keyservers": _KEYSERVERS, "noise": "every-server"}
    _, job = context.prepare("dp-bias", context.ratings(30, 200), **options)
    run, servers = Watched(context, job), {*KEYSERVERS[:_KEYSERVERS], COLLECTOR}
    [rho] = split_budget(_EPSILON, SumSettings().delta, [1])
    paid_for, length = sums.BOUND / math.sqrt(2 * rho), np.linalg.norm(true_upload(job, VICTIM))
    error = float(np.linalg.norm(run.error(servers)) / length)
    control = Control(
        against="every server colludes",
        observed=f"the upload is off by {error:.2g} times its length",
        succeeded=error < RECOVERED,
    )
    for honest in sorted(servers, reverse=True):
        noise = float(np.sqrt(np.mean(run.error(servers - {honest}) ** 2)))
        name = Run("", [], {}, 1.0, None).describe(honest)
        yield Finding(
            name="collusion",
            target=f"dp-bias --keyservers {_KEYSERVERS} --noise every-server, only {name} honest",
            expected=f"noise of {paid_for:.3g} in each entry",
            observed=f"noise of {noise:.3g} in each entry, over an upload of length {length:.2g}",
            holds=noise > NOISE_KEPT * paid_for,
            control=control,
        )


class Watched:
    """A run of dp-bias, and what any set of its servers could make of it."""

    def __init__(self, context: AttackContext, job: Job) -> None:
        with patch.object(sums, "estimate", wraps=sums.estimate) as estimate:
            self._folder = record(context, job)
        self._published: Floats = estimate.call_args.args[0]
        self._truth = np.sum([true_upload(job, user) for user in range(len(job.users))], axis=0)

    def error(self, colluders: Collection[int]) -> Floats:
        """Of their best guess at the victim's upload.

        Without the collector, they are given the whole sum from which it made the biases.
        """
        guess = self._published
        if COLLECTOR in colluders:
            [(_, _, guess)] = opened_sums(View(self._folder, COLLECTOR), (sums.RatingsQuery,))
        for server in set(colluders) - {COLLECTOR}:
            terms, noise = _own_noise(View(self._folder, server))
            guess = guess - terms.from_words(noise)
        error: Floats = guess - self._truth
        return error


def _own_noise(view: View) -> tuple[SumParameters, Words]:
    """A key server's, from the secrets that it gave out and the answer that it sent."""
    secrets = {entry.others[0]: given.secret for entry, given in view.sent(PadSecret)}
    [(entry, query)], [(_, answer)] = view.received(PadSumQuery), view.sent(PadSum)
    terms, step = query.terms, Step(entry.round, entry.step)
    noise = -np.frombuffer(answer.words, terms.word)
    for terminal in query.cohort:
        key = pad_key(secrets[terminal], view.run, step, terms, query.question)
        noise += pad(key, terms)[: terms.length]
    return terms, noise
