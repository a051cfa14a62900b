"""Whole runs: against the central twin, across engines, through crashes, and as recorded."""

import numpy as np
import pytest

from tests.harness import crash_at_commit
from tests.protocols.builtin.mirec import school
from tests.protocols.builtin.mirec.school import ITEMS, SEQUENCES, SMALL, USERS, outputs, usual
from veilmesh.protocols.builtin.mirec import MIREC, central, collector, messages
from veilmesh.protocols.builtin.mirec.settings import MirecSettings
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.outputs import Items
from veilmesh.protocols.core.party import COLLECTOR
from veilmesh.protocols.primitives.secure_sum.messages import Upload
from veilmesh.sim.experiment.transcripts import View

SUMS = ("census", "pairs", "convolve", "gradient", "validate")


def watch(monkeypatch, aggregator):
    """Each sum's name, arguments and result, in order."""
    calls = []

    def watched(name, honest):
        async def summing(self, *arguments):
            total = await honest(self, *arguments)
            calls.append((name, arguments, np.array(total)))
            return total

        return summing

    for name in SUMS:
        monkeypatch.setattr(aggregator, name, watched(name, getattr(aggregator, name)))
    return calls


@pytest.mark.parametrize(
    "changes", [{}, {"neighbours": "item-cf", "no_global": True, "start": "random"}], ids=str
)
def test_every_federated_round_equals_the_central_step_up_to_rounding(monkeypatch, changes):
    secure, plain = (
        watch(monkeypatch, collector.SecureAggregator),
        watch(monkeypatch, central.CentralAggregator),
    )
    played = school.federated(SMALL | changes)
    published, delivered = school.central(SMALL | changes)
    assert [name for name, _, _ in secure] == [name for name, _, _ in plain]
    assert len(secure) - 3 == MirecSettings(**SMALL | changes).questions - 1  # two cohorts an epoch
    first = next(at for at, (name, _, _) in enumerate(secure) if name == "gradient")
    assert secure[first][1][:2] == plain[first][1][:2]  # the step and its cohort
    assert np.abs(plain[first][2]).max() > 1
    for at, ((_, _, summed), (_, _, exact)) in enumerate(zip(secure, plain, strict=True)):
        np.testing.assert_allclose(summed, exact, atol=2e-4 if at <= first else 2e-2)
    assert outputs(played)[0].chosen == published.chosen
    for user in USERS:
        assert played.delivered[user].items[:2] == delivered[user].items[:2]


def test_a_seed_gives_the_same_bytes_on_any_engine_and_hosts():
    assert outputs(school.federated(engine="processes", hosts=3)) == outputs(usual())
    assert school.central(seed=2)[0].embeddings != school.central()[0].embeddings


def test_everyone_is_served_what_they_lack_however_little_they_have():
    for user, own in zip(USERS, SEQUENCES, strict=True):
        served = usual().delivered[user].items
        assert len(set(served)) == min(10, len(ITEMS) - len(own))
        assert not set(served) & {ITEMS[item] for item in own}
    learnt = [min(len(own) - (len(own) > 2), 12) - 1 for own in SEQUENCES]
    refitted = [min(len(own), 12) - 1 for own in SEQUENCES]
    assert usual().meter.work["examples"] == 2 * sum(learnt) + sum(refitted)


@pytest.mark.parametrize(
    ("victim", "commit"), [("collector", 14), ("host-1", 12), ("keyserver", 12)]
)
def test_a_process_that_is_killed_and_restarted_changes_nothing(victim, commit):
    inject_faults = crash_at_commit(victim, commit)
    played = school.federated(inject_faults=inject_faults)
    assert inject_faults.happened
    assert outputs(played) == outputs(usual())


def test_the_validation_item_chooses_the_epoch_and_is_not_learned_before_the_refit():
    def other_last(own):
        return [*own[:-1], min(set(range(16)) - set(own))] if len(own) > 2 else own

    once = SMALL | {"epochs": 1, "refit": 0}
    changed = list(map(other_last, SEQUENCES))
    (first, _), (second, _) = school.central(once), school.central(once, changed)
    assert first.embeddings == second.embeddings
    assert first.curve != second.curve
    refitted = [school.central(once | {"refit": 1}, each)[0] for each in (SEQUENCES, changed)]
    assert refitted[0].embeddings != refitted[1].embeddings


def test_the_best_epoch_is_kept_and_not_the_last(monkeypatch):
    scores, models = iter([0.1, 0.3, 0.2]), []

    async def validate(self, step, model):
        models.append(model.embeddings.tobytes())
        return np.array([2, 0, 2 * next(scores)])

    monkeypatch.setattr(central.CentralAggregator, "validate", validate)
    published, _ = school.central(SMALL | {"epochs": 3, "refit": 0})
    assert (published.chosen, models.index(published.embeddings)) == (2, 1)


@pytest.mark.wide
def test_the_collector_is_sent_only_dense_padded_vectors(tmp_path):
    school.federated(transcripts=tmp_path)
    view = View(tmp_path, COLLECTOR)
    received = [entry for entry in view if entry.event == "received"]
    assert {entry.kind for entry in received} == {"Upload", "Tickets", "PadSum", "Done"}
    assert not any(b"item-" in bytes(entry.body) for entry in received)
    for kind in (messages.Census, messages.Convolve, messages.Train, messages.Validate):
        answers = list(view.answers_to(kind, Upload))
        assert {user for user, _, _ in answers} == set(range(len(USERS)))
        assert all(len(upload.padded) == asked.terms.size for _, asked, upload in answers)
        # Unpadded, no entry could pass the clip, and most would be near zero.
        words = np.frombuffer(b"".join(upload.padded for _, _, upload in answers), "<i8")
        assert np.mean(words / 2**61) == pytest.approx(0.5, abs=2 / len(words) ** 0.5)


@pytest.mark.parametrize(
    ("items", "neighbours", "advice"),
    [(6000, "item-cf", "give --neighbours embedding"), (260_000, "embedding", "fewer --factors")],
)
def test_a_catalogue_too_large_to_sum_is_bad_input(items, neighbours, advice):
    catalogue = Items(items=list(map(str, range(items))), courses=[""] * items)
    with pytest.raises(InputError, match=advice):
        MIREC.check_limits(MirecSettings(neighbours=neighbours), catalogue)
