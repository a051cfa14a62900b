"""What crosses between the organisations of mpa-frf, from recorded transcripts."""

from unittest import mock

import pytest

from veilmesh.protocols.core.party import COLLECTOR, KEYSERVER
from veilmesh.protocols.primitives.crypto import intersection
from veilmesh.protocols.primitives.crypto.paillier import PaillierHolder
from veilmesh.protocols.primitives.privacy import mechanisms, samplers
from veilmesh.sim.attacks.context import AttackContext
from veilmesh.sim.attacks.curious import forest_view, in_clear, noisy_cells
from veilmesh.sim.attacks.curious.tally import coin_bound
from veilmesh.sim.attacks.curious.two_tables import plant
from veilmesh.sim.attacks.curious.watching import record
from veilmesh.sim.attacks.table import verdict
from veilmesh.sim.experiment.transcripts import View

SMALL = {"users": 60, "insecure_key_bits": 256, "vertical_trees": 2}


@pytest.fixture
def context(tmp_path):
    return AttackContext(tmp_path, seed=1)


@pytest.mark.wide
def test_no_id_value_or_label_crosses_in_clear_and_each_control_is_caught(context):
    assert [verdict(row) for row in in_clear.attack(context, **SMALL)] == ["holds"] * 3


def test_it_sees_one_plain_id_and_labels_that_share_their_randomness(context):
    planted, encrypt = plant(context, **SMALL), PaillierHolder.encrypt_encoded

    def careless(key, plaintexts, random):
        return b"".join(encrypt(key, [each], random.child("again")) for each in plaintexts)

    with (
        mock.patch.object(PaillierHolder, "encrypt_encoded", careless),
        mock.patch.object(intersection, "proof_of", return_value=planted.only_a[0].encode()),
        mock.patch("veilmesh.protocols.builtin.mpa_frf.remote.proof_of", intersection.proof_of),
    ):
        folder = record(context, planted.job)
    assert in_clear.find_ids(planted, folder).found == 1
    labels = in_clear.find_labels(planted, folder)
    assert labels.found == labels.sought > 0


def test_the_servers_hear_nothing_but_the_ends_of_stages(context):
    folder = record(context, plant(context, **SMALL).job)
    heard = {(it.kind, it.body) for it in View(folder, COLLECTOR) if it.event == "received"}
    assert heard == {("Done", b"\x90")}
    assert not list(View(folder, KEYSERVER))


@pytest.mark.wide
def test_the_declared_leaks_are_real(context):
    rows = forest_view.on_the_forest(context, users=200, plaintext=True, vertical_trees=24)
    assert [verdict(row) for row in rows] == ["known leak", "known leak", "holds"]


@pytest.mark.wide
def test_a_guesses_cells_within_the_bound_however_often_it_asks(context):
    assert [verdict(row) for row in noisy_cells.findings(context, "name")] == ["holds"] * 2


def test_guessing_cells_catches_too_little_noise(context):
    prying = noisy_cells.Prying(context, 200)
    assert not prying.guess(1).beats(coin_bound(1))
    with mock.patch.object(mechanisms, "decay", lambda epsilon: samplers.decay(4 * epsilon)):
        assert prying.guess(1).beats(coin_bound(1))


def test_under_an_epsilon_no_id_or_value_crosses_in_clear(context):
    planted = plant(context, **SMALL, epsilon=2)
    folder = record(context, planted.job)
    assert in_clear.find_ids(planted, folder) == (0, 30)
    assert in_clear.find_values(planted, folder) == (0, 540)
