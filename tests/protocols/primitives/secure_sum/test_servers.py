"""Several key servers, and noise from every server."""

import numpy as np
import pytest
from msgspec.structs import replace

from tests.harness import crash
from tests.protocols.primitives.secure_sum.adding import ADDING, Adding, add, errors
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.protocols.core.party import KEYSERVER_NAMES, KEYSERVERS
from veilmesh.protocols.primitives.secure_sum.messages import PadSecret, Upload
from veilmesh.protocols.primitives.secure_sum.parameters import SumParameters
from veilmesh.sim import generate, run
from veilmesh.sim.cluster.operator import RunRequest
from veilmesh.sim.experiment.transcripts import View
from veilmesh.sim.report import guarantee


def test_five_key_servers_are_five_processes_and_the_sum_is_exact():
    played = add(8, Adding(keyservers=5, rounds=2), engine="processes")
    assert not errors(played).any()
    assert len({played.reports.stats[name].pid for name in (*KEYSERVER_NAMES, "collector")}) == 6


@pytest.mark.parametrize("no_proofs", [False, True])
@pytest.mark.parametrize(
    ("keyservers", "noise", "shares"),
    [(3, "keyserver", 3), (1, "every-server", 2), (2, "every-server", 3)],
)
def test_each_server_adds_the_whole_noise_and_its_own(keyservers, noise, shares, no_proofs):
    settings = Adding(
        epsilon=1.0, length=5000, keyservers=keyservers, noise=noise, no_proofs=no_proofs
    )
    played = add(6, settings)
    promised = 1024 * 4.045 * shares**0.5  # under one seed, equal draws would give `shares` times
    assert played.published()[0][2] == pytest.approx(promised, rel=0.01)
    assert errors(played).std() == pytest.approx(promised, rel=0.04)


def test_each_key_server_has_its_own_secrets_and_sees_no_upload(tmp_path):
    add(6, Adding(keyservers=3), transcripts=tmp_path)
    with registry.registered(ADDING.name, f"{Adding.__module__}:ADDING"):
        views = [View(tmp_path, server) for server in KEYSERVERS[:3]]
    assert len({given.secret for view in views for _, given in view.sent(PadSecret)}) == 18
    assert not any(list(view.received(Upload)) for view in views)


def test_the_collector_checks_the_length_only_after_its_own_noise(monkeypatch):
    """Or key servers that left out theirs could see, in whether the run stops, an exact sum."""
    monkeypatch.setattr(
        "veilmesh.protocols.primitives.secure_sum.keyserver.noise_words",
        lambda random, terms: np.zeros(terms.length, terms.word),
    )
    monkeypatch.setattr(SumParameters, "longest_sum", lambda terms, cohort: 1000.0)
    assert not errors(add(6, Adding(epsilon=1.0))).any()
    with pytest.raises(RunFailed, match="overflowed"):
        add(6, Adding(epsilon=1.0, noise="every-server"))


@pytest.mark.parametrize(
    ("options", "honest"),
    [
        ({}, "the key server"),
        ({"keyservers": 2}, "any one of the key servers"),
        ({"noise": "every-server"}, "any one server"),
    ],
)
def test_the_report_says_who_must_be_honest(tmp_path, options, honest):
    made = generate.ratings(tmp_path, users=10)
    summary = run("dp-bias", made.train, engine="virtual", **options).summary
    assert f"holds while {honest} is honest" in guarantee.means(summary)


def test_a_run_names_the_key_server_that_it_lost():
    with pytest.raises(RunFailed, match=r"key server 3.*keyserver-3 was silent"):
        add(6, Adding(keyservers=3), inject_faults=crash("keyserver-3", at=0, down=None))


def test_a_plan_cannot_leave_out_a_key_server_that_its_settings_name(monkeypatch):
    plan = RunRequest.plan
    monkeypatch.setattr(RunRequest, "plan", lambda *it: replace(plan(*it), more_keyservers=[]))
    with pytest.raises(RunFailed, match="does not place its 2 key servers"):
        add(6, Adding(keyservers=2))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"keyservers": 0}, "from 1 to 5"),
        ({"keyservers": 6}, "from 1 to 5"),
        ({"noise": "every-server"}, "needs an --epsilon"),
    ],
)
def test_bad_settings_are_refused(settings, cause):
    with pytest.raises(InputError, match=cause):
        Adding(**settings)
