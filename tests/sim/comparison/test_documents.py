"""`report.html` and `comparison.tex`, from made-up results."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from tests.sim.comparison.made_up import comparison
from tests.sim.report.test_browser import HOSTILE, LAYOUT, WIDEST_FONT, tab  # noqa: F401
from veilmesh.sim.comparison import latex, plots
from veilmesh.sim.comparison.comparison import conclude


@pytest.fixture
def written(monkeypatch):
    monkeypatch.setattr(plots, "draw", lambda *_: {})

    def figures(point, _):
        return {"dp-mf": 0.35, "dp-bias": 0.02, "dp-cooccurrence": 0.45}.get(point.protocol.name)

    def write(value="a.csv", metric=None):
        grid, runs = comparison("dp-mf,dp-bias,dp-cooccurrence,fesog", figures, ("test", [value]))
        grid = replace(grid, skipped={"cdmf": value}, command=f"veilmesh compare {value}")
        return conclude(grid, runs, metric, Path("out"))

    return write


def test_the_page_sets_everything_side_by_side(written):
    page = written().files["report.html"].decode()
    rows = [" ".join(re.sub("<.*?>", " ", row).split()) for row in page.split("<tr class=")[1:]]
    [best] = [row for row in rows if "dp-cooccurrence test=a.csv nothing beats it" in row]
    for part in ("0.450 ± ", "ε 1 for one user&#39;s whole data", "key server", "50 kB", "2 s"):
        assert part in best
    assert [row for row in rows if "dp-bias test=a.csv useless" in row]
    header = page[page.index("<header>") : page.index("</header>")]
    assert "their epsilons cannot be compared" in header
    assert "3 runs of fesog failed: it was &lt;lost&gt;" in header


def test_a_metric_that_no_run_has_costs_no_table(written):
    done = written(metric="ami")
    assert "they have ndcg@10" in done.unknown_metric
    assert [board.wanted for board in done.boards] == ["ndcg"]


@pytest.mark.wide
def test_the_page_fits_any_window_and_users_text_stays_text(written, tab):  # noqa: F811
    tab.set_content(written(HOSTILE).files["report.html"].decode())
    assert tab.locator("script, img, link, iframe, a").count() == 0
    assert tab.get_by_text("<script>").count() > 3
    tab.evaluate("rule => document.styleSheets[0].insertRule(rule, 99)", WIDEST_FONT)
    for width in (360, 820, 1280):
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate(LAYOUT) == []


def test_the_latex_has_a_line_for_each_row_and_no_command_of_the_users(written):
    text = written("\\input{/x}&%$#_^~\n\\\\[名").files["comparison.tex"].decode()
    lines = [line for line in text.splitlines() if line.endswith(r" \\")]
    assert len(lines) == (1 + 6) + (1 + 1)
    assert {len(re.findall(r"(?<!\\)&", line)) for line in lines} == {6}
    assert text.isascii()
    assert r"\input" not in text
    assert not re.search(r"(?<!\\)[%#_^~]", text)
    assert [line for line in lines if r"\textbf{0.450 $\pm$" in line and "whole data" in line]


def test_latex_escapes():
    assert latex.escaped("[a]--b_{c}") == r"{[}a]-{}-b\_\{c\}"


def test_the_runs_warnings_stand_under_the_headline(monkeypatch):
    monkeypatch.setattr(plots, "draw", lambda *_: {})
    figures = {
        "dp-bias": (0.45, {"warnings": ["Too <few>.", "Test rows are in training."]}),
        "dp-cooccurrence": (0.3, {"warnings": ["Test rows are in training."]}),
    }
    done = conclude(*comparison(",".join(figures), figures), None, Path("out"))
    header = done.files["report.html"].decode().partition("</header>")[0]
    assert re.findall('<p class="warning">(.*)</p>', header.replace("</p>", "</p>\n")) == [
        "Test rows are in training.",
        "dp-bias: Too &lt;few&gt;.",
    ]
    assert '<h1 class="level">' in header
