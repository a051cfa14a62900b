"""The terminal: its sequence meets the model here, and only padded uploads leave."""

from functools import partial

import numpy as np

from veilmesh.protocols.builtin.mirec import costs, messages
from veilmesh.protocols.builtin.mirec.maths import graph
from veilmesh.protocols.builtin.mirec.maths.history import User
from veilmesh.protocols.builtin.mirec.maths.learning import Learner, recommend, validate
from veilmesh.protocols.builtin.mirec.maths.model import Layout
from veilmesh.protocols.builtin.mirec.settings import MirecSettings
from veilmesh.protocols.builtin.mirec.steps import Steps
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.outputs import Interests, Items
from veilmesh.protocols.core.party import THREADS_SET, Party, Request, on
from veilmesh.protocols.core.ratings import positions_of, shared_positions
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.core.tables import Rows
from veilmesh.protocols.primitives.learning.schedule import latest
from veilmesh.protocols.primitives.learning.threads import use_one_thread
from veilmesh.protocols.primitives.secure_sum.messages import Upload
from veilmesh.protocols.primitives.secure_sum.terminal import Uploader

_OUTPUT = "output"


async def terminal(
    party: Party, settings: MirecSettings, catalogue: Items, rows: Rows
) -> Interests | None:
    party.public.memo(THREADS_SET, use_one_thread)
    uploader = await Uploader.join(party, settings)
    await Terminal(party, settings, catalogue, rows, uploader).serve()
    return party.restore(_OUTPUT, Interests)


class Terminal:
    """Each question is checked and admitted before it meets the sequence."""

    def __init__(
        self,
        party: Party,
        settings: MirecSettings,
        catalogue: Items,
        rows: Rows,
        uploader: Uploader,
    ) -> None:
        self._party, self._settings, self._catalogue = party, settings, catalogue
        self._uploader = uploader
        self._layout = party.public.memo("layout", lambda: Layout(settings, len(catalogue.items)))
        self._steps = Steps(settings, len(party.run.users))
        self._user = User.of(rows, shared_positions(party, catalogue), settings)

    async def serve(self) -> None:
        await self._party.serve(
            on(messages.Train, "collector", self._train),
            on(messages.Convolve, "collector", self._convolve),
            on(messages.Validate, "collector", self._validate),
            on(messages.Census, "collector", self._census),
            on(messages.Pairs, "collector", self._pairs),
            on(messages.Finish, "collector", self._finish),
        )

    def _census(self, request: Request[messages.Census]) -> Upload:
        self._steps.check_census(request.step)
        marks = np.zeros(self._layout.items)
        marks[self._user.training.items] = 1
        return self._uploader.upload(request, marks)

    def _pairs(self, request: Request[messages.Pairs]) -> Upload:
        self._steps.check_pairs(request.step)
        items, count = self._user.training.items, graph.pair_count(self._layout.items)
        self._uploader.admit(request, count)
        table = np.zeros(count)
        table[graph.pair_places(items)] = graph.pair_weight(len(items))
        return self._uploader.upload(request, table)

    def _convolve(self, request: Request[messages.Convolve]) -> Upload:
        self._steps.check_graph(request.step)
        layout, question = self._layout, request.message
        embeddings, degrees = latest(
            self._party,
            "embeddings",
            request.digest,
            lambda: (
                messages.unpack_rows(question.embeddings, layout, "the embeddings"),
                messages.unpack_degrees(question.degrees, layout.items),
            ),
        )
        self._uploader.admit(request, embeddings.size)
        items = self._user.history(refitting=self._steps.is_refit(request.step)).items
        rows = np.zeros(embeddings.shape)
        rows[items] = graph.user_vector(embeddings, degrees, items)
        return self._uploader.upload(request, rows)

    async def _train(self, request: Request[messages.Train]) -> Upload:
        party, step, layout = self._party, request.step, self._layout
        self._steps.check(step)
        learner = self._learner(request.digest, request.message.model)
        unpack = partial(request.message.lesson.unpack, layout.items, self._settings)
        samples = latest(party, "lesson", request.digest, unpack)
        epoch = self._steps.epoch_of(step.round)
        trained = party.restore(f"epoch {epoch}", int)
        if trained not in (None, step.round):
            raise Refused(f"it has already trained in epoch {epoch}")
        self._uploader.admit(request, layout.size)
        history = self._user.history(refitting=self._steps.is_refit(step))
        if trained is None:
            party.checkpoint(f"epoch {epoch}", step.round)
            party.count("examples", history.examples)
        learn = partial(learner.gradient, [history], [party.random("train", epoch)], samples)
        cost = costs.training(layout, self._settings, history.examples)
        return self._uploader.upload(request, await party.offload(learn, cost))

    async def _validate(self, request: Request[messages.Validate]) -> Upload:
        self._steps.check_validation(request.step)
        learner = self._learner(request.digest, request.message.model)
        self._uploader.admit(request, 3)
        scores = await self._party.offload(
            partial(validate, learner, [self._user]),
            costs.ranking(self._layout, self._settings),
        )
        return self._uploader.upload(request, scores)

    async def _finish(self, request: Request[messages.Finish]) -> Done:
        party = self._party
        learner = self._learner(request.digest, request.message.model)
        # One model only, or each could time another guess at the sequence.
        if party.once("final model", bytes, lambda: request.digest) != request.digest:
            raise Refused("it has been given another final model")
        if party.restore(_OUTPUT, Interests) is None:
            [output] = await party.offload(
                partial(recommend, learner, [self._user], self._catalogue, self._settings.top),
                costs.ranking(self._layout, self._settings),
            )
            party.checkpoint(_OUTPUT, output)
        return Done()

    def _learner(self, digest: bytes, packed: messages.PackedModel) -> Learner:
        layout, settings = self._layout, self._settings
        return latest(
            self._party, "model", digest, lambda: Learner(packed.unpack(layout, settings), settings)
        )


class Recommender:
    def __init__(
        self, settings: MirecSettings, catalogue: Items, model: messages.WholeModel
    ) -> None:
        self._settings, self._catalogue, self._index = settings, catalogue, positions_of(catalogue)
        layout = Layout(settings, len(catalogue.items))
        self._learner = Learner(model.packed().unpack(layout, settings), settings)

    def __call__(self, rows: Rows, top: int) -> Interests:
        user = User.of(rows, self._index, self._settings)
        return recommend(self._learner, [user], self._catalogue, top)[0]
