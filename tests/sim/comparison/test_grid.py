"""Which runs a command line asks for, and when two runs count as the same."""

import os
from dataclasses import replace
from pathlib import Path

import pytest

from veilmesh.protocols.builtin.cdmf import CDMF
from veilmesh.protocols.builtin.clustering import ClusteringSettings
from veilmesh.protocols.core import registry
from veilmesh.protocols.core.errors import InputError
from veilmesh.sim.comparison import fingerprint
from veilmesh.sim.comparison.grid import make_grid


def grid(names="dgc-ldp", *sweeps, seeds=1, data=Path("data.csv"), **given):
    return make_grid(names, data, sweeps, seeds, given)


def test_sweeps_multiply_and_default_leaves_an_option_out():
    made = grid("dgc-ldp,ldpgen", "links=default,wan", epsilon="1,2", seed="7", seeds=3)
    assert [(p.protocol.name, p.options.links, p.settings.epsilon) for p in made.points] == [
        (name, links, epsilon)
        for name in ("dgc-ldp", "ldpgen")
        for links in (None, "wan")
        for epsilon in (1, 2)
    ]
    assert list(made.seeds) == [7, 8, 9]
    assert made.points[-1].label == "ldpgen links=wan epsilon=2"


def test_an_option_reaches_only_the_protocols_that_take_it(monkeypatch):
    other = replace(CDMF, name="other", settings=ClusteringSettings, presets={}, uses_friends=False)
    monkeypatch.setattr(registry, "find", {"cdmf": CDMF, "other": other}.get)
    made = grid("cdmf,other", epsilon="1,2", preset="paper", topology="ring", quorum="1")
    assert [point.given for point in made.points] == [
        {"preset": "paper", "topology": "ring", "quorum": "1"},
        {"epsilon": "1", "quorum": "1"},
        {"epsilon": "2", "quorum": "1"},
    ]


def test_across_tasks_each_gets_its_own_side_tables_columns_and_keys_of_a_config(tmp_path):
    (config := tmp_path / "all.toml").write_text("walk-steps = 2\npopular = 50\ntop = 5")
    columns = "user=uid,lat=y,friends.friend=pal"
    given = {"friends": "f.csv", "scale": "1:5", "columns": columns, "config": config, "top": "7"}
    given["layout"] = "table,friends=lists"
    places, pairs, social = grid("cdmf,dp-cooccurrence,fesog", **given).points
    assert (places.settings.walk_steps, pairs.settings.popular) == (2, 50)
    assert {point.settings.top for point in (places, pairs, social)} == {7}
    assert [point.options.columns for point in (places, pairs, social)] == [
        "user=uid,lat=y",
        "user=uid",
        "user=uid,friends.friend=pal",
    ]
    assert [point.options.layout for point in (pairs, social)] == ["table", "table,friends=lists"]
    assert [point.options.scale for point in (places, pairs, social)] == [None, None, "1:5"]


def test_a_flag_with_two_meanings_goes_where_its_value_fits_and_says_so():
    made = grid("dp-mf,mirec", negatives="uniform", central=True, test="test.csv")
    assert [(p.settings.negatives, p.options.central) for p in made.points] == [
        ("uniform", False),
        (1024, True),
    ]
    [note] = made.notes
    assert "--negatives to dp-mf; --central to mirec" in note


@pytest.mark.parametrize(
    ("names", "given", "holdout"),
    [
        ("dp-bias,dp-cooccurrence", {}, 0.2),
        ("dp-bias,dp-cooccurrence", {"holdout": "0.1"}, 0.1),
        ("dp-bias,dp-cooccurrence", {"test": "test.csv"}, None),
        ("dp-bias,dp-mf", {}, None),
    ],
)
def test_across_tasks_there_is_always_something_to_score(names, given, holdout):
    assert {point.options.holdout for point in grid(names, **given).points} == {holdout}


def test_switches_presets_and_files_of_settings_can_be_swept(tmp_path):
    (config := tmp_path / "few.toml").write_text("factors = 3")
    sweeps = ("plaintext=true,false", "preset=default,paper", f"config={config}", "--walk-steps=2")
    settings = [point.settings for point in grid("cdmf", *sweeps).points]
    assert [(s.plaintext, s.walk) for s in settings] == [
        (plaintext, walk) for plaintext in (True, False) for walk in ("tour", "tree")
    ]
    assert {(s.factors, s.walk_steps) for s in settings} == {(3, 2)}


@pytest.mark.parametrize(
    ("arguments", "given", "message"),
    [
        (["dgc-ldp,cdmf"], {}, "cannot be compared"),
        (["dgc-ldp,dgc-ldp"], {}, "repeats a value"),
        (["dgc"], {}, "unknown protocol 'dgc'"),
        (["cdmf"], {"epsilon": "1"}, "--epsilon is not an option of cdmf"),
        (["dp-mf,dp-bias"], {"plaintext": True}, "not an option of dp-mf or dp-bias"),
        (["dp-mf,mirec", "negatives=uniform,none"], {}, "--negatives: 'uniform' will not do"),
        (["cdmf", "factor=5"], {}, "--factor is not an option of cdmf"),
        (["cdmf", "factors"], {}, "write OPTION=A,B"),
        (["cdmf", "factors=5,"], {}, "has an empty value"),
        (["cdmf", "factors=5,500"], {}, "factors must be from 1"),
        (["cdmf", "factors=5"], {"factors": "6"}, "both given and swept"),
        (["cdmf", "folds=2,3"], {}, "cannot be swept"),
        (["cdmf"], {"folds": "1"}, "--folds must be"),
        (["cdmf"], {"folds": "3", "holdout": "0.1"}, "leave out --test and --holdout"),
        (["cdmf", "seed=1,2"], {}, "use --seeds"),
        (["dgc-ldp", "epsilon=1"], {"epsilon": "2"}, "swept twice"),
        (["dgc-ldp"], {"epsilon": "1,nan"}, "epsilon must be finite"),
        (["dgc-ldp"], {"seeds": 0}, "--seeds must be at least 1"),
        (["dgc-ldp"], {"seeds": 10**9}, "at most"),
        (["dgc-ldp"], {"seeds": 2, "seed": str(2**63 - 1)}, "--seed must be"),
    ],
)
def test_refusals(arguments, given, message):
    with pytest.raises(InputError, match=message):
        grid(*arguments, **given)


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("data.csv", "labels.csv", "links.toml", "source.py"):
        Path(name).write_text(f"# {name}")
    Path("config.toml").write_text("quorum = 0.6")
    sources = list(fingerprint._sources())
    assert {"prepare.py", "common.py", "samplers.py", "host.py"} <= {path.name for path in sources}
    monkeypatch.setattr(fingerprint, "_sources", lambda: [Path("source.py")])


def key(name="dgc-ldp", **changes):
    given = {"labels": "labels.csv", "links": "links.toml", "config": "config.toml"} | changes
    made = grid(name, **given)
    [point] = made.points
    return fingerprint.Fingerprinter().of(name, made.data, point.options, point.settings)


@pytest.mark.parametrize(
    "name", ["data.csv", "labels.csv", "links.toml", "config.toml", "source.py"]
)
def test_a_changed_file_changes_the_key_even_at_the_same_size_and_time(files, name):
    before, status = key(), os.stat(name)
    Path(name).write_text(Path(name).read_text()[:-1] + "7")
    os.utime(name, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert key() != before


def test_settings_options_protocol_and_versions_change_the_key(files, monkeypatch):
    keys = [key(), key("ldpgen"), key(epsilon="3"), key(dropout="0.1"), key(engine="virtual")]
    monkeypatch.setattr(fingerprint.metadata, "version", lambda name: "99")
    assert len({*keys, key()}) == 6


def test_spelling_and_place_leave_the_key_alone(files):
    before = key()
    Path("data.csv").rename("moved.csv")
    assert key(data=Path("moved.csv"), epsilon="4.0", out="elsewhere", seed="3") == before


def test_a_pipe_is_refused_before_it_is_opened(files):
    os.mkfifo("pipe")
    with pytest.raises(InputError, match="pipe: not a plain file"):
        key(data=Path("pipe"))
