"""`cdmf`'s scores over several epochs of tours, in floating point, whoever missed what."""

from functools import cache

import numpy as np

from tests.protocols.builtin.cdmf.reference import learn_epoch, start
from veilmesh.protocols.builtin.cdmf.register import Register
from veilmesh.protocols.builtin.cdmf.terminal.role import Learner


class Tours:
    """Notes only who took part in what. A restarted role's last attempt is the one that stands."""

    def __init__(self, patch):
        self._cohorts, self._begun = {}, {}
        admit, begin = Register.admit_release, Learner._begin

        def admitting(register, request):
            seat, release = admit(register, request), request.message
            self._cohorts.update({(release.epoch, me): release.cohort for me in seat.group})
            return seat

        async def beginning(learner, epoch):
            last = learner._member.stage.trained
            got_total = learner.closing.received(last) is not None
            self._begun[epoch, learner._member.party.me] = last, got_total
            return await begin(learner, epoch)

        patch.setattr(Register, "admit_release", admitting)
        patch.setattr(Learner, "_begin", beginning)

    def scores(self, seen, me):
        @cache
        def before(epoch, me):
            """p, v and u, and the tours' totals that u holds."""
            last, got_total = self._begun[epoch, me]
            if not last:
                p, u, v = start(seen.members[me])
                return p, v, u, ()
            p, v, change = after(last, me)
            *_, u, totals = before(last, me)
            if not got_total:
                return p, v, u + change, totals
            tours = before(last, self._cohorts[last, me][0])[3]
            if tours != totals:  # it was behind, and starts afresh from the group's vectors
                u = start(seen.members[me])[1] + sum(total(each, me) for each in tours)
            return p, v, u + total(last, me), (*tours, last)

        @cache
        def after(epoch, me):
            p, v, u = map(np.copy, before(epoch, me)[:3])
            change = learn_epoch(seen, epoch, me, (p, u, v))
            return p, v, change

        def total(epoch, me):
            return sum(after(epoch, other)[2] for other in self._cohorts[epoch, me])

        p, v, u, _ = before(seen.members[me].settings.epochs + 1, me)
        return (u + v) @ p
