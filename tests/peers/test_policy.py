"""The two rules that keep a peer's users out of runs without noise."""

from dataclasses import replace

import pytest

from tests.harness import crash_at_commit
from tests.protocols.builtin.cdmf.town import Town
from veilmesh.peers.host import Host
from veilmesh.peers.policy import Policy
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import NotBegun, Refused, RunFailed

pytestmark = pytest.mark.plain_links

HOSTS = ("host-1", "host-2")
ONCE = {"one_exact_release": True}


def refusal(name, settings, **rules):
    protocol = registry.find(name)
    try:
        Policy(protocols=[name], **rules).check(
            name, protocol.privacy(protocol.settings(**settings))
        )
    except Refused as error:
        return str(error)
    return ""


@pytest.mark.parametrize(
    ("name", "settings", "without_epsilon", "releases"),
    [
        ("dgc-ldp", {}, "", ""),
        ("dp-bias", {}, "", ""),
        ("fesog", {"epsilon": 4}, "", ""),
        ("dp-mf", {}, "does not cover which items a user has", ""),
        ("cdmf", {}, "this run has none", "makes 2"),
        ("cdmf", {"epochs": 1}, "this run has none", ""),
        ("cdmf", {"sharing": "local"}, "this run has none", ""),
        ("fesog", {"epochs": 1}, "this run has none", "makes many"),
        ("mirec", {}, "this run has none", "makes many"),
        ("mpa-frf", {}, "this run has none", "makes many"),
        ("mpa-frf", {"method": "own"}, "this run has none", ""),
    ],
)
def test_what_each_rule_refuses(name, settings, without_epsilon, releases):
    assert not refusal(name, settings)
    for rule, cause in (("require_epsilon", without_epsilon), ("one_exact_release", releases)):
        said = refusal(name, settings, **{rule: True})
        assert cause in said
        assert bool(said) == bool(cause)


def test_an_owner_may_accept_an_epsilon_that_covers_part_of_the_rows():
    rules = {"require_epsilon": True, "allow": ["partial-epsilon"]}
    assert not refusal("dp-mf", {}, **rules)
    assert refusal("cdmf", {}, **rules)


def test_a_budget_beside_no_guarantee_is_no_epsilon():
    protocol = registry.find("dp-bias")
    hollow = replace(protocol.privacy(protocol.settings()), guarantee="none")
    with pytest.raises(Refused, match="this run has none"):
        Policy(protocols=["other"], require_epsilon=True).check("other", hollow)


@pytest.fixture
def tour(tmp_path):
    """One epoch of cdmf among the first users of a town, on hosts that keep their stores."""

    def play(users, rules, hosts=HOSTS, **job):
        town = Town.of(users=10, places=12, visits=2)
        town.visits = dict(list(town.visits.items())[:users])
        job |= {"stores": tmp_path, "policies": dict.fromkeys(hosts, rules)}
        return town.play(epochs=1, min_cohort=2, insecure_key_bits=256, factors=2, job=job)

    return play


def test_a_host_that_requires_an_epsilon_reads_no_row_for_a_run_without(tour, monkeypatch):
    load, readers = Host._load, []
    monkeypatch.setattr(
        Host, "_load", lambda host, run: readers.append(host.name) or load(host, run)
    )
    played = tour(5, {"require_epsilon": True}, ["host-2"])
    assert readers == ["host-1"]
    assert set(played.missing) == {"u01", "u03"}
    assert "requires an epsilon" in played.missing["u01"]


@pytest.mark.parametrize("at_first", [ONCE, {}])
def test_a_second_exact_run_is_refused_by_those_who_were_in_the_first(tour, at_first):
    assert tour(4, at_first).missing == {}
    with pytest.raises(RunFailed, match=r"0 of 3 .* an earlier run made it"):
        tour(3, ONCE)
    assert set(tour(8, ONCE).missing) == {"u00", "u01", "u02", "u03"}
    assert tour(4, {}).missing == {}


def test_a_run_that_too_few_can_join_spends_no_release(tour):
    tour(4, ONCE)
    with pytest.raises(NotBegun, match="2 of 6 terminals can take part"):
        tour(6, ONCE)
    assert {"u04", "u05"} <= set(tour(8, ONCE).delivered)


@pytest.mark.parametrize("commit", [1, 2, 3, 4])
def test_a_host_that_restarts_finishes_its_one_release_and_remembers_it(tour, commit):
    crash = crash_at_commit("host-1", commit, down=0.01)
    assert tour(4, ONCE, inject_faults=crash).missing == {}
    assert crash.happened
    with pytest.raises(RunFailed, match="0 of 4"):
        tour(4, ONCE)
