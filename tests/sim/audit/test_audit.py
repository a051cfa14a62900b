"""The audit of the real roles, with fewer trials than the command has."""

import json
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.core.randomness import Random
from veilmesh.sim.audit import faults, subjects
from veilmesh.sim.audit.findings import measure
from veilmesh.sim.audit.subjects import SUBJECTS
from veilmesh.sim.audit.trials import observe
from veilmesh.sim.cli import make_app

BY_NAME = {subject.name: subject for subject in SUBJECTS}
COMPOSED = {"dgc-ldp", "ldpgen", "dp-mf --perturb gradient"}
# fesog trains a network in every trial, so only the long test has it.
QUICK = [subject for subject in SUBJECTS if subject.protocol != "fesog"]


def audit(*arguments):
    return CliRunner().invoke(make_app(["audit"]), ["audit", *arguments], catch_exceptions=False)


def test_every_protocol_that_takes_an_epsilon_is_audited():
    claiming = {
        name
        for name in registry.LOCATIONS
        if "epsilon" in registry.find(name).settings.__struct_fields__
    }
    assert {subject.protocol for subject in SUBJECTS} == claiming


@pytest.mark.parametrize("subject", QUICK, ids=lambda subject: subject.name)
@pytest.mark.wide
def test_a_short_audit_sees_the_fact_and_stays_under_the_claim(subject):
    if subject.name == "dp-mf --perturb gradient":  # five releases hide it from so few trials
        subject = replace(subject, settings={"perturb": "gradient", "epochs": 2})
    finding = measure(subject, min(subject.trials // 10, 1000), seed=0)
    assert finding.claimed_epsilon == pytest.approx(1, abs=1e-5)
    assert 0.1 < finding.lower_bound < 1
    assert finding.holds


@pytest.mark.parametrize(
    ("name", "fault", "least"),
    [
        ("edges query", faults.HALVED, 1),
        ("edges query", faults.TRUNCATED, 1),
        ("counts query", faults.FLOATING, 2),
        ("dgc-ldp --one-end, asking both", faults.UNBOOKED, 1),
        ("dp-mf --perturb input", faults.HALVED, 1),
        ("dp-cooccurrence", faults.HALVED, 1.5),
        ("submit --holdout", faults.HALVED, 1),
        ("mpa-frf --epsilon", faults.HALVED, 1),
        ("dp-places --unit place", faults.COUNTED, 1.5),
    ],
)
def test_a_planted_fault_is_caught(name, fault, least):
    subject = BY_NAME[name]
    with faults.FAULTS[fault]():
        finding = measure(subject, subject.controls[fault] // 2, seed=0)
    assert finding.lower_bound > least
    assert not finding.holds


def test_the_audit_of_dp_transitions_reaches_its_pairs():
    assert observe(BY_NAME["dp-transitions"], 1, Random.from_seed(0)).widths == [8, 4 * 4]


@pytest.mark.wide
def test_the_command_exits_1_when_a_bound_passes_its_claim():
    done = audit("dp-bias", "--trials=100", "--json")
    row, scoring = json.loads(done.stdout)
    assert (scoring["mechanism"], scoring["holds"]) == ("submit --holdout", True)
    assert (done.exit_code, row["mechanism"], row["trials"]) == (0, "dp-bias", 100)
    assert row["holds"]
    assert 0.8 < row["lower_bound"] < row["claimed_epsilon"]
    with faults.FAULTS[faults.HALVED]():
        done = audit("dp-bias", "--trials=100")
    assert done.exit_code == 1
    assert "BROKEN" in done.stdout


def test_the_command_exits_1_when_it_misses_a_planted_fault(monkeypatch):
    harmless = replace(BY_NAME["dp-bias"], controls={faults.TRUNCATED: 20})  # it has no arcs
    monkeypatch.setattr(subjects, "SUBJECTS", [harmless])
    done = audit("--trials=100")
    assert done.exit_code == 1
    assert "MISSED" in done.stdout


def test_a_protocol_with_no_epsilon_is_refused():
    with pytest.raises(InputError, match="'cdmf' is not a protocol that claims an epsilon"):
        audit("cdmf")


@pytest.mark.long
def test_the_whole_audit_holds_and_its_one_shot_bounds_are_close():
    done = audit("--json")
    rows = json.loads(done.stdout)
    assert done.exit_code == 0
    assert [row["mechanism"] for row in rows] == list(BY_NAME)
    assert all(0.8 < row["lower_bound"] < 1 for row in rows if row["mechanism"] not in COMPOSED)
