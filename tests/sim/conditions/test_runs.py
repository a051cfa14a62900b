"""The headline protocols under conditions, through `run`."""

import msgspec
import pytest

from veilmesh.sim import InputError, RunFailed, generate, run

STORM = {"links": "mobile", "dropout": 0.15, "churn": 0.1, "outage": 9, "engine": "virtual"}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    visits = generate.checkins(folder, users=20, places=40, visits=6).train
    walking = {"plaintext": True, "topology": "small-world"}
    return {
        "dgc-ldp": ("dgc-ldp", generate.graph(folder, nodes=200, communities=3).edges, {}),
        "tour": ("cdmf", visits, walking),
        "tree": ("cdmf", visits, walking | {"walk": "tree"}),
    }


def everything(case, **options):
    protocol, data, own = case
    result = run(protocol, data, **own | options)
    summary = msgspec.to_builtins(result.summary)
    del summary["time"]["wall_s"]
    return summary, result.output.to_csv()


@pytest.mark.wide
@pytest.mark.parametrize("case", ["dgc-ldp", "tour", "tree"])
def test_a_seed_replays_a_run_with_its_faults_to_the_last_figure(cases, case):
    first, again, other = (everything(cases[case], seed=seed, **STORM) for seed in (1, 1, 2))
    assert first == again
    assert first[0]["terminals"]["dropped"] >= 3
    assert first[0]["terminals"]["missing"] != other[0]["terminals"]["missing"]
    assert first[0]["conditions"]["links"]["devices"]["mobile"]["delay_ms"] == 60


@pytest.mark.wide
@pytest.mark.parametrize("case", ["dgc-ldp", "tour", "tree"])
def test_links_change_the_time_and_not_the_output(cases, case):
    (near, output), (far, far_output) = (
        everything(cases[case], seed=1, engine="virtual", links=links) for links in (None, "mobile")
    )
    assert far_output == output
    assert far["traffic"]["by_link"] == near["traffic"]["by_link"]
    assert far["time"]["network_s"] > near["time"]["network_s"] + 0.24


@pytest.mark.wide
def test_a_slower_machine_takes_proportionally_longer(cases):
    usual, slow = (
        everything(cases["dgc-ldp"], seed=1, engine="virtual", slowdown=x)[0] for x in (None, 3)
    )
    assert slow["time"]["network_s"] == pytest.approx(3 * usual["time"]["network_s"], rel=0.02)
    assert slow["conditions"]["slowdown"] == 3


@pytest.mark.wide
@pytest.mark.parametrize("case", ["tour", "tree"])
@pytest.mark.parametrize("seed", [0, 1, 2, 3])
def test_whoever_missed_no_round_gets_recommendations(cases, case, seed):
    protocol, data, own = cases[case]
    result = run(protocol, data, seed=seed, **own | STORM | {"topology": "ring:4"})
    terminals = result.summary.terminals
    served = set(result.output["user"]) - set(terminals.missing)
    assert len(served) == terminals.finished - terminals.returned


def test_too_much_dropout_fails_the_run(cases):
    with pytest.raises(RunFailed, match="it dropped out"):
        everything(cases["dgc-ldp"], dropout=0.6, engine="virtual")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"dropout": 10}, "--dropout is a share"),
        ({"churn": "nan"}, "--churn is a share"),
        ({"outage": 0}, "--outage must be"),
        ({"topology": "ring"}, "not an option of dgc-ldp"),
        ({"cores": 4}, "--engine virtual"),
        ({"slowdown": 2}, "--engine virtual"),
        ({"slowdown": 0, "engine": "virtual"}, "--slowdown must be"),
        ({"engine": "dask"}, "go together"),
    ],
)
def test_bad_conditions_are_refused(cases, options, cause):
    with pytest.raises(InputError, match=cause):
        everything(cases["dgc-ldp"], **options)
