"""`veilmesh attack`, on attacks whose outcomes are known."""

import json
import pkgutil
import re
import sys

import pytest

from tests.sim.attacks import stand_ins
from veilmesh.sim import cli
from veilmesh.sim.attacks import ATTACKS
from veilmesh.sim.attacks.table import Row, Table

REAL = dict(ATTACKS)


@pytest.fixture
def attack(monkeypatch, tmp_path, capsys):
    for name in ("sound", "broken", "toothless", "crashing"):
        monkeypatch.setitem(ATTACKS, name, (f"{stand_ins.__name__}:{name}", 1.0))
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


def test_every_row_names_a_function():
    assert all(callable(pkgutil.resolve_name(location)) for location, _ in REAL.values())
