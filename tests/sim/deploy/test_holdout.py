"""`submit --holdout` on the operator's side: its flags, its settings, and what it reports."""

from dataclasses import replace

import msgspec
import pytest
from rich.console import Console
from typer.testing import CliRunner

from tests.protocols.primitives.holdout.scored import Town
from tests.support import ROOT
from veilmesh.peers.policy import Policy
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError
from veilmesh.protocols.primitives.holdout import tally
from veilmesh.protocols.primitives.holdout.settings import Holdout
from veilmesh.protocols.runtime.folder import read_toml
from veilmesh.protocols.runtime.wire.plan import Limits
from veilmesh.protocols.runtime.wire.reports import Tally
from veilmesh.sim.cli import make_app
from veilmesh.sim.cluster.operator import RunRequest
from veilmesh.sim.deploy.holdout import holdout_of, too_few, with_estimates
from veilmesh.sim.deploy.register import Register
from veilmesh.sim.experiment.conditions import RunConditions
from veilmesh.sim.experiment.summarise import summarise
from veilmesh.sim.options.fields import SubmitOptions
from veilmesh.sim.options.resolve import resolve
from veilmesh.sim.report import print_summary, standing
from veilmesh.sim.report.page import render_page
from veilmesh.sim.tasks.base import Scores

pytestmark = pytest.mark.plain_links

STRICT = Register(keyserver="", collector="", more_keyservers=["", ""], noise="every-server")
SHARP = Holdout(share=0.25, epsilon=1000.0)


def chosen(name, **given):
    protocol = registry.find(name)
    return holdout_of(protocol, *resolve(protocol, SubmitOptions, given), STRICT)


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("dp-mf", {}, {"keyservers": 3, "noise": "every-server"}),
        ("mirec", {"keyservers": 2}, {"keyservers": 2, "noise": "every-server"}),
        ("dp-bias", {"delta": 1e-7, "min_cohort": 9}, {"delta": 1e-7, "min_cohort": 9}),
        ("dp-bias", {"holdout_cohort": 7, "holdout_epsilon": 2}, {"min_cohort": 7, "epsilon": 2}),
    ],
)
def test_the_sum_follows_the_protocols_own_or_else_the_cluster(name, given, expected):
    assert chosen(name, holdout=0.2, **given) == Holdout(share=0.2, **expected)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"holdout": 1}, "--holdout must be above 0 and below 1"),
        ({"holdout": "nan"}, "--holdout must be above 0 and below 1"),
        ({"holdout_epsilon": 1}, "--holdout-epsilon goes with --holdout"),
        ({"holdout": 0.2, "holdout_epsilon": 0}, "--holdout-epsilon must be from"),
        ({"holdout": 0.2, "holdout_cohort": 0}, "--holdout-cohort must be from"),
        ({"holdout": 0.2, "score_with": "all.csv"}, "leave out --score-with"),
    ],
)
def test_a_bad_flag_is_named(given, cause):
    with pytest.raises(InputError, match=cause):
        chosen("dp-bias", **given)


def test_a_protocol_that_cannot_be_scored_hides_the_flag_and_still_explains():
    words = ["submit", "dgc-ldp", "edges", "--holdout", "0.2", "--help"]
    done = CliRunner().invoke(make_app(words), words)
    assert done.exit_code == 0
    assert "--holdout" not in done.stdout
    with pytest.raises(InputError, match="cannot score dgc-ldp"):
        chosen("dgc-ldp", holdout=0.2)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    return Town.of(registry.find("dp-mf"), tmp_path_factory.mktemp("town"), users=20, epsilon=2.0)


@pytest.fixture(scope="module")
def reports(town):
    """Its peers have the policy that an earlier release wrote."""
    old = read_toml(ROOT / "tests/formats/v1/policy.toml", Policy)
    policy = msgspec.structs.asdict(old) | {"budget": 2000}
    return town.play(SHARP, policies={"host-1": policy, "host-2": policy}).reports


def order_of(town, holdout):
    return RunRequest(
        protocol="dp-mf",
        dataset="data",
        settings=town.settings,
        catalogue=town.task.catalogue,
        limits=Limits(),
        holdout=holdout,
    )


def told(town, reports, found, holdout=SHARP):
    reports = replace(reports, outcome=msgspec.structs.replace(reports.outcome, tally=found))
    summary = summarise(
        town.protocol,
        town.settings,
        reports,
        Scores(),
        engine="cluster",
        has_processes=False,
        seed=None,
        wall_s=1,
        table=None,
        conditions=RunConditions.of(town.protocol, SubmitOptions(), reports.plan.users, None),
    )
    summary = with_estimates(summary, town.protocol, order_of(town, holdout), reports)
    console = Console(record=True, width=400)
    print_summary(summary, console)
    return summary, console.export_text(), render_page(summary)


def everyone(town, scores):
    total = 20 * tally.vector_of(scores, [*town.scorer.baselines.values()])
    return Tally(total=total.tolist(), uploads=20)


def test_the_result_states_the_whole_cost_and_the_further_trust(town, reports):
    summary, printed, page = told(town, reports, reports.outcome.tally)
    privacy = summary.privacy
    assert (privacy.epsilon, privacy.delta, privacy.trusts) == (1002, 1e-5, ["keyserver"])
    assert (privacy.holdout.epsilon, privacy.holdout.unit) == (1000, "one user's whole data")
    for text in (printed, page):
        assert "at epsilon 1002" in text
        assert "The scores of --holdout are the exception" in text
        assert "Each user counts once" in text
        assert "the sum of scores is promised next to no privacy" in text


@pytest.mark.parametrize(
    ("scores", "verdicts", "words", "tone"),
    [
        ([0.04, 0.25, 0.25, 0.04], "better better level", "but cannot be told apart from", "level"),
        ([0.04, 0.25, 0.25, 0.49], "better better better", "no data at all, by a noised", "level"),
        ([0.04, 0.25, 0.04, 0.49], "better level better", "cannot be told apart from", "level"),
        ([0.25, 0.04, 0.25, 0.25], "worse level level", "is worse than sharing no", "useless"),
    ],
)
def test_verdicts_follow_the_paired_gap_in_points_of_the_scale(
    town, reports, scores, verdicts, words, tone
):
    summary, printed, page = told(town, reports, everyone(town, scores))
    own, *rivals = (2 / 3 * 4 * score**0.5 for score in scores)
    assert summary.quality == {"rmse": pytest.approx(own)}
    assert [gap.verdict for gap in summary.verdicts.values()] == verdicts.split()
    for gap, rival in zip(summary.verdicts.values(), rivals, strict=True):
        assert gap.ci_low < gap.difference == pytest.approx(own - rival, abs=1e-9)
        assert gap.difference < gap.ci_high
    assert standing.tone(summary) == tone
    assert words in printed
    assert words in page


def test_with_too_few_users_no_score_is_shown(town, reports):
    usual = Holdout(share=0.25)
    summary, printed, page = told(town, reports, everyone(town, [0.04, 0.5, 0.5, 0.9]), usual)
    assert {gap.verdict for gap in summary.verdicts.values()} == {"level"}
    for text in (printed, page):
        assert "nothing can be told of its quality" in text
        assert "0.533" not in text
    assert "it needs 164 users" in too_few(town.protocol, order_of(town, usual), 163)
    assert too_few(town.protocol, order_of(town, usual), 164) is None


@pytest.mark.parametrize(
    ("users", "remedy"),
    [
        (0, "No epsilon would do"),
        (10, "No epsilon would do"),  # the noised count falls short of 10 every other time
        (20, "about 16, which promises next to nothing."),
        (90, "about 4."),  # at 2 it needs 82 or so, and would often count fewer
    ],
)
def test_the_epsilon_that_is_offered_would_do(town, users, remedy):
    assert remedy in too_few(town.protocol, order_of(town, Holdout(share=0.25)), users)


@pytest.mark.parametrize(
    "found",
    [
        None,
        Tally(failure="the key server was lost"),
        Tally(total=[1.0] * 7, uploads=20),
        Tally(total=[1.0] * 8, uploads=21),
        Tally(total=[float("nan")] * 8, uploads=20),
        Tally(total=[1e200] * 8, uploads=20),
    ],
)
def test_a_failed_or_malformed_sum_gives_a_warning_and_still_counts_as_spent(town, reports, found):
    summary, printed, page = told(town, reports, found)
    assert (summary.quality, summary.privacy.epsilon) == ({}, 1002)
    assert "its scoring did not" in printed
    assert "its scoring did not" in page
