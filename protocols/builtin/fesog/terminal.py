"""The terminal: it answers the collector and its friends, and trusts neither."""

from functools import partial

import numpy as np

from veilmesh.protocols.builtin.fesog import costs, messages
from veilmesh.protocols.builtin.fesog.friends import Friends
from veilmesh.protocols.builtin.fesog.maths.learning import Fit, Graph
from veilmesh.protocols.builtin.fesog.maths.model import Model, Scale, census_reply
from veilmesh.protocols.builtin.fesog.paper.terminal import PaperTerminal
from veilmesh.protocols.builtin.fesog.profile import profile_of
from veilmesh.protocols.builtin.fesog.settings import FesogSettings
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.outputs import Items, Profile
from veilmesh.protocols.core.party import THREADS_SET, Party, Request, on
from veilmesh.protocols.core.ratings import Predictor, own_ratings
from veilmesh.protocols.core.records import Done, Record
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.learning import arrays
from veilmesh.protocols.primitives.learning.schedule import Schedule, latest, scanning
from veilmesh.protocols.primitives.learning.threads import use_one_thread
from veilmesh.protocols.primitives.secure_sum.messages import Upload
from veilmesh.protocols.primitives.secure_sum.terminal import Uploader


async def terminal(
    party: Party, settings: FesogSettings, catalogue: Items, rows: Rows
) -> Profile | None:
    party.public.memo(THREADS_SET, use_one_thread)
    if settings.method == "paper":
        await PaperTerminal(party, settings, catalogue, rows).serve()
    else:
        uploader = await Uploader.join(party, settings)
        await Learner(party, settings, catalogue, rows, uploader).serve()
    return party.restore("profile", Profile)


class LastRound(Record, frozen=True, kw_only=True):
    """Enough to make the same upload again. An embedding is empty until there is one."""

    round: int = 0
    before: bytes = b""
    after: bytes = b""
    friends: bytes = b""

    def embedding_before(self, round: int) -> bytes:
        """The same whether a friend in this round asks before or after this terminal trains."""
        return self.after if round > self.round else self.before


class Learner:
    def __init__(
        self,
        party: Party,
        settings: FesogSettings,
        catalogue: Items,
        rows: Rows,
        uploader: Uploader,
    ) -> None:
        self._party, self._settings, self._catalogue = party, settings, catalogue
        self._uploader = uploader
        self._schedule = Schedule(settings, len(party.run.users))
        self._friends = Friends(party, settings)
        self._positions, ratings = own_ratings(party, catalogue, rows)
        self._centred = Scale(catalogue).centred(ratings)
        self._last = party.restore("last round", LastRound) or LastRound()

    async def serve(self) -> None:
        await self._party.serve(
            on(messages.WantEmbedding, "terminal", self._give_embedding),
            on(messages.Train, "collector", self._train),
            on(messages.Census, "collector", self._census),
            on(messages.Finish, "collector", self._finish),
        )

    def _give_embedding(self, request: Request[messages.WantEmbedding]) -> messages.Embedding:
        self._friends.check(request.sender)
        return messages.Embedding(self._last.embedding_before(request.step.round))

    def _census(self, request: Request[messages.Census]) -> Upload:
        if request.step != messages.CENSUS:
            raise Refused("a run has one census")
        size, noised = len(self._catalogue.items), self._settings.epsilon is not None
        reply = census_reply(size, self._positions, self._centred, noised=noised)
        return self._uploader.upload(request, reply)

    async def _train(self, request: Request[messages.Train]) -> Upload:
        self._schedule.check(request.step)
        round, model = request.step.round, self._model(request.digest, request.message.model)
        friends = await self._friends.embeddings(round) if self._is_new(round) else b""
        is_new = self._is_new(round)  # again: another question may have come meanwhile
        friends, own = friends if is_new else self._last.friends, self._last.embedding_before(round)
        self._uploader.admit(request, model.layout.size)
        fit = self._fit(model, own, friends, learn=True)
        upload = self._uploader.upload(request, fit.gradient())
        if is_new:
            after = arrays.pack(fit.embedding)
            if not len(self._positions) or not np.isfinite(np.frombuffer(after, "<f4")).all():
                after = own
            self._last = LastRound(round=round, before=own, after=after, friends=friends)
            self._party.checkpoint("last round", self._last)
            self._party.count("examples", len(self._positions))
            epoch, epochs = self._schedule.epoch_of(round), self._settings.epochs
            self._party.snapshot(epoch, epochs, partial(self._own_part, model, fit))
        return upload

    def _own_part(self, model: Model, fit: Fit) -> list[float]:
        """What a `Profile` would now hold: its bias, its usual rating and its factors."""
        scale, bias = Scale(self._catalogue), model.mean + fit.bias
        usual = scale.rating(bias + float(model.biases[-1]))
        return [scale.rating(bias), usual, *fit.representation.tolist()]

    def _is_new(self, round: int) -> bool:
        """Whether this is a new round, and not the last one again. Any other is refused."""
        last, epoch_of = self._last.round, self._schedule.epoch_of
        if round != last and epoch_of(round) <= epoch_of(last):
            raise Refused(f"it has already trained in epoch {epoch_of(last)}")
        return round != last

    async def _finish(self, request: Request[messages.Finish]) -> Done:
        party, catalogue = self._party, self._catalogue
        if party.restore("profile", Profile) is not None:
            return Done()
        model = self._model(request.digest, request.message.model)
        predictor = latest(
            party,
            "predictor",
            request.digest,
            lambda: Predictor(model.exported(catalogue), catalogue),
        )
        friends = await self._friends.embeddings(self._schedule.finish.round)
        fit = self._fit(model, self._last.after, friends, learn=False)
        scale, top = Scale(catalogue), self._settings.top
        rank = partial(profile_of, fit, model, predictor, scale, self._positions, top)
        # A host's terminals all get here at once, and a large catalogue would stop its heartbeats.
        profile = await party.offload(rank, scanning(predictor.factors.size))
        party.once("profile", Profile, lambda: profile)
        return Done()

    def _model(self, digest: bytes, packed: messages.PackedModel) -> Model:
        shape = (self._settings.factors, len(self._catalogue.items))
        return latest(self._party, "model", digest, lambda: Model.unpack(packed, *shape))

    def _fit(self, model: Model, own: bytes, friends: bytes, *, learn: bool) -> Fit:
        factors = self._settings.factors
        graph = Graph(
            self._positions,
            self._centred,
            np.frombuffer(own or bytes(4 * factors), "<f4"),
            np.frombuffer(friends, "<f4").reshape(-1, factors),
        )
        cost = costs.training if learn else costs.fitting
        self._party.worked(cost(len(graph.positions) + len(graph.friends), factors))
        return Fit(model, graph, self._settings.user_penalty, learn=learn)
