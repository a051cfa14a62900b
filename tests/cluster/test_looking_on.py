"""`budget`, `status` and `submit --dry-run`, against real processes."""

import asyncio
import json
import shutil
import signal
import time
from importlib import metadata

import pytest
import uvloop

from tests.cluster.standing import succeeds, veilmesh, wait_until
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.codec import encode
from veilmesh.protocols.runtime.identity import Credentials
from veilmesh.protocols.runtime.machine import RealMachine
from veilmesh.protocols.runtime.wire.frames import Prepare, Ready, Rehearse, StatusQuery
from veilmesh.protocols.runtime.wire.plan import Limits, SignedPlan
from veilmesh.sim import generate
from veilmesh.sim.cli.status import status as show_status
from veilmesh.sim.cluster.caller import Caller
from veilmesh.sim.cluster.operator import RunRequest
from veilmesh.sim.deploy.register import Register
from veilmesh.sim.deploy.status import Run, Server, Status

PEERS = ("peer-1", "peer-2", "peer-3")
RUN = ("dgc-ldp", "edges")


@pytest.fixture(scope="module")
def edges(tmp_path_factory):
    return generate.graph(tmp_path_factory.mktemp("graph"), nodes=30, communities=2).edges


def start(cluster, flags):
    for name in ("keyserver", "collector"):
        cluster.start(name)
    for name, own in flags.items():
        cluster.start(name, *own)
    wait_until(lambda: cluster.events("keyserver").count("enrolled") == len(flags))
    wait_until(lambda: all(f'"peer": "{name}"' in cluster.log("collector") for name in flags))


def ask(cluster, *command, code=0):
    done = veilmesh(*command, "--operator", cluster.root / "operator", cwd=cluster.folder)
    assert done.returncode == code, done.stdout + done.stderr
    return json.loads(done.stdout) if "--json" in command else done.stdout + done.stderr


def dry(cluster, *flags, code=0):
    return ask(cluster, "submit", *flags, "--dry-run", code=code)


def balances(cluster, peer):
    found = json.loads(succeeds("budget", cluster.root / peer, "--json").stdout)
    assert len(found) == 10
    return {(it["dataset"], it["unit"], it["spent"], it["left"]) for it in found}


def files(cluster):
    paths = (path for path in cluster.folder.rglob("*") if path.suffix != ".log")
    return {
        path: path.is_file() and (path.stat().st_mtime_ns, path.stat().st_size) for path in paths
    }


def states(status, part):
    return [entry["state"] for entry in status[part]]


def test_the_version_is_the_packages():
    assert succeeds("--version").stdout == f"veilmesh {metadata.version('veilmesh')}\n"


def test_a_dry_run_foretells_the_run_and_changes_nothing(cluster, edges):
    cluster.init(PEERS, "--data", edges, "--protocol=dgc-ldp", "--budget=5")
    start(
        cluster,
        {"peer-1": [], "peer-2": ["--budget=9", "--outbound-only"], "peer-3": ["--budget=1"]},
    )
    assert balances(cluster, "peer-2") == {("edges", "*", 0, 9)}

    before = files(cluster)
    said = dry(cluster, *RUN, "--epsilon=4", "--json")
    assert files(cluster) == before
    assert not any("run-began" in cluster.events(name) for name in cluster.processes)
    assert [peer["able"] for peer in said["peers"]] == [10, 10, 0]
    assert (said["would_begin"], said["quorum"]) == (True, 15)

    result = cluster.submit(*RUN, "--epsilon=4")
    [(reason, refused)] = said["peers"][2]["unable"].items()
    assert sorted(refused) == sorted(result["terminals"]["missing"])
    assert all(reason in why for why in result["terminals"]["missing"].values())
    [charge] = said["cost"]["charges"]
    assert (charge["unit"], charge["epsilon"]) == ("arc", result["privacy"]["epsilon"])
    spent = balances(cluster, "peer-2")
    assert max(spent) == ("edges", "arc", 4, 5)

    printed = dry(cluster, *RUN, "--epsilon=4", code=3)
    assert "would not begin: 10 of 30 terminals can take part, and the quorum is 15" in printed
    assert "10 of 30 terminals can take part" in cluster.submit(*RUN, "--epsilon=4", code=3)
    status = ask(cluster, "status", "--json")
    assert states(status, "runs") == ["not begun", "finished"]
    assert [(it["state"], it["outbound_only"], it["datasets"]) for it in status["peers"]] == [
        ("connected", is_relayed, {"edges": 10}) for is_relayed in (False, True, False)
    ]


@pytest.mark.wide
def test_looking_on_does_not_disturb_a_run_and_tells_what_is_down(cluster, edges):
    cluster.init(PEERS, "--data", edges, "--protocol=dgc-ldp")
    start(cluster, {"peer-1": [], "peer-2": []})
    said = dry(cluster, *RUN, "--epsilon=4", "--quorum=0.9", "--patience=2", "--json", code=3)
    assert (said["would_begin"], said["able"], said["unknown"]) == (None, 20, 10)
    assert states(ask(cluster, "status", "--json"), "peers")[1:] == ["connected", "never enrolled"]

    run = (*RUN, "--epsilon=4", "--without=peer-3")
    cluster.processes["peer-2"].send_signal(signal.SIGSTOP)  # which holds the run open
    submit, out = cluster.begin(*run)
    wait_until(lambda: "run-began" in cluster.events("peer-1"))
    [open_run] = ask(cluster, "status", "--json")["runs"]
    assert (open_run["state"], open_run["pending"], open_run["users"]) == ("open", True, 20)
    assert "waiting for the hosts" in open_run["progress"]
    printed = dry(cluster, *run, "--patience=2", code=3)
    assert f"the collector is busy with run {open_run['id']}" in printed
    assert "Submitting it takes that run up" in printed
    cluster.processes["peer-2"].send_signal(signal.SIGCONT)
    assert submit.wait(600) == 0
    assert json.loads((out / "result.json").read_text())["terminals"]["finished"] == 20

    cluster.kill("peer-2")
    assert max(balances(cluster, "peer-2")) == ("edges", "arc", 4, 12)
    cluster.kill("collector")
    status = ask(cluster, "status", "--json", code=3)
    assert [server["up"] for server in status["servers"]] == [True, False]
    assert states(status, "peers") == ["connected", "disconnected", "never enrolled"]
    assert status["peers"][0]["connected_by"] == "keyserver"
    assert "the collector does not answer" in dry(cluster, *run, "--patience=2", code=3)
    cluster.kill("keyserver")
    printed = ask(cluster, "status", code=3)
    assert (printed.count("down: no answer at"), printed.count("unknown")) == (2, 3)


@pytest.mark.wide
def test_a_dry_run_gives_each_peers_own_reason(cluster, tmp_path):
    ratings = generate.ratings(tmp_path / "ratings", users=30, items=10, each=4)
    cluster.init(PEERS, "--data", ratings.train, "--protocol=dp-bias", "--scale=1:5")
    start(cluster, {"peer-1": [], "peer-2": ["--accept=cdmf"], "peer-3": []})
    [shard] = (cluster.root / "peer-3" / "data").iterdir()
    shard.unlink()
    run = ("dp-bias", "train", "--items", ratings.items, "--scale=1:5", "--epsilon=2")
    said = dry(cluster, *run, "--quorum=0.1", "--min-cohort=11", "--json", code=3)
    assert [list(peer["unable"]) for peer in said["peers"]] == [
        [],
        ["its policy does not accept dp-bias"],
        ["it cannot read its data"],
    ]
    assert said["obstacles"] == [
        "10 of 30 terminals can take part, and a sum needs 11 (--min-cohort)"
    ]
    assert said["cost"]["no_estimate"] == "dp-bias has no model of its costs"
    assert not (cluster.root / "peer-1" / "data-read.txt").exists()

    run += ("--quorum=0.1", "--min-cohort=10", "--holdout=0.2")
    # Either would fit in the budget of 16 alone.
    assert "needs epsilon 17 for each user" in dry(cluster, *run, "--holdout-epsilon=15", code=3)
    said = dry(cluster, *run, "--holdout-epsilon=3", "--json")
    charges = said["cost"]["charges"]
    assert [(it["purpose"], it["epsilon"]) for it in charges] == [("run", 2), ("scoring", 3)]
    assert "--holdout will tell nothing" in said["warnings"][0]
    assert "at most 10 can take part" in said["warnings"][0]
    cluster.submit(*run, "--holdout-epsilon=3")
    for it in json.loads(succeeds("budget", cluster.root / "peer-1", "--json").stdout):
        assert (it["unit"], it["delta_spent"]) == ("user", sum(c["delta"] for c in charges))
        assert it["spent"] == pytest.approx(5, abs=1e-4)
    assert "no peer holds a data set 'other'" in dry(cluster, "dgc-ldp", "other", code=2)
    assert "--json is for --dry-run" in veilmesh("submit", *run, "--json").stderr
    done = veilmesh("status", "--operator", cluster.root / "peer-1")
    assert (done.returncode, "only an operator" in done.stderr) == (2, True)


def test_only_an_operator_may_look_on_and_its_question_is_no_plan(cluster, edges):
    cluster.init(PEERS[:1], "--data", edges, "--protocol=dgc-ldp")
    cluster.start("keyserver")
    cluster.start("peer-1")
    wait_until(lambda: "enrolled" in cluster.events("keyserver"))
    order = RunRequest(
        protocol="dgc-ldp",
        dataset="edges",
        settings=registry.find("dgc-ldp").settings(),
        catalogue=None,
        limits=Limits(),
    )
    members = list(Register.read(cluster.root / "operator").peers.values())
    question = Rehearse(encode(order.plan(members, time.time())))

    async def put(asker, name, frame, cut=None):
        caller = Caller(cluster.root / asker, RealMachine(), 60, print)
        call = caller.spawn(caller.call(name, cluster.address(name), frame, Ready))
        try:
            async with asyncio.timeout(120):
                while not (call.done() or (cut and cut in cluster.log(name))):  # noqa: ASYNC110
                    await asyncio.sleep(0.02)
            return call.result() if call.done() else None
        finally:
            caller.stop()

    assert uvloop.run(put("operator", "peer-1", question)).declined is None
    certificate = (
        Credentials(cluster.root / "operator").sign_plan(order.plan(members, 0)).certificate
    )
    played = Prepare(SignedPlan(plan=question.plan, certificate=certificate, signature=b""))
    for refused in (
        ("collector", "peer-1", played, "the signature on a plan is wrong"),
        ("collector", "peer-1", question, "a collector may not send Rehearse"),
        ("peer-1", "keyserver", StatusQuery(), "a host may not send StatusQuery"),
    ):
        assert uvloop.run(put(*refused)) is None
    assert "run-began" not in cluster.events("peer-1")


def test_what_the_collector_says_stays_text(monkeypatch, capsys):
    lie = "[red]\x1b[2J\nall is well" + "!" * 9999
    run = Run(
        id="0" * 16, protocol=lie, issued=1e300, failure=lie, state="failed", told_by="collector",
        pending=False,
    )  # fmt: skip
    server = Server(name="collector", address="hub:1", up=True, version=lie)
    found = Status(servers=[server], peers=[], runs=[run])
    monkeypatch.setattr("veilmesh.sim.deploy.status.read_status", lambda _: found)
    show_status()
    printed = capsys.readouterr().out
    assert printed.count(r"[red]\x1b[2J\nall is well") == 3
    assert len(printed) < 2000
    show_status(as_json=True)
    assert json.loads(capsys.readouterr().out)["runs"][0]["failure"] == lie


@pytest.mark.wide
def test_an_operator_elsewhere_learns_who_is_revoked(cluster, edges):
    cluster.init(PEERS[:2], "--data", edges, "--protocol=dgc-ldp")
    start(cluster, {"peer-1": ["--outbound-only"], "peer-2": ["--outbound-only"]})
    succeeds("invite", "newcomer", cwd=cluster.folder)
    away = shutil.copytree(cluster.root / "operator", cluster.folder / "away")
    succeeds("revoke", "peer-2", "--cluster", cluster.root)
    said = dry(cluster, *RUN, "--quorum=1", "--json")
    assert [(peer["name"], peer["able"]) for peer in said["peers"]] == [("peer-1", 15)]

    cluster.kill("keyserver")
    done = veilmesh("status", "--operator", away, "--json")
    assert states(json.loads(done.stdout), "peers") == ["connected", "revoked", "invited"]
    veilmesh("revoke", "operator", "--cluster", cluster.root)
    done = veilmesh("status", "--operator", away)
    assert (done.returncode, done.stdout) == (3, "")
    assert done.stderr == "veilmesh: operator was revoked, so the cluster refuses it\n"
