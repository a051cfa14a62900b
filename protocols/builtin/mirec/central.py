"""`--central`: the very same training, with everyone's sequence in one process."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import torch

from veilmesh.protocols.builtin.mirec.maths import graph
from veilmesh.protocols.builtin.mirec.maths.history import User
from veilmesh.protocols.builtin.mirec.maths.learning import Learner, recommend, validate
from veilmesh.protocols.builtin.mirec.maths.model import Layout, Model, Samples
from veilmesh.protocols.builtin.mirec.settings import MirecSettings
from veilmesh.protocols.builtin.mirec.steps import Steps
from veilmesh.protocols.builtin.mirec.training import Aggregator, Training
from veilmesh.protocols.core.arrays import Floats, Indices
from veilmesh.protocols.core.central import CentralContext
from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.protocols.core.outputs import Interests, Items, SequenceModel
from veilmesh.protocols.core.party import Step
from veilmesh.protocols.core.ratings import positions_of
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.learning.arrays import Singles
from veilmesh.protocols.primitives.learning.threads import use_one_thread

_BATCH_CELLS = 1 << 20  # scores in one batch


async def central(
    context: CentralContext, settings: MirecSettings, catalogue: Items, rows: Sequence[Rows]
) -> tuple[SequenceModel, list[Interests]]:
    use_one_thread()
    _check_device(context.device)
    layout, index = Layout(settings, len(catalogue.items)), positions_of(catalogue)
    table = CentralAggregator(
        context, settings, layout, [User.of(own, index, settings) for own in rows]
    )
    model, published = await Training(context, table, settings, layout).run()
    context.progress("ranking with the final model")
    return published, table.recommend(model, catalogue)


def _check_device(name: str) -> None:
    try:
        torch.ones(1, device=name).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:  # torch raises each of them
        cause = str(error).splitlines()[0].partition(". ")[0]
        raise InputError(f"--device {name}: torch cannot use it here ({cause})") from None


class CentralAggregator(Aggregator):
    def __init__(
        self,
        context: CentralContext,
        settings: MirecSettings,
        layout: Layout,
        users: Sequence[User],
    ) -> None:
        self._context, self._settings, self._layout, self._users = context, settings, layout, users
        self._steps = Steps(settings, len(users))

    async def census(self) -> Floats:
        items = np.concatenate([user.training.items for user in self._users])
        return np.bincount(items, minlength=self._layout.items).astype(np.float64)

    async def pairs(self) -> tuple[Indices, Floats]:
        owned = [user.training.items for user in self._users]
        each = [graph.pair_places(items) for items in owned]
        weights = np.repeat(
            [graph.pair_weight(len(items)) for items in owned], list(map(len, each))
        )
        places, which = np.unique(np.concatenate(each), return_inverse=True)
        return places, np.bincount(which, weights).astype(np.float64)

    async def convolve(self, step: Step, embeddings: Singles, degrees: Singles) -> Floats:
        total, refitting = np.zeros(embeddings.shape), self._steps.is_refit(step)
        for user in self._users:
            items = user.history(refitting=refitting).items
            total[items] += graph.user_vector(embeddings, degrees, items)
        return total.ravel()

    async def gradient(
        self, step: Step, cohort: Sequence[int], model: Model, samples: Samples
    ) -> Floats:
        epoch, refitting = self._steps.epoch_of(step.round), self._steps.is_refit(step)
        learner, total = self._learner(model), np.zeros(self._layout.size)
        for batch in self._batches(cohort, self._settings.max_length * len(samples.negatives) // 8):
            histories = [self._users[at].history(refitting=refitting) for at in batch]
            randoms = [self._context.random_of(at, "train", epoch) for at in batch]
            total += learner.gradient(histories, randoms, samples)
            self._context.count("examples", sum(history.examples for history in histories))
        if not np.isfinite(total).all():
            raise RunFailed(f"the gradient of epoch {epoch} is not finite; give a lower --rate")
        return total

    async def validate(self, step: Step, model: Model) -> Floats:
        learner, total = self._learner(model), np.zeros(3)
        for batch in self._batches(range(len(self._users)), self._layout.items):
            users = [self._users[at] for at in batch]
            total += await self._context.offload(partial(validate, learner, users), 0.0)
        return total

    def recommend(self, model: Model, catalogue: Items) -> list[Interests]:
        learner, outputs = self._learner(model), dict[int, Interests]()
        for batch in self._batches(range(len(self._users)), self._layout.items):
            users = [self._users[at] for at in batch]
            ranked = recommend(learner, users, catalogue, self._settings.top)
            outputs.update(zip(batch, ranked, strict=True))
        return [outputs[at] for at in sorted(outputs)]

    def _learner(self, model: Model) -> Learner:
        return Learner(model, self._settings, self._context.device)

    def _batches(self, users: Iterable[int], cells_each: int) -> Iterator[list[int]]:
        """Users of like length go together, or most of a batch would be padding."""
        alike = defaultdict(list)
        for at in users:
            alike[max(self._users[at].training.examples - 1, 3).bit_length()].append(at)
        size = max(_BATCH_CELLS // max(cells_each, 1), 1)
        for group in alike.values():
            for first in range(0, len(group), size):
                yield group[first : first + size]
