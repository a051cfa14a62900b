"""`inspect`, and the ways out in `run`, `compare`, `init` and `peer`."""

import html
import json
import os
from pathlib import Path

import pandas
import pytest

from tests.cluster.standing import Standing, succeeds, veilmesh
from veilmesh.peers.tables import read_table
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError, RunFailed
from veilmesh.protocols.core.schemas import SEQUENCES
from veilmesh.sim import run
from veilmesh.sim.options.fields import RunOptions
from veilmesh.sim.options.resolve import resolve
from veilmesh.sim.tasks import ratings

RING = "1 2\n2 3\n3 4\n4 5\n5 6\n6 1\n"
CAPTIONS = "Id,Label\n" + "".join(f"{n},Person {n}\n" for n in range(1, 7))
LOG = "who,item,date\n1,a,03/04/2023\n1,b,04/03/2023\n2,,05/05/2023\n2,b,06/05/2023\n"
QUICK = ("--engine=virtual", "--seed=1", "--out=out")


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in (("ring.txt", RING), ("nodes.csv", CAPTIONS), ("log.csv", LOG)):
        Path(name).write_text(text)


def test_inspect_shows_rows_and_writes_nothing(tmp_path):
    before = set(tmp_path.iterdir())
    flags = ("--columns=user=who", "--date-order=dmy", "--skip-bad-rows")
    done = veilmesh("inspect", "mirec", "log.csv", *flags, cwd=tmp_path)
    assert done.stdout.splitlines()[:5] == [
        "log.csv: 3 rows, 2 users, 2 items",
        "  columns: user = 'who', item, time = 'date'",
        "  dropped: row that cannot be read (1)",
        "    line  user  item  time",
        "    2     1     a     2023-04-03 00:00:00 UTC",
    ]
    assert set(tmp_path.iterdir()) == before


def test_inspect_says_what_a_run_then_reports_on_its_first_screen(tmp_path):
    name = os.fsdecode(b"r\xe9seau.txt")  # not UTF-8, as an archive from Windows can give
    Path(name).write_text(RING)
    tables = ("dgc-ldp", name, "--labels=nodes.csv")
    found = json.loads(veilmesh("inspect", *tables, "--json", cwd=tmp_path).stdout)
    succeeds("run", *tables, *QUICK, cwd=tmp_path)
    result = json.loads(Path("out/result.json").read_text())
    (warning,) = found["warnings"]
    assert found["data"] == result["data"]
    assert set(found["notes"]) <= set(result["notes"])
    assert result["warnings"][0] == warning
    assert warning in html.unescape(Path("out/report.html").read_text()).partition("<h2")[0]


def test_inspect_shows_what_it_read_before_an_error(tmp_path):
    done = veilmesh("inspect", "dgc-ldp", "ring.txt", "--labels=absent.csv", "--json", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith("ring.txt: 6 nodes")


def test_an_error_about_a_misread_table_comes_with_its_warning():
    Path("grid.txt").write_text("1 0 0 2\n0 2 0 1\n2 1 0 0\n")
    with pytest.raises(InputError, match=r"every rating is 0.*Warning: .*--layout matrix"):
        run("dp-bias", "grid.txt", engine="virtual")


def test_python_takes_the_same_options():
    frame = pandas.DataFrame({"node": [1, 2, 3, None], "friends": [[2, 3], [3, 4], [4], [1]]})
    result = run("dgc-ldp", frame, layout="lists", skip_bad_rows=True, engine="virtual", seed=1)
    assert result.summary.data.counts == {"nodes": 4, "arcs": 5}
    assert result.summary.data.dropped == {"row that cannot be read": 1}


@pytest.mark.wide
def test_compare_takes_them_too(tmp_path):
    Path("lists.txt").write_text("1 2 3\n2 3\n3 4 5 6\n4 5\n")
    done = veilmesh("compare", "dgc-ldp", "lists.txt", "--layout=lists", *QUICK, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "lists.txt: 6 nodes, 7 arcs" in done.stderr


def test_a_deal_keeps_the_times_that_only_another_protocol_uses(tmp_path):
    flags = ("--columns=user=who", "--date-order=mdy", "--skip-bad-rows", "--peer=p")
    succeeds("init", "--data=log.csv", "--protocol=dp-cooccurrence", *flags, cwd=tmp_path)
    shard = read_table(Path("cluster/p/data/log.shard"), SEQUENCES)
    days = pandas.to_datetime(shard.columns["time"], unit="s").strftime("%m/%d")
    assert list(days) == ["03/04", "04/03", "06/05"]


@pytest.mark.wide
def test_each_peer_says_how_its_own_file_is_read(tmp_path):
    with Standing(tmp_path) as cluster:
        assert cluster.init(("ann", "bob")).returncode == 0
        Path("ann.txt").write_text("ann bob cyd dee\n")
        (cluster.root / "bob/data/friends.csv").write_text("whom,who\nann,bob\n,bob\n")
        cluster.start("ann", f"--data=friends={tmp_path}/ann.txt", "--layout=lists")
        cluster.start("bob", "--columns=source=who,target=whom", "--skip-bad-rows")
        cluster.start("keyserver")
        cluster.start("collector")
        assert cluster.submit("dgc-ldp", "friends")["terminals"]["finished"] == 2
        assert "4 nodes, 3 arcs" in (cluster.root / "ann/data-read.txt").read_text()
        assert "row that cannot be read (1)" in (cluster.root / "bob/data-read.txt").read_text()


def configured(text):
    Path("options.toml").write_text(text)
    return resolve(registry.find("dp-bias"), RunOptions, {"config": "options.toml"})


def test_a_file_of_options_may_start_with_a_byte_order_mark():
    options, settings = configured('\ufeffepsilon = 2\nlayout = {test = "matrix"}\n')
    assert (settings.epsilon, options.layout) == (2, "test=matrix")


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        (r'items = "D:\Uploads\items.csv"', "backslashes in single quotes"),
        (r'items = "data\new.csv"', "backslashes in single quotes"),
        ('engine = "Dask"', "one of processes, virtual, dask"),
    ],
)
def test_a_slip_in_a_file_of_options_is_named(text, advice):
    with pytest.raises(InputError, match=advice):
        configured(text)


def test_a_model_too_large_to_send_is_refused_before_the_run(monkeypatch):
    monkeypatch.setattr(ratings, "MESSAGE_LIMIT", 4096 + 2 * 4 * 10)
    frame = pandas.DataFrame({"user": [1, 2], "item": [1, 2], "rating": [1, 5]})
    with pytest.raises(InputError, match=r"2 items with 10 factors.*--factors 9 or fewer"):
        run("dp-mf", frame, factors=10, engine="virtual")


def test_terminals_that_are_only_slow_point_to_the_deadline():
    visits = pandas.DataFrame({"user": [1, 1, 2], "item": [1, 2, 2], "lat": 48.1, "lon": 11.5})
    with pytest.raises(RunFailed, match=r"no answer in.*--deadline"):
        run("cdmf", visits, engine="virtual", cores=1, slowdown=100, deadline=0.1, epochs=1)
