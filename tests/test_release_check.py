import re
import sys

from tests import release_check
from tests.support import ROOT

MAKEFILE = f"""
broken:
\tfalse
plain:
\ttrue
partly:
\tPYTEST_DISABLE_PLUGIN_AUTOLOAD=1 {sys.executable} -m pytest test_partly.py
"""
PARTLY = """
import pytest
def test_here(): pass
def test_elsewhere(): pytest.skip("there is no engine")
"""


def test_it_goes_on_after_a_failure_and_a_skip_is_no_pass(tmp_path, monkeypatch, capsys):
    (tmp_path / "Makefile").write_text(MAKEFILE)
    (tmp_path / "test_partly.py").write_text(PARTLY)
    monkeypatch.chdir(tmp_path)
    assert release_check.main(["broken", "plain"]) == 1
    assert release_check.main(["partly"]) == 1
    assert release_check.main(["plain"]) == 0
    assert re.findall(r"(?m)^(\w+) +\d+:\d\d  (.*)", capsys.readouterr().out) == [
        ("broken", "FAILED"),
        ("plain", "passed"),
        ("partly", "SKIPPED 1 of 2: there is no engine"),
        ("plain", "passed"),
    ]


def test_it_reaches_every_long_test():
    makefile = (ROOT / "Makefile").read_text().replace("\\\n", "")
    listed = re.search(r"(?m)^LONG := (.*)", makefile)[1].split()
    recipes = dict(re.findall(r"(?m)^([\w-]+):.*\n\t.* -m long (.*)", makefile))
    assert recipes.keys() <= set(listed)
    named = {ROOT / path for path in re.findall(r"tests/\S+", " ".join(recipes.values()))}
    assert [path for path in named if not path.exists()] == []
    long = [p for p in ROOT.glob("tests/**/test_*.py") if re.search(r"mark\.long", p.read_text())]
    assert long
    assert [path for path in long if not named & {path, *path.parents}] == []
