"""`kill -9` of real processes, at seeded points, during every protocol."""

import asyncio
import functools
import os
from collections import Counter
from dataclasses import replace

import pytest

from tests.cluster.standing import wait_until
from tests.faults import cases
from tests.harness import Played, play
from tests.support import wide
from veilmesh.peers.tables import read_table
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import RunFailed
from veilmesh.protocols.core.randomness import Random
from veilmesh.protocols.runtime.wire.plan import Limits
from veilmesh.sim import generate, run
from veilmesh.sim.cluster.operator import COLLECTING
from veilmesh.sim.engines.launcher import launch
from veilmesh.sim.tasks import SideInputs, find_task

pytestmark = pytest.mark.plain_links

ROLES = ("collector", "keyserver", "host-1", "host-2", "host-3")
SHORT_KEY = {"insecure_key_bits": 1024}
CASES = {
    "dgc-ldp": ("dgc-ldp", {"epsilon": 6}),
    "tour": ("cdmf", SHORT_KEY),
    "tree": ("cdmf", SHORT_KEY | {"walk": "tree"}),
}
TINY = {f"tiny {name}": case for name, case in cases.CASES.items()}


def hosts_of(case):
    return 2 if case in TINY and registry.find(TINY[case].protocol).partner else 3


@pytest.fixture(scope="module")
def runner(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    files = {
        # Too large for one core, so that the run has waves.
        "dgc-ldp": generate.graph(folder, nodes=3200, communities=4, degree=8).edges,
        "cdmf": generate.checkins(folder, users=10, places=40, visits=8).train,
    }

    bench = functools.cache(lambda: cases.Bench(folder / "tiny"))

    def run_case(case, **job):
        if case not in CASES:
            *_, tiny = bench().prepare(TINY[case], hosts=hosts_of(case), seed=1)
            return Played(*launch(replace(tiny, **job | {"limits": Limits(patience=60)})))
        name, chosen = CASES[case]
        protocol = registry.find(name)
        settings = protocol.settings(**chosen)
        table = read_table(files[name], protocol.schema)
        task = find_task(protocol)(table, SideInputs(), settings, 1)
        job = {"hosts": 3, "catalogue": task.catalogue, "delivered": task.delivered} | job
        return play(protocol, settings, task.table, task.users, **job)

    run_case.unbroken = functools.cache(lambda case: run_case(case, engine="processes"))
    return run_case


def run_with_kills(runner, case, victims, seed):
    """Each victim dies a seeded share of the way through the run. Returns those that did."""
    unbroken = runner.unbroken(case)
    random, killed, under_way, over = Random.from_seed(seed, case), [], asyncio.Event(), []
    gap = unbroken.reports.outcome.network_s / len(victims)

    def progress(text):
        if text == COLLECTING:
            over.append(True)
        elif not text.startswith(("waiting", "starting")):
            under_way.set()

    async def inject_faults(engine):
        await under_way.wait()
        for victim, wait in zip(victims, random.uniform(len(victims)), strict=True):
            await asyncio.sleep(wait * gap)
            if not over:
                await engine.kill(victim)
                await engine.start(victim)
                killed.append(victim)

    played = runner(
        case,
        engine="processes",
        inject_faults=inject_faults,
        progress=progress,
        limits={"patience": 60},
    )
    assert played.missing == {}
    assert played.reports.outcome.output == unbroken.reports.outcome.output
    assert played.delivered == unbroken.delivered
    for name, account in unbroken.reports.stats.items():
        assert played.reports.stats[name].most_spent == account.most_spent
    return killed


@pytest.mark.parametrize("case", [wide("dgc-ldp"), "tour", wide("tree")])
def test_every_role_can_be_killed(runner, case):
    left = [ROLES[n] for n in Random.from_seed(0, case).permutation(4)]
    for seed in range(10):  # a run may end before all of its kills
        killed = run_with_kills(runner, case, left, seed)
        if not (left := [victim for victim in left if victim not in killed]):
            break
    assert left == []


@pytest.mark.long
def test_many_kills(runner):
    """`KILLS` sets how many."""
    kills, runs, every_case = Counter(), 0, [*CASES, *TINY]
    while kills.total() < int(os.environ.get("KILLS", 300)):
        case = every_case[runs % len(every_case)]
        random = Random.from_seed(runs, "victims")
        victims = [ROLES[random.below(2 + hosts_of(case))] for _ in range(8)]
        print(f"run {runs}: {case}, {kills.total()} kills so far", flush=True)
        kills.update(run_with_kills(runner, case, victims, runs))
        runs += 1
    print(f"\n{kills.total()} kills in {runs} runs, all with the unbroken output: {dict(kills)}")
    assert set(kills) == set(ROLES)


def lose(hosts, at):
    async def inject_faults(engine):
        await asyncio.sleep(at)
        for host in hosts:
            await engine.kill(f"host-{host}")

    return inject_faults


@pytest.mark.wide
@pytest.mark.parametrize("case", ["dgc-ldp", "tour", "tree"])
def test_runs_finish_without_30_percent_and_fail_below_the_quorum(runner, case):
    midway = runner(case, hosts=10).reports.outcome.rounds[1].start_s / 2
    played = runner(case, hosts=10, inject_faults=lose([2, 5, 9], midway))
    users = played.reports.plan.users
    gone = {user for n, user in enumerate(users) if n % 10 + 1 in (2, 5, 9)}
    assert set(played.missing) == gone
    if case == "dgc-ldp":
        assert len(played.published()["clusters"]) == len(users)
    else:
        assert set(played.delivered) == set(users) - gone
    with pytest.raises(RunFailed, match=r"the quorum is \d+; lost: "):
        runner(case, hosts=10, inject_faults=lose(range(1, 7), midway))


@pytest.mark.wide
def test_the_commands_themselves_resume(cluster, graph, tmp_path):
    cluster.init(["p", "q"], "--data", graph.edges, "--protocol=dgc-ldp", "--budget=4")
    names = ("collector", "keyserver", "p", "q")
    for name in names:
        cluster.start(name, "--seed=3")
    submission, out = cluster.begin("dgc-ldp", "edges", "--epsilon=4")
    for name in ("p", "collector"):
        wait_until(lambda name=name: "run-began" in cluster.events(name))
        cluster.kill(name)
        cluster.start(name, "--seed=3")
    assert submission.wait(300) == 0, cluster.log(out.name)
    alone = run("dgc-ldp", graph.edges, epsilon=4, seed=3, engine="virtual", out=tmp_path / "a")
    assert (out / "clusters.csv").read_bytes() == (alone.folder / "clusters.csv").read_bytes()


@pytest.mark.wide
@pytest.mark.parametrize("case", ["tour", "tree"])
def test_a_host_killed_after_its_last_answer_still_delivers(runner, case):
    async def inject_faults(engine):
        await asyncio.sleep(0.01)
        host = engine.nodes["host-2"]
        host.end_run = host.stop
        while not host.stopped:  # noqa: ASYNC110
            await asyncio.sleep(0.5)
        await engine.start("host-2")

    played = runner(case, inject_faults=inject_faults)
    assert played.reports.stats["host-2"].meter.restarts == 1
    assert played.delivered == runner.unbroken(case).delivered
