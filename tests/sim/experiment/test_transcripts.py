import re
import stat
from collections import Counter

import msgpack
import pytest

from tests.harness import ENGINES, crash_at_commit, play
from tests.support import ROOT
from veilmesh.peers.tables import read_table
from veilmesh.protocols.builtin.cdmf.messages import MaskedBatch, MaskedRows, Open, Opened
from veilmesh.protocols.builtin.clustering import DGC_LDP
from veilmesh.protocols.builtin.clustering.messages import EdgesQuery, EdgesReport
from veilmesh.protocols.core.party import COLLECTOR, KEYSERVER
from veilmesh.protocols.primitives.crypto.integers import split
from veilmesh.sim import InputError, RunFailed, generate, run
from veilmesh.sim.comparison.grid import make_grid
from veilmesh.sim.experiment.transcripts import RECORDING_LEAK, View
from veilmesh.sim.options.fields import SubmitOptions
from veilmesh.sim.options.resolve import resolve

NODES = 12
QUICK = {"engine": "virtual", "seed": 1}


@pytest.fixture
def edges(tmp_path):
    return generate.graph(tmp_path, nodes=NODES, communities=2, degree=4).edges


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr("veilmesh.sim.report.page.render_page", lambda *_: "")


def read(path):
    with path.open("rb") as file:
        return list(msgpack.Unpacker(file))


def messages(folder, event):
    """Each message, named alike from both ends."""
    found = Counter()
    for path in folder.glob("[!p]*"):
        header, *entries = read(path)
        for entry in entries:
            for other in entry["others"] * (entry["event"] == event):
                ends = (header["party"], other)[:: 1 if event == "sent" else -1]
                found[*ends, entry["step"], entry["tag"], entry["kind"], entry["body"]] += 1
    return found


@pytest.mark.wide
@pytest.mark.parametrize("engine", ENGINES)
def test_views_hold_every_message_at_both_ends_and_what_was_decrypted(tmp_path, engine, no_report):
    visits = generate.checkins(tmp_path, users=5, places=12, visits=2).train
    options = {"insecure_key_bits": 512, "factors": 3, "seed": 1}
    result = run("cdmf", visits, engine=engine, record=True, out=tmp_path / "out", **options)
    folder = result.folder / "transcripts"

    assert result.output.equals(run("cdmf", visits, engine="virtual", **options).output)
    assert RECORDING_LEAK in result.summary.privacy.leaks
    sent = messages(folder, "sent")
    assert sent == messages(folder, "received")
    assert sent.total() == result.traffic.messages
    assert {name[-2] for name in sent} == set(result.traffic.by_type)
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    assert [stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()] == [0o600] * 8
    (public,) = read(folder / "public.msgpack")
    assert (public["format"], public["settings"]["factors"], public["users"][0]) == (1, 3, "u0")

    view = View(folder, KEYSERVER)
    opened = {entry.tag: split(answer.plaintexts, 64) for entry, answer in view.sent(Opened)}
    assert len(opened) == 10
    assert {entry.tag: numbers for entry, numbers in view.decrypted(Open)} == opened
    for kind in (MaskedBatch, MaskedRows):
        counts = {entry.tag: len(it.ciphertexts) // 128 for entry, it in view.received(kind)}
        assert counts
        assert {entry.tag: len(numbers) for entry, numbers in view.decrypted(kind)} == counts


def test_the_snippet_in_the_docs_runs(edges, tmp_path, monkeypatch, capsys, no_report):
    monkeypatch.chdir(tmp_path)
    run("dgc-ldp", edges, record=True, out="runs/seen", **QUICK)
    (snippet,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs/security/transcripts.md").read_text(), re.S
    )
    exec(snippet, {})
    assert f"'EdgesReport': {NODES}" in capsys.readouterr().out


def recorded(edges, folder, **job):
    table, users = read_table(edges, DGC_LDP.schema), list(map(str, range(NODES)))
    return play(DGC_LDP, DGC_LDP.settings(), table, users, transcripts=folder, **job)


def test_a_restarted_process_mends_its_file_and_carries_on(edges, tmp_path):
    folder = tmp_path / "views"
    folder.mkdir()
    crash = crash_at_commit("collector", 3, down=None)

    async def tear(engine):
        await crash(engine)
        with (folder / "collector.msgpack").open("ab") as file:
            file.write(msgpack.packb({"body": bytes(1000)})[:100])
        await engine.start("collector")

    recorded(edges, folder, inject_faults=tear)
    header, *entries = read(folder / "collector.msgpack")
    assert crash.happened
    assert header["party"] == COLLECTOR
    assert all("event" in entry for entry in entries)
    assert len(list(View(folder, COLLECTOR).received(EdgesReport))) == NODES


def test_a_late_answer_is_in_the_view_though_the_run_ignored_it(edges, tmp_path, no_report):
    (tmp_path / "slow.toml").write_text("delay_ms = 100\njitter_ms = 300")
    options = {"links": tmp_path / "slow.toml", "deadline": 0.8, "quorum": 0.1, **QUICK}
    result = run("lf-gdpr", edges, record=True, out=tmp_path / "out", **options)
    first = result.summary.time.rounds[0]
    entries = View(result.folder / "transcripts", COLLECTOR)
    heard = {entry.others[0] for entry in entries if entry.is_answer and entry.step == first.name}
    assert len(heard) > first.answered


def test_under_an_adversary_only_the_attacked_run_is_recorded(edges, tmp_path, no_report):
    result = run(
        "dgc-ldp", edges, record=True, out=tmp_path, adversary="duplicate:1", hosts=2, **QUICK
    )
    view = View(result.folder / "transcripts", COLLECTOR)
    assert sum(entry.kind == "EdgesReport" for entry in view) > NODES
    assert len(list(view.answers_to(EdgesQuery, EdgesReport))) == NODES
    assert sum(entry.kind == "EdgesQuery" for entry in view) == 2  # once for each host


def test_a_run_that_cannot_record_stops(edges, tmp_path):
    with pytest.raises(RunFailed, match="cannot record: No such file"):
        recorded(edges, tmp_path / "absent")


def test_transcripts_never_outlive_their_results(edges, tmp_path, no_report):
    out = tmp_path / "out"
    with pytest.raises(RunFailed):
        run("dgc-ldp", edges, record=True, out=out, dropout=0.5, quorum=1, **QUICK)
    assert [path.name for path in out.iterdir()] == ["transcripts.unfinished"]
    with pytest.raises(InputError, match="already holds transcripts"):
        run("dgc-ldp", edges, out=out, **QUICK)
    run("dgc-ldp", edges, record=True, out=out, overwrite=True, **QUICK)
    assert [path.name for path in out.glob("transcripts*")] == ["transcripts"]
    result = run("dgc-ldp", edges, out=out, overwrite=True, **QUICK)
    assert not [*out.glob("transcripts*")]
    assert RECORDING_LEAK not in result.summary.privacy.leaks


def test_somebody_elses_folder_of_that_name_is_left_alone(edges, tmp_path, no_report):
    notes = tmp_path / "out" / "transcripts" / "interview.txt"
    notes.parent.mkdir(parents=True)
    notes.write_text("mine")
    with pytest.raises(InputError, match="something other than transcripts"):
        run("dgc-ldp", edges, record=True, out=tmp_path / "out", **QUICK)
    run("dgc-ldp", edges, out=tmp_path / "out", **QUICK)
    assert notes.read_text() == "mine"


def test_recording_is_refused_where_it_cannot_be_done(edges):
    with pytest.raises(InputError, match="record needs out"):
        run("dgc-ldp", edges, record=True)
    with pytest.raises(InputError, match="--record needs every role on this machine"):
        run("dgc-ldp", edges, record=True, engine="dask", scheduler="unused")
    with pytest.raises(InputError, match="keeps no transcripts"):
        make_grid("dgc-ldp", edges, ["record=true,false"], 1, {})
    with pytest.raises(InputError, match="--record is not an option"):
        resolve(DGC_LDP, SubmitOptions, {"record": True})
