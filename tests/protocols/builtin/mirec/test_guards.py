"""A terminal against a dishonest collector."""

import numpy as np
from msgspec.structs import replace

from tests.harness import variant
from tests.protocols.builtin.mirec import school
from veilmesh.protocols.builtin.mirec import MIREC, messages
from veilmesh.protocols.builtin.mirec.maths.learning import Learner
from veilmesh.protocols.builtin.mirec.maths.model import Layout
from veilmesh.protocols.builtin.mirec.settings import MirecSettings
from veilmesh.protocols.core.errors import Refused
from veilmesh.protocols.core.party import Step
from veilmesh.protocols.core.records import Done
from veilmesh.protocols.primitives.learning import arrays
from veilmesh.protocols.primitives.secure_sum.messages import Upload
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters

SIZE = Layout(MirecSettings(**school.SMALL), 16).size
ROWS, DEGREES = arrays.pack(np.ones((16, 8))), arrays.pack(np.ones(16))
SCRIPT = []


def parameters(length, min_cohort=5):
    return SumParameters.plan(MirecSettings(min_cohort=min_cohort), length, 100.0, cohort=12)


def model(fill=0.1, **changes):
    return replace(messages.PackedModel(arrays.pack(np.full(SIZE, fill)), DEGREES, ROWS), **changes)


def train(fill=0.1, negatives=range(10), neighbours=b"", min_cohort=5, **changes):
    samples = messages.PackedLesson(arrays.pack_indices(negatives), neighbours)
    return messages.Train(parameters(SIZE, min_cohort), model(fill, **changes), samples)


async def prying_collector(party, settings, catalogue):
    """Puts `SCRIPT` to terminal 0, and publishes each answer or refusal."""
    heard = []
    for step, message in SCRIPT:
        expect = Done if isinstance(message, messages.Finish) else Upload
        try:
            heard.append(await party.request(0, step, message, expect))
        except Refused as error:
            heard.append(str(error))
    return heard


PRYING = variant(
    MIREC, "prying-mirec", f"{__name__}:PRYING", collector=f"{__name__}:prying_collector"
)
CONVOLVE = messages.Convolve(parameters(16 * 8), ROWS, DEGREES)
VALIDATE = messages.Validate(parameters(3), model())


def pry(*script, **changes):
    SCRIPT[:] = script
    return school.federated(school.SMALL | changes, PRYING)


def test_questions_outside_the_plan_are_refused_before_they_meet_the_sequence(monkeypatch):
    gradient, met = Learner.gradient, []
    monkeypatch.setattr(Learner, "gradient", lambda *given: met.append(1) or gradient(*given))
    first = (Step(1, "train"), train())
    script = [
        (Step(2, "train"), train(), "already trained in epoch 1"),
        (Step(1, "train"), train(0.2), "another upload"),
        (Step(1, "again"), train(), "rounds 1 to 6"),
        (Step(7, "train"), train(), "rounds 1 to 6"),
        (Step(3, "train"), train(min_cohort=1), "smallest cohort is 5"),
        (Step(3, "train"), train(np.nan), "must be finite"),
        (Step(3, "train"), train(parameters=b"1234"), "entries"),
        (Step(3, "train"), train(graph=b""), "the graph term"),
        (Step(3, "train"), train(degrees=bytes(64)), "at least 1"),
        (Step(3, "train"), train(negatives=[3]), "10 negatives"),
        (Step(3, "train"), train(negatives=range(7, 17)), "below 16"),
        (Step(1, "census"), messages.Census(parameters(16)), "one census"),
        (Step(0, "census"), messages.Census(parameters(16, 1)), "smallest cohort is 5"),
        (Step(0, "pairs"), messages.Pairs(parameters(120)), "only with --neighbours item-cf"),
        (Step(2, "graph"), CONVOLVE, "once an epoch"),
        (Step(7, "graph"), CONVOLVE, "once an epoch"),
        (Step(1, "validate"), VALIDATE, "once an epoch"),
        (Step(6, "validate"), VALIDATE, "not in the refit"),
    ]
    answer, *refusals, again = pry(first, *(each[:2] for each in script), first).published()
    for (_, _, cause), refusal in zip(script, refusals, strict=True):
        assert cause in refusal
    assert not isinstance(answer, str)
    assert again == answer
    assert len(met) == 2


def test_the_ablations_and_the_papers_table_bind_the_collector_too():
    outside = arrays.pack_indices(np.full(16 * 16, 16))
    script = (Step(1, "graph"), CONVOLVE), (Step(1, "train"), train(neighbours=outside))
    graph, neighbours = pry(*script, no_global=True, neighbours="item-cf").published()
    assert "unless --no-global" in graph
    assert "neighbours in the catalogue" in neighbours


def test_a_model_that_overflows_draws_no_refusal_and_there_is_one_final_model():
    huge = 2.0**127
    played = pry(
        (Step(1, "graph"), replace(CONVOLVE, embeddings=arrays.pack(np.full((16, 8), huge)))),
        (Step(1, "train"), train(huge)),
        (Step(2, "validate"), replace(VALIDATE, model=model(huge))),
        (Step(7, "finish"), messages.Finish(model(huge))),
        (Step(7, "finish"), messages.Finish(model())),
    )
    *answers, second = played.published()
    assert not any(isinstance(answer, str) for answer in answers)
    assert "another final model" in second
    assert played.meter.work["non_finite_uploads"] >= 1
    assert np.isfinite(played.delivered["u00"].interests).all()
