"""A peer that only calls out: idle, asleep, moved, and beside peers that listen."""

import asyncio

import pytest
from msgspec.structs import replace

from tests.support import wide
from veilmesh.protocols.core.errors import RunFailed, Unanswered
from veilmesh.protocols.core.party import KEYSERVER
from veilmesh.protocols.runtime.folder import CONFIG_FILE, NodeConfig, read_toml
from veilmesh.protocols.runtime.wire.frames import Hello
from veilmesh.sim.cluster.folders import write_toml

DAY_S, MOST_A_DAY = 86_400, 200_000
WALK = [0, 1, 1, KEYSERVER]


def test_it_listens_nowhere_and_the_operator_reaches_it_between_runs(play):
    async def story(cluster):
        assert set(cluster.engine.listeners) == {"keyserver:0", "collector:0"}
        ann = cluster.nodes["ann"]
        assert list(ann.links) == [cluster.trunk("ann")]
        assert cluster.trunk("ann").is_resting
        assert ann.health().waiting_for == []
        assert (await cluster.call("ann")).stats is None
        await asyncio.sleep(6)
        assert (cluster.trunk("ann").is_resting, ann.circuits.open) == (True, {})
        await cluster.engine.kill("ann")
        with pytest.raises(Unanswered, match="the relay says that it is not connected"):
            await cluster.call("ann")

    play(story)


def test_peers_that_listen_and_peers_that_do_not_share_a_run(play):
    async def story(cluster):
        run = asyncio.ensure_future(cluster.run("mail"))
        await asyncio.sleep(5)
        relayed = {
            (name, link.dialled): link.is_relayed
            for name in ("ann", "bob", "cyd")
            for link in cluster.nodes[name].links
            if link.dialled in ("ann", "bob", "cyd")
        }
        assert {pair for pair in relayed if not relayed[pair]} == {("bob", "cyd"), ("cyd", "bob")}
        assert len(relayed) == 6
        assert [text[:7] for text in await run] == ["2/1|2/2", "0/1|0/2", "1/1|1/2"]

    play(story, hosts=("ann", "bob", "cyd"), listening=("bob", "cyd"))


def refuse_every_greeting(collector):
    greet = collector.link_up
    collector.link_up = lambda link: (greet(link), link.quota and link.send(Hello(0)))


@pytest.mark.parametrize(
    "trouble", ["none", "both", *map(wide, ["keyserver", "collector", "refused"])]
)
def test_an_idle_day_moves_under_200_kb(play, trouble):
    """The heartbeat only sets how often the peer looks at its clock, so a long one will do."""

    async def story(cluster):
        await cluster.engine.kill("ann")
        for name in {"both": ("keyserver", "collector")}.get(trouble, [trouble]):
            if name in cluster.nodes:
                await cluster.engine.kill(name)
        if trouble == "refused":
            refuse_every_greeting(cluster.nodes["collector"])
        cluster.moved.clear()
        await cluster.engine.start("ann")
        await asyncio.sleep(DAY_S)
        print(f"{trouble}: {cluster.moved['ann']:,} bytes")
        assert 0 < cluster.moved["ann"] < MOST_A_DAY

    play(story, hosts=["ann"], heartbeat=47.0)


def test_a_peer_that_listens_moves_far_more(play):
    async def story(cluster):
        cluster.moved.clear()
        await asyncio.sleep(470)
        assert cluster.moved["bob"] * DAY_S / 470 > 50 * MOST_A_DAY
        assert cluster.moved["ann"] * DAY_S / 470 < MOST_A_DAY

    play(story, listening=["bob"])


def test_a_run_finds_idle_peers_at_once_and_their_idleness_costs_it_nothing(play):
    async def story(cluster):
        spent, loop = [], asyncio.get_running_loop()
        for idle in (20, 20, 2000):
            await asyncio.sleep(idle)
            began = loop.time()
            assert await cluster.run() == WALK
            assert loop.time() - began < 0.5
            spent.append(sum(each.meter.wire_bytes for each in cluster.reports.stats.values()))
        assert spent[2] == pytest.approx(spent[1], abs=200)

    play(story)


def test_a_run_returns_to_quick_heartbeats(play):
    async def story(cluster):
        await cluster.run("draw", patience=3, rounds=2, pause=40.0)
        assert cluster.reports.outcome.absences == {}

    play(story)


def wake(node, after):
    """Its wall clock has run on, and its own clock has not, as after a suspend."""
    node.machine.wall_clock = lambda: node.machine.now() + after


def move(node, to):
    node.machine.source_address = lambda address: to


@pytest.mark.parametrize(
    ("sign", "soonest", "latest"), [("moved", 0, 2), ("slept", 9, 13), ("none", 225, 250)]
)
def test_a_dead_link_is_replaced_as_soon_as_anything_shows_it(play, sign, soonest, latest):
    async def story(cluster):
        ann, collector = cluster.nodes["ann"], cluster.nodes["collector"]
        move(ann, "wifi")
        await asyncio.sleep(3)
        dead = collector.contact("ann").link
        cluster.forget_flows("ann")
        {"moved": lambda: move(ann, "cell"), "slept": lambda: wake(ann, 60), "none": int}[sign]()
        await asyncio.sleep(soonest)
        assert collector.contact("ann").link is dead
        await asyncio.sleep(latest - soonest)
        assert collector.contact("ann").link is not dead
        assert await cluster.run() == WALK

    play(story)


def test_a_link_that_outlives_a_sleep_is_kept(play):
    async def story(cluster):
        trunk = cluster.trunk("ann")
        wake(cluster.nodes["ann"], 60)
        await asyncio.sleep(30)
        assert (cluster.trunk("ann"), trunk.is_resting) == (trunk, True)

    play(story)


def test_a_run_with_enough_patience_waits_out_a_flow_that_a_nat_forgot(play):
    async def story(cluster):
        cluster.forget_flows("bob")
        assert await cluster.run(patience=260) == WALK

    play(story)


def test_a_run_that_misses_an_idle_peer_says_what_to_do(play):
    async def story(cluster):
        await cluster.engine.kill("dan")  # it listens, so the advice is not for it
        await cluster.run("draw")
        assert cluster.reports.outcome.notes == []
        await asyncio.sleep(10)
        cluster.forget_flows("bob")
        await cluster.run("draw")
        (note,) = cluster.reports.outcome.notes
        assert "never answered in this run: bob. " in note
        assert "--patience 260" in note
        assert "`veilmesh status`" in note
        await cluster.engine.kill("cyd")
        with pytest.raises(RunFailed, match=r"in this run: bob, cyd.*--patience 260"):
            await cluster.run("draw")

    play(story, hosts=("ann", "bob", "cyd", "dan"), listening=["dan"])


def test_a_walk_survives_a_move_in_mid_run(play):
    async def story(cluster):
        move(bob := cluster.nodes["bob"], "wifi")
        run = asyncio.ensure_future(cluster.run("relay", pause=5.0))
        await asyncio.sleep(4.9)
        cluster.forget_flows("bob")
        await asyncio.sleep(3)
        assert not run.done()
        move(bob, "cell")
        assert await run == WALK

    play(story)


def test_the_operator_finds_a_peer_that_came_back_outbound_only(play):
    async def story(cluster):
        run = asyncio.ensure_future(cluster.run("draw", pause=5.0))
        await asyncio.sleep(1)
        await cluster.engine.kill("bob")
        path = cluster.engine.root / "bob" / CONFIG_FILE
        write_toml(path, replace(read_toml(path, NodeConfig), outbound_only=True))
        await cluster.engine.start("bob")
        await run
        assert cluster.reports.plan.hosts[1].address == "bob:0"
        assert "bob" in cluster.reports.stats

    play(story, listening=["bob"])


def test_a_long_back_off_ends_when_the_peer_wakes(play):
    async def story(cluster):
        await cluster.engine.kill("collector")
        await asyncio.sleep(20_000)
        await cluster.engine.start("collector")
        await asyncio.sleep(20)
        assert cluster.trunk("ann") is None
        wake(cluster.nodes["ann"], 600)
        await asyncio.sleep(11)
        assert cluster.trunk("ann") is not None

    play(story, hosts=["ann"], heartbeat=10.0)
