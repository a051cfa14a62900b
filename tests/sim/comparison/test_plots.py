import itertools

import pytest
from matplotlib import style
from matplotlib.text import Text
from scipy import stats

from tests.sim.comparison.made_up import comparison
from veilmesh.sim.comparison import plots, table
from veilmesh.sim.comparison.evidence import Measured

SCORES = [0.1, 0.4, 0.2]


@pytest.fixture(autouse=True)
def styled():
    with style.context(["default", plots._STYLE]):
        yield


def plot(*arguments, **options):
    grid, runs = comparison(*arguments, **options)
    return plots.Plot(grid, table.summarise(grid, runs), "ndcg")


def texts(figure):
    figure.draw_without_rendering()
    [legend] = figure.legends
    found = [*legend.get_texts(), legend.get_title()]
    for axes in figure.axes:
        low, high = axes.get_xlim()
        found += [tick for tick in axes.get_xticklabels() if low <= tick.get_position()[0] <= high]
        found += [*axes.texts, axes.xaxis.label, axes.yaxis.label, axes.title]
    return [text for text in found if text.get_visible() and text.get_text()]


def test_a_plot_shows_the_tables_means_and_intervals():
    made = plot("dp-bias", lambda p, seed: SCORES[seed] * p.settings.epsilon, epsilon="4,1")
    [axes] = made.against_epsilon().axes
    assert axes.lines[0].get_xydata().ravel() == pytest.approx([1, 0.7 / 3, 4, 2.8 / 3])
    bar = axes.collections[0].get_segments()[0][:, 1]
    assert bar == pytest.approx(stats.ttest_1samp(SCORES, 0).confidence_interval(0.95))


def test_each_unit_has_an_axis_of_its_own_and_no_path_is_shown():
    made = plot("dp-mf,dp-bias", lambda *_: 0.4, "test=in/here/a.csv,in/here/b.csv", epsilon="1,4")
    figure = made.against_epsilon()
    units = ["ε for one rating's value", "ε for one user's whole data"]
    assert [axes.get_xlabel() for axes in figure.axes] == units
    for axes, name, unit in zip(figure.axes, ("dp-mf", "dp-bias"), units, strict=True):
        drawn = [line.get_label() for line in axes.lines if line.get_label().startswith("dp-")]
        assert drawn == [f"{name} test={file} ({unit})" for file in ("a.csv", "b.csv")]
    assert not [text for text in texts(figure) if "/" in text.get_text()]


def test_a_noised_baseline_stays_on_the_axis_of_its_own_unit():
    grid, runs = comparison("dp-mf,dp-bias", lambda *_: 0.4, epsilon="1,4")
    for run in runs:
        if run.point.protocol.name == "dp-mf":
            noised = {"noised": {"ndcg@10": Measured(run.point.settings.epsilon / 20)}}
            run.finished.evidence.rivals.update(noised)
    figure = plots.Plot(grid, table.summarise(grid, runs), "ndcg").against_epsilon()
    drawn = [[line.get_label() for line in axes.lines] for axes in figure.axes]
    assert [("noised" in own, "random" in own) for own in drawn] == [(True, True), (False, True)]


@pytest.mark.parametrize("kind", ["against_epsilon", "against_bytes"])
def test_no_text_collides_where_points_do(kind):
    made = plot("dp-mf,dp-bias", lambda *_: 0.4, epsilon="0.1,1,1.01,1.02,8")
    figure = getattr(made, kind)()
    boxes = [Text.get_window_extent(text) for text in texts(figure)]
    assert not [pair for pair in itertools.combinations(boxes, 2) if pair[0].overlaps(pair[1])]
    assert kind == "against_epsilon" or len(figure.axes[0].texts) == 10


def test_no_two_lines_share_a_style_even_in_grey():
    baselines = {f"central-{number}": number / 100 for number in range(14)}
    sweep = f"top={','.join(map(str, range(1, 12)))}"
    made = plot("dp-bias", lambda *_: 0.4, sweep, baselines=baselines)
    looks = plots.looks({row.label: [row] for row in made.everyone})
    assert len({(look.get("marker"), look["linestyle"]) for look in looks}) == len(looks) == 25
    assert [row.name for row in made.rows if row.is_baseline] == ["central-13"]


@pytest.mark.filterwarnings("error")
def test_users_text_stays_text():
    made = plot("dp-bias", lambda *_: 0.4, r"test==1+1,$\nonsense{$,名" + "\x1b", seeds=1)
    files = plots._saved("it", made.against_option("test"))  # as a formula, it would not parse
    assert files["it.png"].startswith(b"\x89PNG")
    assert files["it.pdf"].startswith(b"%PDF")
