"""The audit of plug-ins: honest ones pass, and each kind of lie is caught."""

import json
from functools import partial

import pytest
from typer.testing import CliRunner

from tests.support import wide
from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.cli import make_app

long = partial(pytest.param, marks=pytest.mark.long)


@pytest.fixture
def audit(tmp_path):
    def audit(name, *words, trials=200, **options):
        lines = (f"{key} = {json.dumps(value)}\n" for key, value in options.items())
        (config := tmp_path / "audit.toml").write_text("".join(lines))
        words = ["audit", name, f"--trials={trials}", f"--config={config}", *words]
        return CliRunner().invoke(make_app(words), words, catch_exceptions=False)

    return audit


def finding(done):
    [row] = json.loads(done.stdout)
    assert done.exit_code == (0 if row["holds"] else 1)
    return row


@pytest.mark.wide
@pytest.mark.parametrize(
    ("name", "trials", "least"),
    [("listing", 1500, 0.4), ("noising", 200, 0.75), ("degree-histogram", 100, 0.8)],
)
def test_an_honest_plugins_bound_comes_near_its_claim(audit, name, trials, least):
    row = finding(audit(name, "--json", trials=trials))
    assert least < row["lower_bound"] < row["claimed_epsilon"] == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "lie", "trials", "claimed"),
    [
        wide("listing", "noise", 800, 1),  # it runs the mechanism at epsilon 3
        long("listing", "charge", 1500, 0.25),  # its ledger, and so its result, says a quarter
        long("listing", "unit", 1000, 1),  # it protects an item, and claims a whole user
        ("listing", "refusal", 200, 1),  # whether it answers depends on the data
        wide("listing", "neighbour", 200, 1),  # it tells another terminal its number of items
        wide("listing", "aside", 100, 1),  # or the operator, as a reason to set someone aside
        ("noising", "noise", 100, 1),  # half the noise
    ],
)
def test_a_plugin_that_lies_about_its_epsilon_is_caught(audit, name, lie, trials, claimed):
    row = finding(audit(name, "--json", trials=trials, lie=lie))
    assert row["lower_bound"] > row["claimed_epsilon"] == pytest.approx(claimed, abs=1e-5)
    assert not row["holds"]


@pytest.mark.wide
def test_a_leak_beside_a_private_sum_is_caught(audit, readings):
    done = audit("weighing", f"--data={readings}", trials=100)
    assert done.exit_code == 1
    assert "BROKEN" in done.stdout
    assert "without all 3 rows of user u00" in " ".join(done.stdout.split())


@pytest.mark.long
@pytest.mark.parametrize(("lie", "holds"), [("", True), ("exact", False)])
def test_what_a_plugins_own_key_server_opens_is_examined(audit, tmp_path, lie, holds):
    (data := tmp_path / "two.csv").write_text("user,value\nann,1\nann,3\nbo,2\nbo,5\n")
    assert (
        finding(audit("opening", "--json", f"--data={data}", trials=100, lie=lie))["holds"] == holds
    )


@pytest.mark.parametrize(("lie", "holds"), [("", True), ("stream", False)])
def test_noise_that_is_used_twice_is_caught(audit, lie, holds):
    row = finding(audit("repeating", "--json", trials=100, lie=lie))
    assert row["holds"] == holds
    assert any("stream 'noise' twice" in note for note in row["notes"]) != holds


@pytest.mark.wide
def test_only_one_servers_noise_counts(audit):
    """That of four would hide a vector of twice the clip."""
    row = finding(audit("flipping", "--json", trials=100, keyservers=3, noise="every-server"))
    assert row["lower_bound"] > 1.3 * row["claimed_epsilon"]


@pytest.mark.long
def test_a_sum_in_which_one_user_moves_others_vectors_is_caught(audit):
    """Its honest control is `degree-histogram`, above."""
    row = finding(audit("linking", "--json", trials=100))
    assert row["lower_bound"] > 3 * row["claimed_epsilon"]


def test_it_says_when_its_trials_are_too_few_to_refute_the_claim(audit):
    done = audit("listing", trials=100, epsilon=5)
    assert "not refuted" in done.stdout
    assert "so that test could not fail" in " ".join(done.stdout.split())


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("gossip", {}, "claims no epsilon"),
        ("noising", {"lie": "silent"}, "was not audited: what the collector and .* was the same"),
        ("summing", {"length": 5}, "a run fails with .*does not have the sum's 5 entries"),
        ("noising", {"epsilom": 2}, "epsilom"),
        ("dp-bias", {}, "--data and --config are for plug-ins"),
    ],
)
def test_what_cannot_be_audited_does_not_pass(audit, name, options, cause):
    with pytest.raises(InputError, match=cause):
        audit(name, **options)
