"""Training, the same with a network and without: epochs, the choice of one, and the refit."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from msgspec import structs

from veilmesh.protocols.builtin.mirec import steps
from veilmesh.protocols.builtin.mirec.maths import graph
from veilmesh.protocols.builtin.mirec.maths.model import Layout, Model, Samples, start, unit_rows
from veilmesh.protocols.builtin.mirec.messages import PackedModel, WholeModel
from veilmesh.protocols.builtin.mirec.settings import MirecSettings
from veilmesh.protocols.core.arrays import Floats, Indices
from veilmesh.protocols.core.central import TrainingContext
from veilmesh.protocols.core.outputs import SequenceModel, Validated
from veilmesh.protocols.core.party import Step
from veilmesh.protocols.core.records import Record
from veilmesh.protocols.primitives.learning.adam import Adam
from veilmesh.protocols.primitives.learning.arrays import Parameters, Singles
from veilmesh.protocols.primitives.learning.schedule import scanning


class Aggregator(ABC):
    """All that training asks of the users: sums, by secure aggregation or within this process."""

    @abstractmethod
    async def census(self) -> Floats:
        """How many users have each item."""

    @abstractmethod
    async def pairs(self) -> tuple[Indices, Floats]:
        """The ItemCF table's places that are not zero, ascending, and their weights."""

    @abstractmethod
    async def convolve(self, step: Step, embeddings: Singles, degrees: Singles) -> Floats:
        """At each item, the sum of its users' vectors."""

    @abstractmethod
    async def gradient(
        self, step: Step, cohort: Sequence[int], model: Model, samples: Samples
    ) -> Floats: ...

    @abstractmethod
    async def validate(self, step: Step, model: Model) -> Floats:
        """How many users have a validation item, and the sums of their HR@5 and NDCG@10."""


_NETWORK_PACE = 0.3  # of the rate: every user moves the network, and few move any one item
_FLOOR = 1e-3  # Adam's ε: above the rounding of a sum
_FORGETTING = 0.1  # of the average, each round


class Descent:
    """Adam, with embeddings kept at unit length, and a running average."""

    def __init__(self, layout: Layout, parameters: Parameters, rate: float, rounds: int) -> None:
        self._layout = layout
        self.parameters: Floats = parameters.astype(np.float64)
        self.average = self.parameters.copy()
        rates = np.full(layout.size, _NETWORK_PACE * rate)
        for name in ("embeddings", "biases", "priors"):
            layout.named(rates)[name][:] = rate
        self._adam = Adam(rates, rounds)

    def take(self, gradient: Floats) -> None:
        embeddings, pulls = map(self._layout.embeddings, (self.parameters, gradient))
        pulls -= embeddings * np.einsum("ij,ij->i", pulls, embeddings)[:, None]
        self.parameters += self._adam.change(gradient, _FLOOR)
        embeddings[:] = unit_rows(embeddings)
        self.average += _FORGETTING * (self.parameters - self.average)

    def state(self) -> bytes:
        parts = [self.parameters, self.average, self._adam.state()]
        return np.concatenate(parts).astype("<f8").tobytes()

    def resume(self, state: bytes) -> None:
        size = self._layout.size
        self.parameters[:], self.average[:], adam = np.split(
            np.frombuffer(state, "<f8"), [size, 2 * size]
        )
        self._adam.resume(adam)


class Progress(Record, frozen=True, kw_only=True):
    """All that the next epoch needs."""

    epochs: int  # finished, the refit's included
    descent: bytes
    neighbours: bytes
    curve: list[Validated]
    chosen: int  # the epoch that is best so far
    model: PackedModel  # that one's, and during the refit the latest


class Training:
    def __init__(
        self,
        context: TrainingContext,
        aggregator: Aggregator,
        settings: MirecSettings,
        layout: Layout,
    ) -> None:
        self._context, self._aggregator, self._settings = context, aggregator, settings
        self._layout = layout
        self._steps = steps.Steps(settings, len(context.run.users))

    async def run(self) -> tuple[Model, SequenceModel]:
        """The model for terminals, and what is published of it."""
        context, settings = self._context, self._settings
        progress = context.saved_training(Progress)
        if progress is None:
            progress = await self._start()
        else:
            context.note(
                f"Training was taken up after epoch {progress.epochs} of {self._steps.epochs}. "
                "Bytes, times and work count only what came after."
            )
        for epoch in range(progress.epochs + 1, self._steps.epochs + 1):
            progress = await self._epoch(epoch, progress)
            context.save_training(progress)
        context.note(_choice(progress, settings))
        model = progress.model.unpack(self._layout, settings)
        return model, WholeModel.of(model, progress.curve, progress.chosen)

    async def _start(self) -> Progress:
        context, aggregator, layout = self._context, self._aggregator, self._layout
        context.progress("counting each item's users")
        degrees = np.maximum(await aggregator.census(), 1).astype(np.float32)
        neighbours = b""
        if self._settings.sums_pairs:
            context.progress("summing the ItemCF table")
            places, weights = await aggregator.pairs()
            listed = await context.offload(
                lambda: graph.nearest(places, weights, degrees), scanning(100 * len(places))
            )
            neighbours = listed.astype("<i4").tobytes()
        parameters = start(layout, degrees, context.random("start"))
        term = np.zeros((layout.items, layout.factors), np.float32)  # until the first graph sum
        if self._settings.start == "graph":
            context.progress("spreading the first embeddings over the graph")
            embeddings = layout.embeddings(parameters)
            for step in steps.STARTS:
                total = await aggregator.convolve(step, embeddings.astype(np.float32), degrees)
                term = graph.convolved(total, degrees)
                embeddings[:] = graph.spread(embeddings, term)
        used = None if self._settings.no_global else term
        model = Model(layout, parameters.astype(np.float32), degrees, used)
        return Progress(
            epochs=0,
            descent=self._descent(parameters, refitting=False).state(),
            neighbours=neighbours,
            curve=[],
            chosen=0,
            model=PackedModel.of(model),
        )

    def _descent(self, parameters: Floats | Singles, *, refitting: bool) -> Descent:
        settings = self._settings
        rounds = (settings.refit if refitting else settings.epochs) * self._steps.rounds_an_epoch
        return Descent(self._layout, parameters, settings.rate, rounds)

    async def _epoch(self, epoch: int, before: Progress) -> Progress:
        context, aggregator, settings = self._context, self._aggregator, self._settings
        refitting = epoch > settings.epochs
        ndcgs = [point.ndcg for point in before.curve]
        best = f"; best validation NDCG@10 {max(ndcgs):.4f}" if ndcgs else ""
        context.progress(f"training: epoch {epoch} of {self._steps.epochs}{best}")
        model = before.model.unpack(self._layout, settings)
        descent = self._descent(model.parameters, refitting=refitting)
        if epoch != settings.epochs + 1:  # the refit starts afresh, from the chosen model
            descent.resume(before.descent)
        if not settings.no_global:
            embeddings = self._layout.embeddings(descent.average).astype(np.float32)
            total = await aggregator.convolve(self._steps.graph(epoch), embeddings, model.degrees)
            model = replace(model, graph=graph.convolved(total, model.degrees))

        for step, cohort in self._steps.cohorts_of(context, epoch):
            model = replace(model, parameters=descent.parameters.astype(np.float32))
            gradient = await aggregator.gradient(
                step, cohort, model, self._samples(step.round, before)
            )
            await context.offload(partial(descent.take, gradient), scanning(30 * len(gradient)))

        model = replace(model, parameters=descent.average.astype(np.float32))
        after = structs.replace(before, epochs=epoch, descent=descent.state())
        if refitting:
            return structs.replace(after, model=PackedModel.of(model))
        users, *sums = (await aggregator.validate(self._steps.validation(epoch), model)).tolist()
        if users >= 1:
            hr, ndcg = (total / users for total in sums)
            after = structs.replace(
                after, curve=[*before.curve, Validated(epoch=epoch, hr=hr, ndcg=ndcg)]
            )
            if any(earlier.ndcg > ndcg for earlier in before.curve):
                return after
        elif before.curve:  # all who have a validation item missed this round
            return after
        return structs.replace(after, chosen=epoch, model=PackedModel.of(model))

    def _samples(self, round: int, progress: Progress) -> Samples:
        order = self._context.random("negatives", round).permutation(self._layout.items)
        listed = np.frombuffer(progress.neighbours, "<i4").reshape(-1, graph.NEIGHBOURS)
        return Samples(np.sort(order[: self._settings.negatives]), listed if len(listed) else None)


def _choice(progress: Progress, settings: MirecSettings) -> str:
    if not progress.curve:
        return "No user has three items, so none was held out to validate: the last epoch was kept."
    best = max(point.ndcg for point in progress.curve)
    refit = f", and trained for {settings.refit} more with those items put back" * bool(
        settings.refit
    )
    return (
        f"Epoch {progress.chosen} of {settings.epochs} was best on each user's last training item "
        f"(NDCG@10 {best:.3f}). It was kept{refit}."
    )
