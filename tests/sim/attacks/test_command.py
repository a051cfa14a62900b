"""`veilmesh attack`, on attacks whose outcomes are known."""

import json
import pkgutil
import re
import sys

import msgspec
import pytest

from tests.sim.attacks import stand_ins
from tests.sim.report.summaries import summary
from tests.support import ROOT
from veilmesh.sim import cli
from veilmesh.sim.attacks import ATTACKS, Entry
from veilmesh.sim.attacks.curious.membership import gaussian_bound
from veilmesh.sim.attacks.curious.tally import Tally, within_bound
from veilmesh.sim.attacks.report import write_attacks
from veilmesh.sim.attacks.table import Row, Table
from veilmesh.sim.report.guarantee import odds
from veilmesh.sim.results.summary import PrivacySpent

REAL = dict(ATTACKS)


@pytest.fixture
def attack(monkeypatch, tmp_path, capsys):
    for name in ("sound", "broken", "toothless", "crashing"):
        entry = Entry(f"{stand_ins.__name__}:{name}", 1.0, f"It tries {name}.", "It gets nowhere.")
        monkeypatch.setitem(ATTACKS, name, entry)
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["veilmesh", "attack", *arguments])
        with pytest.raises(SystemExit) as exit:
            cli.main()
        return exit.value.code, *capsys.readouterr()

    return command


def test_it_prints_a_matrix_and_writes_a_page_with_the_curve(attack, tmp_path):
    (tmp_path / "own.csv").write_text("source,target\na,b\na,c\nb,a\nb,c\nc,a\nc,d\nd,a\n")
    code, out, _ = attack("sound", "--graph=own.csv", "--seed=5", "--out=out")
    assert code == 0
    assert re.match(r"attack +target +expected +observed +control +verdict", out)
    assert "5 rows, seed 5" in out
    assert "1 held; 1 showed a known leak" in out
    assert "<script>[red]\\x1b[2J" in out
    stored = json.loads((tmp_path / "out/attack.json").read_text())
    assert (stored["format"], stored["files"]) == (1, {"graph": "own.csv"})
    page = (tmp_path / "out/report.html").read_text()
    assert "<script>" not in page
    heights = {
        line: [float(point.split(",")[1]) for point in points.split()]
        for line, points in re.findall(r'<g class="([\w-]+)">\s.*points="([^"]*)"', page)
    }
    # From 100 for 0 up to 0 for 1.
    assert (heights["bound"], heights["series-0"]) == ([12.5, 12.5], [37.5, 25])
    assert "veilmesh attack sound --graph own.csv --seed 5" in re.sub("<.*?>", "", page)

    assert (stored["attacks"][0]["tries"], len(stored["not_chosen"])) == (
        "It tries sound.",
        len(ATTACKS) - 1,
    )
    for shown in (out, page):
        assert f"1 of {len(ATTACKS)} attacks ran, and it broke no promise, but sound" in shown
        assert "It tries sound." in shown
        assert "It gets nowhere." in shown


def test_a_broken_promise_exits_1_and_a_crash_harms_no_other_row(attack):
    code, out, _ = attack("crashing", "broken", "--json")
    assert code == 1
    broken, crashed = json.loads(out)
    assert broken.keys() >= {"name", "target", "expected", "observed", "holds"}
    assert (broken["holds"], broken["verdict"]) == (False, "BROKEN")
    assert (crashed["verdict"], crashed["observed"]) == ("NOT RUN", "ZeroDivisionError: a bug")


@pytest.mark.parametrize(("name", "expected"), [("toothless", 1), ("crashing", 3)])
def test_a_row_that_shows_nothing_is_no_success(attack, name, expected):
    assert attack(name)[0] == expected


def test_a_finding_needs_a_control_unless_it_is_a_known_leak():
    rows = [Row(name="a", findings=[stand_ins.finding("a", control=None)]), Row(name="b")]
    assert Table(seed=0, files={}, wall_s=0, attacks=rows).tally() == {"UNPROVEN": 1, "NOT RUN": 1}


@pytest.mark.parametrize(
    ("argument", "cause"),
    [("nonsense", "unknown attack"), ("--graph=absent.csv", "absent.csv"), ("--jobs=0", "--jobs")],
)
def test_bad_input_is_refused_before_anything_runs(attack, tmp_path, argument, cause):
    code, _, error = attack(argument)
    assert (code, cause in error) == (2, True)
    assert not list(tmp_path.iterdir())


def test_every_row_names_a_function_and_is_described(attack):
    _, listed, _ = attack("--list")
    for entry in REAL.values():
        assert callable(pkgutil.resolve_name(entry.location))
        assert f"tries:   {entry.tries}\n  promise: {entry.promise}" in listed


@pytest.mark.parametrize(
    ("second", "others", "headline"),
    [
        ({}, [], "All 2 attacks ran, and none of them broke a promise."),
        ({}, ["c"], "2 of 3 attacks ran, and none of them broke a promise."),
        ({"holds": False}, ["c"], "2 of 3 attacks ran, and b broke a promise."),
        (None, [], "1 of 2 attacks ran, and it broke no promise, but b could not be run."),
        (
            {"succeeded": False},
            [],
            "All 2 attacks ran, and none of them broke a promise, but b left a check unproven.",
        ),
    ],
)
def test_the_headline_speaks_only_of_the_attacks_that_ran(second, others, headline):
    rows = [
        Row(name="a", findings=[stand_ins.finding("a")]),
        Row(name="b", findings=[] if second is None else [stand_ins.finding("b", **second)]),
    ]
    assert Table(seed=0, files={}, wall_s=0, attacks=rows, not_chosen=others).headline() == headline


def test_a_table_stored_by_the_first_release_opens_whole(tmp_path):
    stored = (ROOT / "tests/formats/v1/attack.json").read_text()
    write_attacks(tmp_path, msgspec.json.decode(stored, type=Table))
    assert "1 attack ran, and it broke no promise." in (tmp_path / "report.html").read_text()
    again = json.loads((tmp_path / "attack.json").read_text())
    del again["not_chosen"], again["attacks"][0]["tries"], again["attacks"][0]["promise"]
    assert again == json.loads(stored)


def test_a_gaussian_bound_is_shown_beside_the_figure_of_a_runs_report(tmp_path):
    points = {1.0: (Tally(210, 400), gaussian_bound(1, 1e-5))}
    finding = within_bound("membership", "dp-bias", points, Tally(400, 400), 1e-5)
    rows = [Row(name="membership", findings=[finding])]
    write_attacks(tmp_path, Table(seed=0, files={}, wall_s=0, attacks=rows))
    spent = PrivacySpent(guarantee="central-dp", unit="a user", epsilon=1, delta=1e-5, leaks=[])
    assert "at most 73.2%" in odds(summary(privacy=spent))
    assert finding.observed.endswith("55.3% for Gaussian noise, and 73.2% for any noise")
    page = (tmp_path / "report.html").read_text()
    assert re.search(r"<td>73.2%</td>\s*<td>55.3%</td>", page)
    assert "gives away less at the same epsilon" in page
