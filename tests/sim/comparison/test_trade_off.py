from pathlib import Path

from veilmesh.sim.comparison import plots
from veilmesh.sim.comparison.grid import make_grid
from veilmesh.sim.comparison.table import Estimate, Row
from veilmesh.sim.comparison.trade_off import trade_off_points

EPSILONS = ("1", "2", "4", "9")


def curve(errors, metric="rmse", **swept):
    return [
        Row(
            method="dp-mf",
            is_baseline=False,
            swept={"epsilon": epsilon, **swept},
            quality={metric: Estimate.of([error])},
            costs={"epsilon_spent": Estimate.of([float(epsilon)])},
        )
        for epsilon, error in zip(EPSILONS, errors, strict=False)
    ]


def test_each_curve_has_its_own_point():
    # The weighted sums are 0.6, 0.17, 0.21, 0.4 and 0.6, 0.59, 0.27, 0.4.
    early, late = curve([2, 1.2, 1.1, 1], perturb="input"), curve([2, 1.9, 1.2, 1], perturb="g")
    assert trade_off_points(early + late) == [early[1], late[2]]


def test_where_privacy_is_free_the_least_epsilon_wins():
    flat = curve([1, 1, 1, 1])
    assert trade_off_points(flat) == [flat[0]]


def test_two_epsilons_or_another_metric_have_none():
    assert trade_off_points(curve([2, 1])) == trade_off_points(curve([1, 2, 3], "ami")) == []


def test_the_plot_marks_it():
    grid = make_grid("dp-mf", Path("data.csv"), [f"epsilon={','.join(EPSILONS)}"], 1, {})
    [axes] = plots.against_option(grid, curve([2, 1.2, 1.1, 1]), "epsilon").axes
    assert [(text.get_text(), text.xy) for text in axes.texts] == [("trade-off", (2, 1.2))]
