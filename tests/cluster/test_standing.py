"""The roles started apart, each from its own folder."""

import csv
import resource
import signal
import stat

import pytest

from tests.cluster.standing import succeeds, veilmesh, wait_until
from veilmesh.sim import run

PEERS = ("peer-1", "peer-2", "peer-3")
EVERYONE = (*PEERS, "collector", "keyserver")


def deal_graph(cluster, graph, *more):
    done = cluster.init(PEERS, "--data", graph.edges, "--protocol", "dgc-ldp", *more)
    assert done.returncode == 0, done.stderr


def test_both_protocols_run_and_match_the_launcher(cluster, graph, visits, tmp_path):
    deal_graph(cluster, graph)
    cluster.init(PEERS, "--data", visits.train, "--protocol=cdmf", "--items", visits.items)
    for name in EVERYONE:  # peers first: they must keep calling
        cluster.start(name, "--seed=5")

    scoring = ("--labels", graph.labels, "--score-with", graph.edges)
    result = cluster.submit("dgc-ldp", "edges", "--epsilon=4", *scoring)
    alone = run("dgc-ldp", graph.edges, epsilon=4, seed=5, engine="virtual", out=tmp_path / "a")
    assert (cluster.out / "clusters.csv").read_bytes() == (
        alone.folder / "clusters.csv"
    ).read_bytes()
    assert result["quality"]["ami"] > 0.8
    assert result["privacy"]["epsilon"] == 4
    setup, whole = (result["device"][name]["p50"] for name in ("setup_bytes", "bytes"))
    assert setup == pytest.approx(alone.device.setup_bytes.p50, rel=0.03)
    assert whole > setup + result["traffic"]["per_terminal_bytes"]["p50"]
    assert "protects no one" in result["privacy"]["leaks"][0]

    result = cluster.submit("cdmf", "train", "--items", visits.items)
    assert result["terminals"]["finished"] == 10
    assert {path.name for path in cluster.out.iterdir()} == {"result.json", "report.html"}
    kept = []
    for name in PEERS:
        [path] = (cluster.root / name / "output").glob("[0-9a-f]*/recommendations.csv")
        rows = list(csv.reader(path.read_text().splitlines()))[1:]
        assert all(
            f'"{user}"' in (cluster.root / name / "users.toml").read_text() for user, *_ in rows
        )
        kept += rows
    alone = run("cdmf", visits.train, items=visits.items, seed=5, engine="virtual")
    assert sorted(kept) == sorted(alone.output.astype(str).values.tolist())

    for name in EVERYONE:
        assert succeeds("health", cluster.root / name).stdout == f"{name} is healthy\n"
    for name in EVERYONE:
        cluster.processes[name].send_signal(signal.SIGTERM)
        assert cluster.processes[name].wait(60) == 0
        assert {"listening", "run-began", "run-ended", "stopped"} <= set(cluster.events(name))
    for path in cluster.root.glob("*/**/*"):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path


@pytest.mark.wide
def test_users_bring_their_own_files_and_policies(cluster, tmp_path):
    people = ("ann", "bob", "cyd")
    assert cluster.init(people).returncode == 0
    for name in people:
        (tmp_path / f"{name}.csv").write_text(f"source,target\n{name},bob\n{name},hidden-friend\n")
    (tmp_path / "ann.csv").write_text("to,who,me\nx,bob,ann\nx,hidden-friend,ann\n")
    (tmp_path / "cyd.csv").write_text("source,target\ncyd,bob\nhidden-friend\n")
    cluster.start("keyserver")
    anns = (f"--data=friends={tmp_path}/ann.csv", "--columns=source=me,target=2", "--budget=5")
    cluster.start("ann", *anns)
    cluster.start("bob", f"--data=friends={tmp_path}/bob.csv")
    cluster.start("cyd", f"--data=friends={tmp_path}/cyd.csv")
    wait_until(lambda: "connected" in cluster.events("ann"))
    unwell = veilmesh("health", cluster.root / "ann")
    assert (unwell.returncode, "cannot reach the collector" in unwell.stderr) == (3, True)
    cluster.start("collector")

    result = cluster.submit("dgc-ldp", "friends", "--epsilon=4")
    assert result["terminals"]["missing"] == {"cyd": "it cannot read its data"}
    assert 'class="discs"' in (cluster.out / "report.html").read_text(), "drawn without a table"
    assert "cyd.csv, line 3" in (cluster.root / "cyd" / "data-problem.txt").read_text()
    assert "source = 'me', target = 'who'" in (cluster.root / "ann" / "data-read.txt").read_text()

    cluster.kill("ann")
    cluster.start("ann", *anns)
    refusal = cluster.submit("dgc-ldp", "friends", "--epsilon=4", code=3)
    assert "refused: ann (the run needs epsilon 4 for each arc, and 1 of its lifetime" in refusal
    assert cluster.submit("dgc-ldp", "friends", "--epsilon=1")["terminals"]["finished"] == 2

    # One more machine joins the running cluster.
    assert cluster.init(["dee"], "--user=Dee Dee", "--accept=cdmf").returncode == 0
    cluster.start("dee", f"--data=friends={tmp_path}/bob.csv")
    result = cluster.submit("dgc-ldp", "friends", "--epsilon=1", "--without=ann", "--without=cyd")
    assert result["terminals"]["missing"] == {"Dee Dee": "its policy does not accept dgc-ldp"}

    assert "they hold: friends" in cluster.submit("dgc-ldp", "frends", code=2)
    theft = veilmesh(
        "submit", "dgc-ldp", "friends", "--operator", cluster.root / "bob", cwd=tmp_path
    )
    assert (theft.returncode, "only an operator may submit" in theft.stderr) == (2, True)
    assert not any("hidden-friend" in path.read_text() for path in tmp_path.glob("*.log"))


@pytest.mark.wide
def test_plaintext_and_short_keys_need_the_peers_consent(cluster, visits):
    cluster.init(["solo"], "--data", visits.train, "--protocol=cdmf")
    for name in ("keyserver", "collector", "solo"):
        cluster.start(name)
    places = ("cdmf", "train", "--items", visits.items)
    assert "does not allow a plaintext run" in cluster.submit(*places, "--plaintext", code=3)
    cluster.kill("solo")
    cluster.start("solo", "--allow=plaintext")
    short = cluster.submit(*places, "--insecure-key-bits=1024", code=3)
    assert "does not allow a short-key run" in short
    scoring = ("--test", visits.test, "--score-with", visits.train)
    result = cluster.submit(
        *places, "--plaintext", *scoring, "--peer-folder", cluster.root / "solo"
    )
    assert result["privacy"]["guarantee"] == "none"
    assert result["quality"]["recall@10"] > 0


@pytest.mark.wide
def test_a_full_disk_or_damaged_ledger_stops_a_peer_and_resets_nothing(cluster, graph):
    deal_graph(cluster, graph, "--budget=8")
    for name in EVERYONE:
        cluster.start(name)
    assert cluster.submit("dgc-ldp", "edges", "--epsilon=4")["terminals"]["finished"] == 200
    store = cluster.root / "peer-1" / "state.db"
    cluster.kill("peer-1")
    whole = store.read_bytes()

    for damaged in (whole[: len(whole) // 2], b""):
        store.write_bytes(damaged)
        done = veilmesh("peer", cluster.root / "peer-1")
        assert (done.returncode, "state.db cannot be opened" in done.stderr) == (3, True)
        deal_graph(cluster, graph)
        assert store.read_bytes() == damaged
    store.write_bytes(whole)

    no_more_room = (len(whole), len(whole))
    cluster.start(
        "peer-1", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, no_more_room)
    )
    result = cluster.submit("dgc-ldp", "edges", "--epsilon=4", "--patience=5")
    assert (result["terminals"]["dropped"], cluster.processes["peer-1"].wait(60)) == (67, 3)
    assert "state.db cannot be written" in cluster.log("peer-1")

    cluster.start("peer-1")
    refusal = cluster.submit("dgc-ldp", "edges", "--epsilon=4.5", code=3)
    assert "0 of 200 terminals can take part" in refusal


@pytest.mark.wide
def test_an_interrupted_submit_takes_up_its_run_and_spends_once(cluster, graph):
    deal_graph(cluster, graph, "--budget=4")
    for name in EVERYONE:
        cluster.start(name)
    # A peer logs "connected" before its enrolment leaves, and `submit` waits for one that is late.
    wait_until(lambda: cluster.events("keyserver").count("enrolled") == len(PEERS))
    cluster.processes["peer-3"].send_signal(signal.SIGSTOP)  # holds the run open
    first, _ = cluster.begin("dgc-ldp", "edges", "--epsilon=4")
    wait_until(lambda: "run-began" in cluster.events("collector"))
    assert "another submit" in cluster.submit("dgc-ldp", "edges", "--epsilon=4", code=3)
    first.send_signal(signal.SIGINT)
    assert first.wait(60) == 130
    assert "busy with run" in cluster.submit("dgc-ldp", "edges", "--epsilon=1", code=3)
    cluster.processes["peer-3"].send_signal(signal.SIGCONT)
    assert cluster.submit("dgc-ldp", "edges", "--epsilon=4")["terminals"]["finished"] == 200
    assert cluster.events("collector").count("run-began") == 1


@pytest.mark.wide
def test_a_peer_that_never_starts_or_has_lost_its_shard_is_counted_as_missing(cluster, graph):
    deal_graph(cluster, graph)
    for name in EVERYONE[1:]:
        cluster.start(name)
    for name in PEERS[1:]:
        wait_until(lambda name=name: cluster.events(name).count("connected") >= 2)
    result = cluster.submit("dgc-ldp", "edges", "--patience=4")
    assert (result["terminals"]["enrolled"], result["terminals"]["dropped"]) == (200, 67)
    assert result["privacy"]["epsilon"] == 4
    assert set(result["terminals"]["missing"].values()) == {"peer-1 was silent for 4 s"}
    (cluster.root / "peer-1" / "data" / "edges.shard").unlink()
    cluster.start("peer-1")
    wait_until(lambda: cluster.events("peer-1").count("connected") >= 2)
    result = cluster.submit("dgc-ldp", "edges")
    assert (result["terminals"]["enrolled"], result["terminals"]["refused"]) == (200, 67)
    assert "give --undirected to both" in cluster.submit("dgc-ldp", "edges", "--undirected", code=2)
