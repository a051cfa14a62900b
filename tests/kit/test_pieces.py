"""Each piece of the kit, used by a plug-in."""

import math
import re
from functools import partial

import numpy as np
import pytest

from tests.harness import crash_at_commit, play
from tests.support import ROOT
from veilmesh.peers.tables import read_table
from veilmesh.protocols import kit
from veilmesh.protocols.core import registry
from veilmesh.sim import InputError, RunFailed, run

pytestmark = pytest.mark.plain_links
virtually = partial(run, engine="virtual", seed=1)

VECTORS = np.array([[3 * user, 0.5] for user in range(12)])
CLIPPED = (VECTORS / np.maximum(np.linalg.norm(VECTORS, axis=1, keepdims=True) / 24, 1)).sum(0)


def played(name, readings, settings, **job):
    protocol = registry.find(name)
    table = read_table(readings, protocol.schema)
    users = sorted(set(table.columns["user"]))
    return play(protocol, protocol.settings(**settings), table, users, **job)


def test_the_manual_lists_every_name_of_the_kit():
    code = " ".join(re.findall(r"`([^`\n]+)`", (ROOT / "docs" / "guide" / "kit.md").read_text()))
    assert set(kit.__all__) <= set(re.findall(r"\w+", code))


def test_an_exact_sum_is_that_of_the_clipped_vectors(readings):
    result = virtually("summing", readings)
    assert result.output["value"].tolist() == pytest.approx([*CLIPPED, 0, 12], abs=0.01)
    assert (result.summary.privacy.guarantee, result.summary.privacy.epsilon) == (
        "secure-sum",
        None,
    )


def test_shares_of_the_budget_set_the_noise_and_add_up_in_the_ledger(readings):
    result = virtually("summing", readings, epsilon=20, shares=[0.2, 0.8])
    rounds = result.output["value"].to_numpy().reshape(2, 4)
    for (*total, sigma, _), share in zip(rounds, (0.2, 0.8), strict=True):
        assert sigma == pytest.approx(24 / math.sqrt(2 * share * kit.rho_of(20, 1e-5)), rel=0.01)
        assert 0.01 * sigma < np.abs(total - CLIPPED).max() < 5 * sigma
    assert result.summary.privacy.epsilon == pytest.approx(20, rel=1e-3)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"shares": [0.6, 0.6]}, "would pass the run's epsilon"),
        ({"shares": [0.6], "local": 0.6}, "would pass the run's epsilon"),
        ({"shares": [0.0]}, "share of the budget must be above 0"),
        ({"length": 3}, "its vector does not have the sum's 3 entries"),
        ({"min_cohort": 13}, "a sum needs 13"),
    ],
)
def test_a_sum_that_breaks_a_rule_is_refused(readings, settings, cause):
    with pytest.raises(RunFailed, match=cause):
        virtually("summing", readings, epsilon=1, **settings)


def test_a_terminals_own_spending_adds_to_its_sums(readings):
    spent = virtually("summing", readings, epsilon=1, shares=[0.25], local=0.25).summary.privacy
    assert spent.epsilon == pytest.approx(kit.epsilon_of(kit.rho_of(1, 1e-5) / 2, 1e-5), rel=0.01)


@pytest.mark.parametrize("epsilon", [None, 1])
def test_under_a_whole_user_budget_no_terminal_tells_whom_it_set_aside(readings, epsilon):
    meter = played("summing", readings, {"epsilon": epsilon, "declares": True}).meter
    told = {"its total is 33.0", "their requests were invalid"}
    assert meter.set_aside.keys() & told == (set() if epsilon else told)
    assert bool(meter.set_aside) == (epsilon is None)


def test_a_terminal_can_spend_all_that_proofs_leave(readings):
    spent = virtually("summing", readings, epsilon=1, shares=[0.5], local=0.5).summary.privacy
    assert spent.epsilon == pytest.approx(1, abs=1e-5)


@pytest.mark.wide
def test_every_server_adds_its_noise_to_a_plugins_sum(readings):
    def noise(**options):
        result = virtually("summing", readings, epsilon=1, shares=[1 / 16] * 16, **options)
        rounds = result.output["value"].to_numpy().reshape(16, 4)
        assert (rounds[:, :2] - CLIPPED).std() == pytest.approx(rounds[0, 2], rel=0.3)
        return rounds[0, 2]

    assert noise(keyservers=3, noise="every-server") == pytest.approx(2 * noise())


def test_paillier_computes_on_what_it_cannot_read_and_survives_a_restart(readings):
    crash = crash_at_commit("keyserver", 3)
    run = played("encrypting", readings, {}, inject_faults=crash)
    assert crash.happened
    assert run.published() == [198, -11, -396, 0, 3 * 198 - 110]
    assert run.missing == {
        "u00": "an invalid answer: a ciphertext is not valid under this run's key"
    }


def _heard(result):
    return {user: rows["value"].tolist() for user, rows in result.output.groupby("user")}


def test_terminals_talk_along_the_topology_and_refuse_strangers(readings):
    result = virtually("gossip", readings, topology="ring")
    expected = {f"u{n:02}": [n, *sorted([(n - 1) % 12, (n + 1) % 12]), -1] for n in range(12)}
    assert _heard(result) == expected
    assert result.summary.traffic.by_link["terminal>terminal"] > 0
    everyone = virtually("gossip", readings)
    assert sorted(_heard(everyone)["u03"]) == list(range(12))
    assert everyone.quality == {"mean_error": 0}
    with pytest.raises(InputError, match="geographic needs user, lat and lon"):
        virtually("gossip", readings, topology="geographic")


def test_a_lost_neighbour_is_left_out(readings):
    result = virtually("gossip", readings, dropout=0.25)
    lost = {int(user[1:]) for user in result.summary.terminals.missing}
    assert len(lost) == 3
    assert [set(heard) for heard in _heard(result).values()] == [set(range(12)) - lost] * 9
    assert "left out of every score for getting no output: 3" in result.summary.warnings[0]


@pytest.mark.wide
@pytest.mark.parametrize(
    ("name", "options"),
    [("encrypting", {}), ("gossip", {"topology": "small-world:4"}), ("noising", {})],
)
def test_real_processes_give_the_same_output(readings, name, options):
    real = run(name, readings, seed=1, **options)
    assert real.summary.processes
    assert real.output.equals(virtually(name, readings, **options).output)
