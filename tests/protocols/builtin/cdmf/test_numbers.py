"""Encrypted runs against floating point, and against their plaintext twins."""

from types import SimpleNamespace

import numpy as np
import pytest

from tests.protocols.builtin.cdmf.reference import TOLERANCE, largest_error
from tests.protocols.builtin.cdmf.town import Town, friends_of, notes
from tests.support import wide
from veilmesh.protocols.builtin.cdmf.maths.blinded import BlindedStep
from veilmesh.protocols.builtin.cdmf.maths.layout import Layout
from veilmesh.protocols.builtin.cdmf.maths.products import MaskedStep
from veilmesh.protocols.builtin.cdmf.settings import PAPER, CdmfSettings
from veilmesh.protocols.builtin.cdmf.terminal import scoring
from veilmesh.protocols.builtin.cdmf.terminal.model import pack_vector
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.primitives.crypto.cipher import NoCipher
from veilmesh.protocols.primitives.crypto.keys import generate_key
from veilmesh.protocols.primitives.crypto.packing import SLOTS
from veilmesh.protocols.primitives.crypto.paillier import PaillierHolder


def everyone(count):
    return lambda epoch, me: range(count)


def only_itself(epoch, me):
    return [me]


def one_step(cipher, settings, p, u, v, targets, seed=1):
    """Returns the step's update, and every plaintext that the key server saw."""
    layout, random, view = Layout(settings, 50), Random.from_seed(seed), []

    def trip(ciphertexts, compute):
        view.append(cipher.decrypt(ciphertexts))
        return [cipher.encrypt(plaintext, random) for plaintext in compute()]

    stored = np.hstack([u / layout.gains[0], v / layout.gains[1]])
    slots = np.round(stored * 2**32).astype(np.int64).tolist()
    rows = [[cipher.encrypt(m, random) for m in layout.pack_row(row)] for row in slots]
    step = BlindedStep(cipher, layout, 2**-5, 0.1, random)
    masked = step.mask(cipher.encrypt(pack_vector(p), random), rows)
    answer = trip(masked, lambda: MaskedStep(layout, view[0]).operands())
    server = MaskedStep(layout, view[0])
    answer = trip(step.predict(answer, targets), lambda: server.error_terms(view[1][0], 2**-5))
    answer = trip(step.multiply(answer), lambda: server.updates(view[1][0], view[2]))
    return SimpleNamespace(places=step.finish(answer), user=step.user_change), view


@pytest.mark.parametrize(
    ("bits", "factors", "count"), [(2048, 10, 25), (2048, 25, 3), (2048, 1, 17), (3072, 15, 25)]
)
def test_a_full_size_step_matches_floats(bits, factors, count):
    settings = CdmfSettings(key_bits=bits, factors=factors)
    layout = Layout(settings, 50)
    holder = PaillierHolder(generate_key("subgroup", bits, Random.from_seed(bits)))
    random = np.random.default_rng(1)
    p, (u, v) = random.normal(size=factors), random.normal(size=(2, count, factors)) / 2
    targets = random.integers(2, size=count)
    update, _ = one_step(holder, settings, p, u, v, targets.tolist())

    def opened(ciphertext, lane=0):
        (plaintext,) = holder.decrypt([ciphertext])
        slots = SLOTS.unpack_signed(plaintext, factors * (lane + 1), holder.modulus)
        assert not any(slots[:-factors])
        return np.array(slots[-factors:]) / 2**32

    errors = targets - (u + v) @ p
    assert opened(update.user) == pytest.approx((errors @ (u + v) - count * 0.1 * p) / 32, abs=5e-4)
    assert len(update.places) == count
    for j, changes in enumerate(update.places):
        expected = 0.04 * (errors[j] * p - 0.1 * u[j]), 0.02 * (errors[j] * p - 0.1 * v[j])
        for change, (part, lane) in zip(changes, layout.positions, strict=True):
            assert opened(change, lane) * layout.gains[part] == pytest.approx(
                expected[part], abs=2e-4
            )


def test_every_slot_that_the_key_server_sees_is_under_a_fresh_wide_mask():
    """With all values zero, and the batch mostly padding, what it sees is the masks."""
    settings, zeros = CdmfSettings(), np.zeros((2, 10))
    _, view = one_step(NoCipher(2048), settings, zeros[0], zeros, zeros, [0, 0])
    (user, *rows), (errors,), products = view
    narrow = SLOTS.unpack(user, 10) + SLOTS.unpack(errors, 25)
    narrow += [slot for row in rows for slot in SLOTS.unpack(row, 20)]
    counts = [16] * 10 + [9] * 10
    wide = [
        c >> 127 * j & 2**127 - 1 for c, n in zip(products, counts, strict=True) for j in range(n)
    ]
    assert (len(set(narrow)), len(set(wide))) == (535, 250)
    assert np.median([slot.bit_length() for slot in narrow]) >= 77
    assert np.median([slot.bit_length() for slot in wide]) >= 124


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"epochs": 1},
        wide({"epochs": 4, "negatives": 1}),
        {"factors": 5},  # u and v no longer share a ciphertext
        wide({"factors": 5, "sharing": "global"}),
        {"sharing": "global"},
        {"init": "random"},
        wide({"init": "random", "sharing": "global", "epochs": 3}),
        {"candidates": 20},
        {"key": "standard"},
        {"user_rate": 0.05, "public_rate": 0.01, "private_rate": 0.3},
        wide({"user_penalty": 0.3, "public_penalty": 0.5, "private_penalty": 0.0, "epochs": 3}),
    ],
    ids=str,
)
def test_a_tour_matches_floats_and_its_twin_to_the_bit(seen, settings):
    town = Town.of(places=31)
    encrypted = town.play(**settings)
    assert len(encrypted.delivered) == 7
    assert largest_error(seen, everyone(7)) < TOLERANCE
    scores = dict(seen.scores)
    twin = town.play(**settings, plaintext=True)
    assert (seen.scores, twin.delivered) == (scores, encrypted.delivered)
    assert twin.meter.by_type.keys() == encrypted.meter.by_type.keys()


@pytest.mark.wide
@pytest.mark.parametrize(
    ("settings", "visits", "in_rows"),
    [
        ({}, 4, False),
        ({"factors": 5}, 4, False),
        ({"epochs": 3}, 4, True),  # some places are trained on twice
        ({}, 20, True),  # the quota has no room for every batch's errors
    ],
    ids=str,
)
def test_private_vectors_scored_from_errors_match_floats(
    seen, monkeypatch, settings, visits, in_rows
):
    traced, terms = [], scoring._trace_terms
    monkeypatch.setattr(
        scoring, "_trace_terms", lambda *given: traced.append(len(given[1])) or terms(*given)
    )
    town = Town.of(users=5, places=90, visits=visits)
    played = town.play(private_rate=0.5, **settings)
    assert min(traced) > 0
    for_the_group = 90 * 128 * seen.members[0].layout.row_size
    assert (played.meter.by_type["MaskedRows"] > for_the_group + 200) == in_rows
    assert largest_error(seen, everyone(5)) < TOLERANCE
    scores = dict(seen.scores)
    town.play(private_rate=0.5, plaintext=True, **settings)
    assert seen.scores == scores


@pytest.mark.parametrize("settings", [{}, {"init": "random"}, {"factors": 5}], ids=str)
def test_a_tree_that_reaches_everyone_applies_each_gradient_once(seen, settings):
    Town.of(users=3).play(walk="tree", epochs=3, **settings)
    assert largest_error(seen, everyone(3)) < TOLERANCE


def test_a_tree_reaches_no_further_than_its_steps(seen):
    line = friends_of(4, [(0, 1), (1, 2), (2, 3)])
    Town.of(users=4).play(walk="tree", walk_steps=1, job={"friends": line})
    assert largest_error(seen, lambda epoch, me: [me, *line[me]]) < TOLERANCE


def test_local_sharing_sends_nothing_between_peers(seen):
    played = Town.of().play(sharing="local", init="random")
    assert "terminal>terminal" not in played.meter.by_link
    assert largest_error(seen, only_itself) < TOLERANCE


@pytest.mark.parametrize("walk", ["tour", "tree"])
@pytest.mark.parametrize("users", [1, 2, 3, 7])
def test_a_handful_of_users_get_the_twins_result(users, walk):
    town = Town.of(users=users)
    played = town.play(walk=walk)
    assert [len(mine.items) for mine in played.delivered.values()] == [10] * users
    assert played.delivered == town.play(walk=walk, plaintext=True).delivered
    assert ("learned alone" in notes(played)) == (users < (5 if walk == "tour" else 2))


def test_a_group_below_the_floor_learns_alone(seen):
    Town.of(users=4).play(init="random")
    assert largest_error(seen, only_itself) < TOLERANCE


@pytest.mark.wide
@pytest.mark.parametrize("epochs", [20, PAPER["epochs"]])
def test_many_encrypted_epochs_stay_with_floats_and_the_twin(seen, epochs):
    town = Town.of(users=2, places=6, visits=2)
    settings = PAPER | {"walk_steps": 1, "epochs": epochs}
    town.play(**settings)
    assert largest_error(seen, everyone(2)) < TOLERANCE
    scores = dict(seen.scores)
    town.play(**settings, plaintext=True)
    assert seen.scores == scores
