"""The collector of the paper's method."""

import numpy as np

from veilmesh.protocols.builtin.fesog import costs
from veilmesh.protocols.builtin.fesog.friends import friends_of
from veilmesh.protocols.builtin.fesog.messages import PaperFinish, PaperTrain, SparseGradient
from veilmesh.protocols.builtin.fesog.paper.model import Embeddings, Update
from veilmesh.protocols.builtin.fesog.settings import FesogSettings
from veilmesh.protocols.core.errors import Invalid
from veilmesh.protocols.core.outputs import ItemModel, Items
from veilmesh.protocols.core.party import Party
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.primitives.learning import arrays
from veilmesh.protocols.primitives.learning.schedule import Schedule, scanning

_LONGEST_TAIL = 40  # in scales; a Laplace draw from 53 bits cannot pass 37
_SECONDS_AN_UPLOAD = 5e-5


async def paper_collector(party: Party, settings: FesogSettings, catalogue: Items) -> ItemModel:
    factors, items, users = settings.factors, len(catalogue.items), len(party.run.users)
    schedule, size = Schedule(settings, users), (items + users) * factors
    model = Embeddings.start(factors, items, users, party.random("start"))

    def read(terminal: int, upload: SparseGradient) -> Update | None:
        if upload == SparseGradient():
            return None
        named = arrays.unpack_indices(upload.items, items, "an upload's items")
        circle = np.array([terminal, *friends_of(party, terminal)])
        head = len(model.network)
        count = head + (len(named) + len(circle)) * factors
        values = arrays.unpack(upload.values, count, "a gradient").astype(np.float64)
        if np.abs(values).max() > settings.bound * (1.001 + _LONGEST_TAIL * settings.laplace):
            raise Invalid("a gradient must keep to the clip")
        rows = values[head:].reshape(-1, factors)
        return Update(named, circle, values[:head], rows[: len(named)], rows[len(named) :])

    for step, cohort in schedule.cohorts(party):
        gathered = await party.broadcast(
            step,
            PaperTrain(model.pack()),
            SparseGradient,
            to=cohort,
            check=read,
            partial=True,
            allow=costs.allowance(len(cohort), factors, size),
        )
        updates = (read(*answer) for answer in gathered.answers.items())
        model.descend((update for update in updates if update is not None), settings.rate)
        party.worked(_SECONDS_AN_UPLOAD * len(gathered.answers) + scanning(3 * size))
        schedule.snapshot(party, step, model.pack)

    party.progress("each terminal is computing its own predictions")
    allow = costs.allowance(users, factors, size)
    await party.broadcast(schedule.finish, PaperFinish(model.pack()), Done, allow=allow)
    return model.exported(catalogue)
