"""Each check passes on the product, and fails once a fault is planted in it."""

import pkgutil
from unittest import mock

import numpy as np
import pytest
from scipy import special

from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.primitives.privacy import samplers
from veilmesh.protocols.primitives.privacy.gaussian import discrete_gaussian
from veilmesh.sim.attacks import ATTACKS
from veilmesh.sim.attacks.context import AttackContext, Dataset
from veilmesh.sim.attacks.curious import (
    invert_gradient,
    item_ids,
    keyserver_view,
    link_inference,
    membership,
    oracle,
    reconstruct,
    whereabouts,
)
from veilmesh.sim.attacks.curious.tally import (
    Tally,
    at_chance,
    coin_bound,
    known_leak,
    within_bound,
)
from veilmesh.sim.attacks.curious.unprotected import masks_reused, without_pads
from veilmesh.sim.attacks.table import verdict

pytestmark = pytest.mark.plain_links

CURIOUS = [name for name, entry in ATTACKS.items() if ".curious." in entry.location]
SURE, BLIND = Tally(400, 400), Tally(205, 400)


@pytest.fixture
def context(tmp_path):
    return AttackContext(tmp_path, seed=1)


def less_noise(module, factor):
    return mock.patch(
        f"veilmesh.protocols.primitives.privacy.{module}.decay",
        lambda epsilon: samplers.decay(factor * epsilon),
    )


def test_verdicts_follow_the_tallies():
    def chance(tally, control):
        return verdict(at_chance("name", "target", "what", tally, "nothing", control))

    def bounded(tally, control):
        return verdict(
            within_bound("name", "target", {1: (tally, 0.7), 2: (Tally(1, 2), 0.9)}, control)
        )

    for check in (chance, bounded):
        assert check(BLIND, SURE) == "holds"
        assert check(SURE, SURE) == "BROKEN"
        assert check(BLIND, BLIND) == "UNPROVEN"
        assert check(Tally(0, 0), SURE) == "UNPROVEN"
        assert check(Tally(5, 5), SURE) == "UNPROVEN"
    assert bounded(Tally(290, 400), SURE) == "holds"  # above 70%, by luck
    assert verdict(known_leak("name", "target", "what", SURE)) == "known leak"
    assert verdict(known_leak("name", "target", "what", BLIND)) == "UNPROVEN"


def test_equal_scores_earn_chance_whatever_the_order_of_places():
    tally = Tally.of_rankings([(np.ones(50), range(5))] * 400, np.random.default_rng(0))
    assert tally.chance == pytest.approx(0.1)
    assert tally.rate == pytest.approx(0.1, abs=0.03)


@pytest.mark.parametrize("epsilon", [1, 8])
def test_the_gaussian_bound_agrees_with_dp_accounting(epsilon):
    bound = membership.gaussian_bound(epsilon, 1e-5)
    sigma = 1 / (2 * special.ndtri(bound))
    dp_accounting = pytest.importorskip("dp_accounting")
    assert dp_accounting.get_epsilon_gaussian(sigma, 1e-5) == pytest.approx(epsilon, rel=1e-4)


@pytest.mark.parametrize(("protocol", "factor"), [("dgc-ldp", 3), ("ldpgen", 4)])
def test_link_inference_catches_too_little_noise(context, protocol, factor):
    graph = context.graph(100)
    honest = link_inference.guess_arcs(context, graph, protocol, 1.0)
    assert honest.beats_chance
    assert not honest.beats(coin_bound(1))
    with less_noise("mechanisms", factor):
        assert link_inference.guess_arcs(context, graph, protocol, 1.0).beats(coin_bound(1))


def test_reconstruction_catches_halved_noise(context):
    data = context.ratings(40, 1200, each=100)
    honest = reconstruct.guess_ratings(context, data, "input", 1.0)
    assert all(tally.beats_chance for tally in honest.values())
    assert not any(tally.beats(coin_bound(1)) for tally in honest.values())
    with less_noise("bounded", 2):
        faulty = reconstruct.guess_ratings(context, data, "input", 1.0)
    assert faulty["reports"].beats(coin_bound(1))


@pytest.mark.wide
def test_membership_catches_a_key_server_that_adds_too_little_noise(context):
    def quieter(random, sigma, count):
        return discrete_gaussian(random, sigma // 4, count)

    data, bound = context.ratings(200, 300), membership.gaussian_bound(4, 1e-5)
    assert not membership.guess_members(context, data, "dp-bias", 4.0).beats(bound)
    with mock.patch(
        "veilmesh.protocols.primitives.secure_sum.keyserver.discrete_gaussian", quieter
    ):
        assert membership.guess_members(context, data, "dp-bias", 4.0).beats(bound)


@pytest.mark.wide
def test_membership_of_one_place_is_caught_at_a_quarter_of_the_noise(context):
    def quieter(random, sigma, count):
        return discrete_gaussian(random, sigma // 4, count)

    data, bound = context.checkins(40, 400), membership.gaussian_bound(4, 1e-5)
    data = Dataset(data.path, {**data.options, "unit": "place"})
    assert not membership.guess_visited(context, data, 4.0).beats(bound)
    with mock.patch(
        "veilmesh.protocols.primitives.secure_sum.keyserver.discrete_gaussian", quieter
    ):
        assert membership.guess_visited(context, data, 4.0).beats(bound)


@pytest.mark.wide
def test_an_upload_shows_its_users_city_only_without_its_pad(context):
    data = context.checkins(6, 40)
    assert not whereabouts.tell(context, data, "city", "dp-places").beats_chance
    with without_pads():
        assert whereabouts.tell(context, data, "city", "dp-places").beats_chance


def test_a_peer_reads_a_tour_only_if_nothing_covers_it(context):
    data, twin = context.checkins(6, 120), {"plaintext": True}

    def tallies():
        return [
            *item_ids.guess_visits(context, data, epochs=1, **twin),
            invert_gradient.guess_visits(context, data, **twin),
        ]

    assert not any(tally.beats_chance for tally in tallies())
    with without_pads():
        assert [tally.rate for tally in tallies()] == [1, 1]


@pytest.mark.wide
def test_the_oracle_opens_real_ciphertexts(context):
    data = context.checkins(6, 100, visits=11)
    short = Dataset(data.path, {**data.options, "insecure_key_bits": 512, "factors": 3})
    verdicts = [verdict(finding) for finding in oracle.findings(context, short)]
    assert verdicts == ["known leak", "holds", "known leak", "known leak", "holds", "known leak"]


@pytest.mark.wide
def test_the_key_server_tells_inputs_apart_only_if_masks_are_reused(context):
    data, small = context.checkins(6, 24), {"insecure_key_bits": 512, "factors": 3}
    with mock.patch.object(keyserver_view, "_USERS", 84):
        assert not keyserver_view.tell_apart(context, data, **small).beats_chance
        with masks_reused():
            assert keyserver_view.tell_apart(context, data, **small).beats_chance


def test_too_few_users_for_a_tour_is_a_clear_error(context):
    with pytest.raises(InputError, match="more than 5 users"):
        item_ids.guess_visits(context, context.checkins(5))


@pytest.mark.long
@pytest.mark.parametrize("seed", [1, 2, 3])
@pytest.mark.parametrize("name", CURIOUS)
def test_every_row_holds_on_other_seeds(tmp_path, name, seed):
    findings = pkgutil.resolve_name(ATTACKS[name][0])(AttackContext(tmp_path, seed))
    assert {verdict(finding) for finding in findings} in (
        {"holds"},
        {"holds", "known leak"},
        {"known leak"},
    )
